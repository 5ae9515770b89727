"""The sources of a campaign's runs: the built-in solver, a command, and runs that the user adds."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Protocol

from mstm_tf.core.description import SolverConfig
from mstm_tf.core.errors import InputError, InvalidDesignError, SimulationError
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.discovery import find_files
from mstm_tf.data.readers import read_file
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.workflows.campaign.command_template import CommandTemplate
from mstm_tf.workflows.campaign.problem import CampaignProblem
from mstm_tf.workflows.campaign.supervisor import CommandJob
from mstm_tf.workflows.scheduling import Scheduler
from mstm_tf.workflows.simulation import compile_solver, write_simulation

type NamedDesigns = Mapping[str, dict[str, float]]

FAILURE_SUFFIX = ".failed"


class RunResult(NamedTuple):
    """A run that has ended.

    Attributes:
        run: Its trajectory; or a `SimulationError` if it failed; or an `InputError` if it ended
            normally, and its output cannot be read.
        seconds: Its wall time; 0 if that is unknown.
        output_size: As in `RunRecord`.
    """

    name: str
    run: Trajectory | SimulationError | InputError
    seconds: float = 0.0
    output_size: int | None = None


class Simulator(Protocol):
    """Makes the runs of one fidelity."""

    def run_designs(self, designs: NamedDesigns) -> Iterator[RunResult]:
        """Yield each run as it ends. One that ended before an interruption is not repeated."""

    def forget_failures(self, names: Sequence[str]) -> None:
        """Make `run_designs` try the failed runs `names` again."""


@dataclass(frozen=True)
class SolverSimulator:
    """A `Simulator` for the built-in solver, which keeps its runs in `directory` if that is set."""

    experiment: Experiment
    scheduler: Scheduler
    directory: Path | None = None

    def run_designs(self, designs: NamedDesigns) -> Iterator[RunResult]:
        """See `Simulator`."""
        self.scheduler.wait_for_earlier_jobs()
        paths = {name: self.directory and self.directory / f"{name}.hdf5" for name in designs}
        with suppress(InvalidDesignError, SimulationError):
            compile_solver(self.experiment, next(iter(designs.values())))
        recipe = self.experiment.recipe
        tasks = {
            name: partial(_simulate_design, recipe, designs[name], paths[name]) for name in designs
        }
        for name, result in self.scheduler.run_tasks(tasks):
            if isinstance(result, SimulationError):
                yield RunResult(name, result)
            else:
                run, seconds = result
                yield RunResult(
                    name, read_file(run)[0].load() if isinstance(run, Path) else run, seconds
                )

    def forget_failures(self, names: Sequence[str]) -> None:
        """Do nothing, since a failed run leaves no file."""


def _simulate_design(
    recipe: SolverConfig, design: dict[str, float], path: Path | None
) -> tuple[Trajectory | Path, float]:
    """Return the run, or `path` if it is to be stored there; and the seconds that it took."""
    start_time = time.monotonic()
    try:
        if path and not path.exists():
            write_simulation(recipe, design, path)
        return path or Experiment(recipe).run_simulation(design), time.monotonic() - start_time
    except InvalidDesignError as error:
        raise SimulationError(str(error)) from None


@dataclass(frozen=True)
class CommandSimulator:
    """A `Simulator` that runs `template` in `directory/NAME`, for at most `timeout` seconds."""

    problem: CampaignProblem
    template: CommandTemplate
    scheduler: Scheduler
    directory: Path
    timeout: float | None

    def run_designs(self, designs: NamedDesigns) -> Iterator[RunResult]:
        """See `Simulator`."""
        self.scheduler.wait_for_earlier_jobs()
        jobs = {
            name: self._create_job(name, self.template.format_arguments(name, design))
            for name, design in designs.items()
        }
        for name, status in self.scheduler.run_tasks({n: job.run_once for n, job in jobs.items()}):
            if isinstance(status, SimulationError):
                yield RunResult(name, status)
            elif status.failure:
                error = SimulationError(f"{status.failure}; see {self.directory / name}.log")
                yield RunResult(name, error, status.seconds)
            else:
                yield RunResult(name, self._read_output(name, designs[name]), status.seconds)

    def forget_failures(self, names: Sequence[str]) -> None:
        """See `Simulator`. A run that ended normally with some output is only read again."""
        for name in names:
            job = self._create_job(name, [])
            status = job.read_status()
            if status and (status.failure or not list_simulation_files(self.directory / name)):
                job.forget_status()

    def _create_job(self, name: str, arguments: list[str]) -> CommandJob:
        directory = str(self.directory.absolute() / name)
        return CommandJob(arguments, directory, self.timeout, self.template.input_files)

    def _read_output(
        self, name: str, design: dict[str, float]
    ) -> Trajectory | SimulationError | InputError:
        path = self.directory / name
        if (marker := path.with_name(name + FAILURE_SUFFIX)).exists():
            return _create_reported_failure(marker)
        try:
            return self.problem.read_run(find_files([path]), name, design)
        except InputError as error:
            return InputError(f"{'; '.join(str(error).splitlines())}; see {path}.log")


@dataclass(frozen=True)
class ManualSimulator:
    """A `Simulator` for `--ask`, which yields only the runs that the user has supplied.

    A run consists of the files that have its name in their path. `NAME.failed` reports a failure.

    Attributes:
        files: The simulation files in each directory that may hold runs, in order of priority.
    """

    problem: CampaignProblem
    files: Mapping[Path, Sequence[Path]]

    def run_designs(self, designs: NamedDesigns) -> Iterator[RunResult]:
        """See `Simulator`."""
        for name, design in designs.items():
            size = self.measure_output(name)
            if marker := self._find_marker(name):
                yield RunResult(name, _create_reported_failure(marker), output_size=size)
            elif files := self._find_files(name):
                yield RunResult(name, self._read_output(files, name, design), output_size=size)

    def forget_failures(self, names: Sequence[str]) -> None:
        """Do nothing: the user deletes the `.failed` files."""

    def measure_output(self, name: str) -> int:
        """Return the bytes in the simulation files of the run `name`; 0 if it is marked failed."""
        files = [] if self._find_marker(name) else self._find_files(name)
        return sum(path.stat().st_size for path in files)

    def _find_marker(self, name: str) -> Path | None:
        return next((path for path in self._markers if path.stem == name), None)

    @cached_property
    def _markers(self) -> list[Path]:
        return [path for directory in self.files for path in directory.rglob(f"*{FAILURE_SUFFIX}")]

    def _find_files(self, name: str) -> list[Path]:
        groups = ([p for p in paths if is_run_file(p, [name])] for paths in self.files.values())
        return next(filter(None, groups), [])

    def _read_output(
        self, files: Sequence[Path], name: str, design: dict[str, float]
    ) -> Trajectory | InputError:
        try:
            run = self.problem.read_run(files, name, design)
        except InputError as error:
            return error
        experiment = self.problem.experiment
        if experiment and run.description.recipe not in (None, experiment.recipe):
            return InputError(f"{files[0]}: was made with another problem, grid or strength")
        return run


def _create_reported_failure(marker: Path) -> SimulationError:
    return SimulationError(f"reported as failed; see {marker}")


def is_run_file(path: Path, run_names: Collection[str]) -> bool:
    """Return whether `path` contains one of `run_names`, whose digests make them unambiguous."""
    return any(name in str(path) for name in run_names)


def list_simulation_files(directory: Path) -> list[Path]:
    """Return the simulation files under `directory`, which may be empty or missing."""
    with suppress(InputError):
        return find_files([directory])
    return []
