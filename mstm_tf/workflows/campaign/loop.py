"""The loop of `campaign`: plan a batch, run it, and record each result as it arrives."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mstm_tf.analysis.measurement import define_run_quantities
from mstm_tf.analysis.quantities import CustomQuantities, list_scalar_names
from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.core.files import compute_digest
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.readers import read_file
from mstm_tf.data.unit_conversion import convert_trajectory
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.search.journal import MODEL_DIRECTORY, Journal, get_run_path
from mstm_tf.search.objectives import Outcome
from mstm_tf.search.planner import Batch, Planner
from mstm_tf.search.records import RunRecord
from mstm_tf.workflows.campaign.simulators import FAILURE_SUFFIX, ManualSimulator, Simulator


@dataclass(frozen=True, kw_only=True)
class Campaign:
    """A campaign in its locked output `directory`. Every change to `journal` is stored at once.

    Attributes:
        coarse: The source of coarse runs, if there is one.
        quantities: The user's own.
    """

    directory: Path
    journal: Journal
    planner: Planner
    fine: Simulator
    coarse: Simulator | None
    quantities: CustomQuantities | None = None

    def add_starting_run(self, run: Trajectory) -> None:
        """Record a run that the user already has.

        Raises:
            InputError: It lacks a quantity of the optimization problem, or its units do not match.
        """
        record = RunRecord(name=run.name, design=run.design, reason="starting run")
        self._store_run(record, run, is_coarse=False)
        self.journal.fine.append(record)
        self.journal.write_to(self.directory)

    def reopen_runs(self) -> None:
        """Make runs pending again if they all failed, or if their answers to `--ask` have grown."""
        if isinstance(self.fine, ManualSimulator):
            self._reopen_grown_runs(self.fine)
        else:
            _reset_failures(self.fine, self.journal.own_runs)
        if self.coarse and len(self.journal.own_runs) < self.planner.run_count:
            _reset_failures(self.coarse, self.journal.coarse)
        self.journal.write_to(self.directory)

    def run_batches(self, batch_size: int) -> Iterator[RunRecord]:
        """Spend the rest of the budget, and yield each fine run as it ends.

        Raises:
            InputError: The output of the first runs cannot be read.
            SimulationError: Every run failed.
        """
        while self.journal.pending_runs or self.propose_runs(batch_size):
            yield from self.collect_runs()
        runs = self.journal.own_runs
        if runs and all(run.failure for run in runs):
            raise SimulationError(f"every run failed; {runs[0].name}: {runs[0].failure}")

    def collect_runs(self) -> Iterator[RunRecord]:
        """Yield each pending fine run that the simulator finishes."""
        return self._run_pending(self.fine, is_coarse=False)

    def request_runs(self, count: int) -> None:
        """Propose fine runs until `count` are pending, or the budget is spent."""
        while self.propose_runs(count - len(self.journal.pending_runs)):
            pass

    def propose_runs(self, count: int) -> list[RunRecord]:
        """Add up to `count` pending fine runs within the budget, after their coarse runs."""
        journal = self.journal
        count = min(count, self.planner.run_count - len(journal.own_runs))
        while count > 0:
            if self.coarse:
                total = sum(run.is_pending for run in journal.coarse)
                runs = self._run_pending(self.coarse, is_coarse=True)
                list(tqdm(runs, "coarse", total, leave=False, unit="run", disable=None))
            # The matrices are small, so more threads only slow the planner down.
            with threadpool_limits(1):
                batch = self.planner.plan_batch(journal.fine, journal.coarse, count)
            self._append_batch(batch)
            if not batch.is_coarse:
                return batch.runs
        return []

    def prepare_model_directory(self) -> Path:
        """Return the directory to train in. A model of other runs is renamed `model-COUNT`."""
        if self.journal.model_run_count != len(self.journal.successful_runs):
            self._archive_model()
            self.journal.model_run_count = len(self.journal.successful_runs)
            self.journal.write_to(self.directory)
        return self.directory / MODEL_DIRECTORY

    def find_training_size(self) -> tuple[int, int] | None:
        """Return the runs' lowest cell counts along x and y; None if all have the same grid."""
        paths = (get_run_path(self.directory, run.name) for run in self.journal.successful_runs)
        shapes = {read_file(path)[0].grid_shape for path in paths if path.exists()}
        if len(shapes) < 2:
            return None
        return min(x for x, _ in shapes), min(y for _, y in shapes)

    def _archive_model(self) -> None:
        if (path := self.directory / MODEL_DIRECTORY).exists():
            suffixes = itertools.chain([""], map("-{}".format, itertools.count(2)))
            targets = (Path(f"{path}-{self.journal.model_run_count}{s}") for s in suffixes)
            path.rename(next(target for target in targets if not target.exists()))

    def _append_batch(self, batch: Batch) -> None:
        runs = self.journal.coarse if batch.is_coarse else self.journal.fine
        prefix = "coarse" if batch.is_coarse else "run"
        first_number = 1 + sum(run.batch > 0 for run in runs)
        for number, run in enumerate(batch.runs, first_number):
            # The digest tells the run from those of another campaign, and of the user.
            run.name = f"{prefix}_{number:03d}_{compute_digest(run.design)[:6]}"
        runs += batch.runs
        self.journal.write_to(self.directory)

    def _run_pending(self, simulator: Simulator, is_coarse: bool) -> Iterator[RunRecord]:
        runs = self.journal.coarse if is_coarse else self.journal.own_runs
        pending = {run.name: run for run in runs if run.is_pending}
        read_errors: dict[str, InputError] = {}
        designs = {name: run.design for name, run in pending.items()}
        for name, output, seconds, output_size in simulator.run_designs(designs) if designs else ():
            record = pending[name]
            record.seconds = seconds
            record.output_size = output_size
            if isinstance(output, Trajectory):
                try:
                    self._store_run(record, output, is_coarse)
                except InputError as error:
                    read_errors[name] = error
            elif isinstance(output, InputError):
                read_errors[name] = output
            else:
                record.failure = str(output)
            if name not in read_errors:
                self.journal.write_to(self.directory)
                yield record
        if read_errors:
            yield from self._record_read_errors(simulator, runs, read_errors)

    def _record_read_errors(
        self, simulator: Simulator, runs: list[RunRecord], errors: dict[str, InputError]
    ) -> list[RunRecord]:
        """Fail and return the `runs` in `errors`, or raise `InputError` for the user to act."""
        name, error = next(iter(errors.items()))
        alternative = f"create {name}{FAILURE_SUFFIX} beside it if the design is at fault"
        if isinstance(simulator, ManualSimulator):
            raise InputError(f"{error}. Replace the run, or {alternative}")
        failed_runs = [run for run in runs if run.name in errors]
        for run in failed_runs:
            run.failure = str(errors[run.name])
        self.journal.write_to(self.directory)
        # Unless some run has been read, the fault is probably the setup's, and not the design's.
        if all(run.failure for run in runs):
            raise InputError(
                f"{error}. Correct the problem file, or delete the run's directory to run it "
                f"again, or {alternative}"
            )
        return failed_runs

    def _store_run(self, record: RunRecord, run: Trajectory, is_coarse: bool) -> None:
        journal = self.journal
        # `--where` is in the units of the fine runs, so a coarse run must not set those. The
        # planner learns the relation of coarse to fine values, whatever their units.
        units = _get_stated_units(run) | journal.units
        if is_coarse:
            units |= journal.coarse_units
        else:
            _validate_units(run, journal.units)
        run = convert_trajectory(run, {name: unit for name, unit in units.items() if unit})
        definitions = define_run_quantities(run, self.quantities)
        scalars = {name: definitions[name] for name in list_scalar_names(definitions)}
        self.planner.problem.validate_names([*scalars, *run.design], record.name)
        if not (is_coarse or (path := get_run_path(self.directory, record.name)).exists()):
            write_trajectory(run, path)
        record.store_outcome(Outcome.from_run(run, scalars))
        (journal.coarse_units if is_coarse else journal.units).update(units)

    def _reopen_grown_runs(self, simulator: ManualSimulator) -> None:
        """Reopen each answer to `--ask` that was read while it was still being written."""
        for run in self.journal.own_runs:
            if run.output_size is not None and simulator.measure_output(run.name) > run.output_size:
                self._archive_model()
                get_run_path(self.directory, run.name).unlink(missing_ok=True)
                run.clear_outcome()


def _get_stated_units(run: Trajectory) -> dict[str, str]:
    """Return the unit of each coordinate and field of `run`; empty where it states none."""
    return {name: run.description.units.get(name, "") for name in ("length", "time", *run.fields)}


def _validate_units(run: Trajectory, units: Mapping[str, str]) -> None:
    """Raise `InputError` if only one of `run` and `units` states the unit of a name in both."""
    for name, unit in _get_stated_units(run).items():
        pair = (unit, units.get(name, unit))
        if not all(pair) and set(pair) - {"", "1"}:
            raise InputError(
                f"{run.name}: only one of it and the earlier runs states a unit for {name} "
                f"({max(pair)}); give it in the problem file's [units]"
            )


def _reset_failures(simulator: Simulator, runs: list[RunRecord]) -> None:
    """Make `runs` pending again if they all failed, since the setup was probably at fault."""
    if all(run.failure for run in runs):
        simulator.forget_failures([run.name for run in runs])
        for run in runs:
            run.clear_outcome()
