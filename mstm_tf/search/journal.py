"""The stored state of a campaign, and the ranking of its runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from mstm_tf.core.files import parse_stored_json, write_json
from mstm_tf.search.objectives import OptimizationProblem, Trial
from mstm_tf.search.records import RunRecord

FORMAT_VERSION = 1
JOURNAL_FILE = "campaign.json"
MODEL_DIRECTORY = "model"
RUN_DIRECTORY = "runs"
"""Holds NAME.hdf5 for each fine run that succeeded."""


class Journal(msgspec.Struct, kw_only=True):
    """The contents of `campaign.json`.

    Attributes:
        settings: A digest of each input that must not change, by the name that errors give it.
        fine: The fine runs, in the order of their proposal.
        model_run_count: The number of runs that the model's training started with.
        units: The units that every fine run is converted to: those of the first to have each
            field. An empty one means that they state none.
        coarse_units: The same for the coarse runs. They are `units` if a fine run came first.
    """

    format_version: int = FORMAT_VERSION
    settings: dict[str, str]
    fine: list[RunRecord] = []
    coarse: list[RunRecord] = []
    model_run_count: int = 0
    units: dict[str, str] = {}
    coarse_units: dict[str, str] = {}

    @classmethod
    def read_from(cls, directory: Path) -> Journal:
        """Read the journal in `directory`, or raise `MstmError` if it is corrupt or too new."""
        path = directory / JOURNAL_FILE
        return parse_stored_json(path.read_bytes(), cls, FORMAT_VERSION, path)

    def write_to(self, directory: Path) -> None:
        """Replace the journal in `directory` atomically."""
        write_json(directory / JOURNAL_FILE, self)

    @property
    def own_runs(self) -> list[RunRecord]:
        """The fine runs that the campaign proposed, which count against its budget."""
        return [run for run in self.fine if run.batch]

    @property
    def pending_runs(self) -> list[RunRecord]:
        """The fine runs that have yet to end."""
        return [run for run in self.fine if run.is_pending]

    @property
    def successful_runs(self) -> list[RunRecord]:
        """The fine runs that have values, and a file."""
        return [run for run in self.fine if run.values is not None]


@dataclass(frozen=True)
class CampaignResult:
    """The fine runs of a campaign so far.

    Attributes:
        directory: The campaign's output directory.
        parameters: The names of all design parameters.
        problem: What the user asked for.
        bounded_problem: The same, with the ranges and the fixed parameters as constraints.
        units: Of the parameters and quantities, by name.
    """

    directory: Path
    journal: Journal
    parameters: Sequence[str]
    problem: OptimizationProblem
    bounded_problem: OptimizationProblem
    units: Mapping[str, str]

    @property
    def quantity_names(self) -> list[str]:
        """The quantities that the objectives and constraints refer to."""
        return [name for name in self.problem.names if name not in self.parameters]

    @cached_property
    def runs(self) -> list[RunRecord]:
        """The runs that have ended, the user's first, and then in the order of their proposal."""
        ended_runs = (run for run in self.journal.fine if not run.is_pending)
        return sorted(ended_runs, key=lambda run: run.batch)

    @cached_property
    def ranking(self) -> list[RunRecord]:
        """`runs`, best first."""
        return [self._runs_by_trial[t] for t in self.bounded_problem.rank_trials(self._trials)]

    @cached_property
    def front(self) -> list[RunRecord]:
        """The feasible runs that no other dominates; for one objective, the best alone."""
        trials = self.bounded_problem.find_pareto_front(self._trials)
        return [self._runs_by_trial[trial] for trial in trials]

    @property
    def best_starting_run(self) -> RunRecord | None:
        """The best of the user's runs, or else of the first batch that has a successful run."""
        runs = [run for run in self.ranking if not run.failure]
        return min(runs, key=lambda run: run.batch, default=None)

    def is_feasible(self, run: RunRecord) -> bool:
        """Return whether `run` satisfies the constraints, and is inside the searched ranges."""
        return self.bounded_problem.is_feasible(run.outcome)

    @cached_property
    def _runs_by_trial(self) -> dict[Trial, RunRecord]:
        return {Trial(run.name, run.design, True, run.outcome): run for run in self.runs}

    @property
    def _trials(self) -> list[Trial]:
        return list(self._runs_by_trial)


def get_run_path(directory: Path, name: str) -> Path:
    """Return the file of the fine run `name`, in the campaign's output `directory`."""
    return directory / RUN_DIRECTORY / f"{name}.hdf5"
