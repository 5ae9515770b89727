"""From the options of `campaign` to a `Campaign` in its output directory."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mstm_tf.analysis.quantities import (
    CustomQuantities,
    Quantity,
    define_quantities,
    list_scalar_names,
)
from mstm_tf.core.description import ROLES, Description
from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.core.files import compute_digest
from mstm_tf.core.locking import lock_directory
from mstm_tf.data.discovery import find_files
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.search.journal import (
    JOURNAL_FILE,
    MODEL_DIRECTORY,
    RUN_DIRECTORY,
    CampaignResult,
    Journal,
)
from mstm_tf.search.objectives import Constraint, OptimizationProblem
from mstm_tf.search.planner import Planner, get_default_coarse_ratio
from mstm_tf.search.space import DesignSpace
from mstm_tf.workflows.campaign.command_template import CommandTemplate
from mstm_tf.workflows.campaign.loop import Campaign
from mstm_tf.workflows.campaign.problem import CampaignProblem
from mstm_tf.workflows.campaign.simulators import (
    CommandSimulator,
    ManualSimulator,
    Simulator,
    SolverSimulator,
    is_run_file,
    list_simulation_files,
)
from mstm_tf.workflows.scheduling import LocalScheduler, create_scheduler

MAX_PARAMETERS = 50
HYDROCODE_DIRECTORY = "hydrocode"
_COARSE_DIRECTORY = "hydrocode-coarse"
_READING_SETTING = "layout, gauges or description"
_SINGLE_PRECISION = 1e-6


@dataclass(frozen=True, kw_only=True)
class CampaignOptions:
    """The options of `campaign`, which documents them."""

    out: Path
    runs: int
    fixed: Mapping[str, float]
    seed: int
    start: Sequence[Path]
    designs: Path | None
    command: str | None
    coarse_command: str | None
    coarse_runs: int | None
    is_manual: bool
    timeout: float | None
    workers: int | None
    slurm: str | None
    sbatch: Sequence[str] | None
    quantities: CustomQuantities | None


class CampaignSetup:
    """The validated inputs of a campaign.

    Raises:
        InputError: `goal` or `options` do not fit `problem`.
    """

    def __init__(
        self, problem: CampaignProblem, goal: OptimizationProblem, options: CampaignOptions
    ) -> None:
        self._problem = problem
        self._goal = goal
        self._options = options
        self._validate_names()
        self._space = self._create_space()
        self._limits = {n: (x, x) for n, x in self._space.fixed.items()} | dict(self._space.ranges)
        solver = problem.experiment if options.command is None else None
        self._recipe = solver.recipe if solver else None
        self._start_files = self._list_start_files()
        self._fine = self._create_fine_simulator()
        self._coarse = None if options.coarse_runs == 0 else self._create_coarse_simulator()
        if options.coarse_runs and not self._coarse:
            raise InputError("--coarse-runs needs --coarse-command, or --cells above stored_cells")

    @contextmanager
    def open_campaign(self) -> Iterator[Campaign]:
        """Lock the output directory, and yield its campaign with the starting runs added.

        Raises:
            OutputConflictError: The directory is in use, or holds other results.
            InputError: A starting run is invalid.
        """
        options = self._options
        ratio = options.coarse_runs or get_default_coarse_ratio(self._space)
        with lock_directory(options.out, "campaign"):
            campaign = Campaign(
                directory=options.out,
                journal=self._open_journal(),
                planner=Planner(
                    self._space,
                    self._goal,
                    options.runs,
                    options.seed,
                    ratio if self._coarse else 0,
                ),
                fine=self._fine,
                coarse=self._coarse,
                quantities=options.quantities,
            )
            starting_runs = self._find_starting_runs(campaign.journal)
            campaign.journal.write_to(options.out)
            for run in starting_runs:
                campaign.add_starting_run(run.load())
            campaign.reopen_runs()
            yield campaign

    def create_result(self, journal: Journal) -> CampaignResult:
        """Return the ranking of the runs in `journal`."""
        bounds = [
            Constraint(name, operator, limit)
            for name, pair in self._limits.items()
            for operator, limit in zip((">=", "<="), pair)
        ]
        constraints = list(dict.fromkeys([*self._goal.constraints, *bounds]))
        bounded_goal = replace(self._goal, constraints=constraints)
        return CampaignResult(
            self._options.out,
            journal,
            list(self._problem.ranges),
            self._goal,
            bounded_goal,
            self._list_units(journal),
        )

    def _define_quantities(self, run_units: Mapping[str, str]) -> dict[str, Quantity]:
        """Return the quantities of a run that has every field."""
        stated_units = {name: unit for name, unit in run_units.items() if unit}
        description = Description(units=stated_units).apply_overrides(self._problem.description)
        fields = list(map(description.get_field_name, ROLES))
        return define_quantities(description, fields, self._options.quantities)

    def _validate_names(self) -> None:
        problem = self._problem
        quantities = self._define_quantities({})
        if conflicts := quantities.keys() & problem.ranges.keys():
            raise InputError(f"{problem.source}: {min(conflicts)} is a quantity and a parameter")
        self._goal.validate_names([*list_scalar_names(quantities), *problem.ranges], problem.source)

    def _list_units(self, journal: Journal) -> dict[str, str]:
        units = {name: q.units for name, q in self._define_quantities(journal.units).items()}
        return units | {n: r.units for n, r in self._problem.ranges.items() if r.units != "1"}

    def _create_space(self) -> DesignSpace:
        problem = self._problem
        fixed = {name: float(value) for name, value in self._options.fixed.items()}
        for name, value in fixed.items():
            if name not in problem.ranges:
                raise InputError(f"--fix: {problem.source} has no parameter {name!r}")
            if not math.isfinite(value):
                raise InputError(f"--fix: {name} must be finite, got {value}")
            for constraint in self._goal.constraints:
                if constraint.name == name and constraint.compute_violation(value):
                    raise InputError(f"--fix: {name}={value:g} violates --where {constraint}")
        ranges = {n: (r.low, r.high) for n, r in problem.ranges.items() if n not in fixed}
        space = DesignSpace(ranges, fixed).apply_constraints(self._goal.constraints, "its range is")
        if not 1 <= len(space.ranges) <= MAX_PARAMETERS:
            raise InputError(
                f"{problem.source}: has {len(space.ranges)} free parameters in [ranges]; "
                f"a campaign needs 1 to {MAX_PARAMETERS}"
            )
        return space

    def _create_fine_simulator(self) -> Simulator:
        options = self._options
        if options.is_manual:
            directory = options.out / HYDROCODE_DIRECTORY
            files = {directory: list_simulation_files(directory)}
            return ManualSimulator(self._problem, files | self._start_files)
        if options.command is not None:
            return self._create_command_simulator(options.command, "--command", HYDROCODE_DIRECTORY)
        if not self._problem.experiment:
            raise InputError(f"{self._problem.source}: has no layers; give --command or --ask")
        scheduler = create_scheduler(options.slurm, options.sbatch, options.out, options.workers)
        # A reused worker process may have another working directory.
        directory = options.out.absolute() / RUN_DIRECTORY
        return SolverSimulator(self._problem.experiment, scheduler, directory)

    def _create_coarse_simulator(self) -> Simulator | None:
        if (command := self._options.coarse_command) is not None:
            return self._create_command_simulator(command, "--coarse-command", _COARSE_DIRECTORY)
        experiment = self._problem.experiment and self._problem.experiment.create_coarse()
        if not experiment:
            return None
        # A run on the stored grid takes less time than a Slurm job does to start.
        return SolverSimulator(experiment, LocalScheduler(self._options.workers))

    def _create_command_simulator(self, command: str, flag: str, directory_name: str) -> Simulator:
        options = self._options
        problem = self._problem
        template = CommandTemplate.parse_text(command, flag, problem.ranges, self._space.ranges)
        # The user's code may need every core, or all of the memory.
        scheduler = create_scheduler(
            options.slurm, options.sbatch, options.out, options.workers or 1
        )
        directory = options.out / directory_name
        return CommandSimulator(problem, template, scheduler, directory, options.timeout)

    def _open_journal(self) -> Journal:
        out = self._options.out
        experiment = self._problem.experiment
        values = {
            "problem or --cells": [experiment and experiment.recipe, self._problem.ranges],
            "choice of solver": self._recipe,
            _READING_SETTING: self._problem.read_options,
            "objective or constraint": [
                self._goal.objectives,
                sorted(map(repr, self._goal.constraints)),
            ],
            "--fix": self._space.fixed,
            "--seed": self._options.seed,
        }
        settings = {label: compute_digest(value) for label, value in values.items()}
        if not (out / JOURNAL_FILE).exists():
            if paths := _list_own_directories(out):
                raise OutputConflictError(f"{paths[0]}: is not a campaign's; use another --out")
            return Journal(settings=settings)
        journal = Journal.read_from(out)
        # The user must be able to correct a layout that has read nothing.
        is_reading_changed = journal.settings.get(_READING_SETTING) != settings[_READING_SETTING]
        if is_reading_changed and not journal.successful_runs:
            journal.settings[_READING_SETTING] = settings[_READING_SETTING]
            journal.units = {}
            journal.coarse_units = {}
            for run in journal.coarse:
                run.clear_outcome()
        if not journal.fine and not journal.coarse:
            journal.settings = settings
        for label, digest in settings.items():
            if journal.settings.get(label) != digest:
                raise OutputConflictError(
                    f"{out}: holds a campaign with another {label}; use another --out, "
                    f"with --start {out / RUN_DIRECTORY} if its runs still apply"
                )
        return journal

    def _list_start_files(self) -> dict[Path, list[Path]]:
        """Return the simulation files of each `--start`, except the campaign's own."""
        options = self._options
        own_directories = _list_own_directories(options.out.resolve())
        files = {}
        for source in options.start:
            # The directory that will receive the answers may still be empty.
            may_be_empty = options.is_manual and source.is_dir()
            paths = list_simulation_files(source) if may_be_empty else find_files([source])
            if source.resolve() not in own_directories:
                files[source] = [
                    p for p in paths if not any(map(p.resolve().is_relative_to, own_directories))
                ]
        return files

    def _find_starting_runs(self, journal: Journal) -> list[LazyTrajectory]:
        """Return the runs in `--start` that are new, and are not answers to `--ask`."""
        options = self._options
        own_names = [run.name for run in journal.own_runs]
        files = find_files(
            [
                p
                for paths in self._start_files.values()
                for p in paths
                if not is_run_file(p, own_names)
            ]
        )
        known_designs = {run.name: run.design for run in journal.fine}
        runs = []
        for run in self._problem.open_runs(files, options.designs) if files else ():
            run = replace(run, name=run.name.replace("/", "_"), design=self._get_design(run))
            if run.name not in known_designs:
                runs.append(run)
            elif known_designs[run.name] != run.design:
                raise InputError(f"{run.source}: {options.out} has another design of that name")
        return runs

    def _get_design(self, run: LazyTrajectory) -> dict[str, float]:
        """Return the parameters of a starting run, or raise `InputError` if it does not apply."""
        problem = self._problem
        if self._recipe and run.description.recipe != self._recipe:
            raise InputError(f"{run.source}: was made with another problem, grid or strength")
        design = dict(self._space.fixed) | run.design
        if missing_names := [name for name in problem.ranges if name not in design]:
            raise InputError(f"{run.source}: has no value for {missing_names[0]}; give --designs")
        # A file may hold a fixed value, or the end of a range, in single precision.
        for name, limits in self._limits.items():
            matches = (
                x for x in limits if math.isclose(x, design[name], rel_tol=_SINGLE_PRECISION)
            )
            design[name] = next(matches, design[name])
        return {name: float(design[name]) for name in problem.ranges}


def _list_own_directories(out: Path) -> list[Path]:
    """Return the existing paths in `out` that have the name of a campaign's directory."""
    patterns = (
        RUN_DIRECTORY,
        HYDROCODE_DIRECTORY,
        _COARSE_DIRECTORY,
        MODEL_DIRECTORY,
        f"{MODEL_DIRECTORY}-[0-9]*",
    )
    return [path for pattern in patterns for path in out.glob(pattern)]
