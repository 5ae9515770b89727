"""The start of a rollout: from a design of the model's problem, or from a simulation file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from mstm_tf.analysis.coarse_runs import (
    adapt_coarse_run,
    find_coarse_experiment,
    simulate_coarse_run,
)
from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.formatting import format_design
from mstm_tf.core.resample import Resampler
from mstm_tf.core.trajectory import Trajectory, TrajectoryMetadata, select_fields
from mstm_tf.data.annotation import apply_design
from mstm_tf.data.discovery import find_files, find_runs
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.readers import is_simulation_file
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.data.tables.designs import read_design_table
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import validate_compatibility


@dataclass(frozen=True, kw_only=True)
class InitialCondition:
    """A run that has yet to be predicted.

    Attributes:
        path: The file or directory that it was read from; None for a design.
        metadata: Has the model's fields, and the times of the seed and the predicted frames.
        seed_length: The number of seed frames.
        source_description: The file's own description, where `metadata` has the model's.
        read_seed: Returns them, in physical units; shape (time, x, y, field).
        read_coarse: Returns the coarse run, if there is one. A corrector's run from a file has
            that, and no seed.
    """

    path: Path | None
    metadata: TrajectoryMetadata
    seed_length: int
    read_seed: Callable[[], np.ndarray]
    source_description: Description | None = None
    read_coarse: Callable[[], Trajectory | None] = lambda: None

    @property
    def label(self) -> str:
        """Its path or its design, for messages."""
        return str(self.path or format_design(self.metadata.design))

    @property
    def step_count(self) -> int:
        """The number of frames to predict."""
        return len(self.metadata.times) - self.seed_length

    def with_step_count(self, step_count: int) -> InitialCondition:
        """Return a copy that predicts `step_count` frames, at the same spacing."""
        seed_times = self.metadata.times[: self.seed_length]
        times = _extend_times(seed_times, self.metadata.parameters["dt"], step_count)
        return replace(self, metadata=replace(self.metadata, times=times))


def create_from_design(
    card: Card, experiment: Experiment, design: Mapping[str, float]
) -> InitialCondition:
    """Set up `design` of the model's problem.

    The seed is the initial state. For a network that needs a whole window, the solver computes it.

    Raises:
        InputError: A parameter is missing or unknown.
        InvalidDesignError: The problem cannot be built for `design`.
    """
    metadata = experiment.outline(design)
    seed_length = 1 if card.architecture.supports_initial_state else card.window

    def compute_seed() -> np.ndarray:
        if card.architecture.supports_initial_state:
            frames = experiment.initial(design)[None]
        else:
            frames = experiment.run_simulation(design, frames=seed_length).frames
        return select_fields(frames, metadata.fields, card.fields)

    def simulate_coarse() -> Trajectory | None:
        coarse = find_coarse_experiment(card, experiment.recipe)
        return simulate_coarse_run(card, coarse, design) if coarse else None

    if card.coarse and not card.coarse.recipe:
        raise InputError("the model corrects another code's coarse runs; give one with --from")
    return InitialCondition(
        path=None,
        metadata=replace(metadata, fields=tuple(card.fields), description=card.description),
        seed_length=seed_length,
        read_seed=compute_seed,
        read_coarse=simulate_coarse,
    )


def create_from_run(
    card: Card, run: LazyTrajectory, seed_length: int, parameters: Mapping[str, float], option: str
) -> InitialCondition:
    """Start from the first `seed_length` frames of `run`, and continue to the trained duration.

    For a corrector, `run` is the coarse run, and all its frames are predicted.

    Args:
        parameters: Design parameters, or `dt`, that `run` does not hold.
        option: The option that supplied `parameters`, for error messages.

    Raises:
        InputError: The run does not match the model, or a parameter is missing or duplicated.
    """
    validate_compatibility(card, run.source, run.fields, run.grid_shape, run.description)
    for name in parameters:
        if name not in card.ranges:
            known_names = ", ".join(card.ranges)
            raise InputError(f"{option}: the model has no parameter {name}; it has {known_names}")
        if name in run.parameters:
            raise InputError(f"{option}: {run.source} already gives {name}")
    if not 0 < parameters.get("dt", 1) < np.inf:
        raise InputError(f"{option}: dt must be above 0, got {parameters['dt']}")
    parameters = _get_default_dt(card, run.parameters | dict(parameters)) | dict(parameters)
    if missing := [name for name in card.design if name not in {*run.parameters, *parameters}]:
        raise InputError(f"{run.source}: add {option} {' '.join(f'{n}=VALUE' for n in missing)}")
    design = run.design | dict(parameters)
    dt = design.pop("dt", None) or run.parameters["dt"]
    metadata = TrajectoryMetadata(
        name=run.name,
        fields=tuple(card.fields),
        times=_extend_times(run.times[:seed_length], dt, card.frame_count - seed_length),
        spacing=run.spacing,
        origin=run.origin,
        design=design,
        description=card.description,
    )
    if card.architecture.corrects_coarse_runs:
        metadata = replace(metadata, times=run.times)
        return _create_correction(card, run.source, metadata, run.description, run.load)
    return InitialCondition(
        path=run.source,
        metadata=metadata,
        source_description=run.description,
        seed_length=seed_length,
        read_seed=lambda: select_fields(run.read_frames(0, seed_length), run.fields, card.fields),
    )


def create_from_coarse(card: Card, run: Trajectory) -> InitialCondition:
    """Start a corrector from the coarse `run`, resampled onto the model's grid.

    Raises:
        InputError: The run does not match the model, or a parameter is missing.
    """
    validate_compatibility(card, run.name, run.fields, None, run.description)
    source_shape = run.frames.shape[1:3]
    resample_frames = Resampler(source_shape, card.grid_shape, run.fields, card.description)
    dx, dy = (d * n / m for d, n, m in zip(run.spacing, source_shape, card.grid_shape))
    run = replace(run, frames=resample_frames(run.frames), spacing=(dx, dy))
    if missing := [name for name in card.design if name not in run.parameters]:
        raise InputError(f"{run.name}: has no value for {', '.join(missing)}")
    metadata = replace(run, fields=tuple(card.fields), description=card.description)
    return _create_correction(card, Path(run.name), metadata, run.description, lambda: run)


def _create_correction(
    card: Card,
    path: Path,
    metadata: TrajectoryMetadata,
    description: Description,
    read_run: Callable[[], Trajectory],
) -> InitialCondition:
    return InitialCondition(
        path=path,
        metadata=metadata,
        source_description=description,
        seed_length=0,
        read_seed=lambda: np.empty((0, *card.frame_spec.shape), np.float32),
        read_coarse=lambda: adapt_coarse_run(card, read_run()),
    )


def find_seed_run(card: Card, source: Path, name: str | None) -> LazyTrajectory:
    """Return the only run in `source`, or the one called `name`, read as the training files were.

    Raises:
        InputError: There is no such run, or there are several.
    """
    errors = ErrorCollector()
    all_runs = _find_runs(card, source, errors)
    runs = [run for run in all_runs if name in (None, run.name)]
    if not runs:
        errors.raise_errors()
        raise InputError(f"{source}: holds no run named {name}")
    if len(runs) > 1:
        raise InputError(
            f"{source}: holds {len(runs)} runs; choose one, as in --run {runs[0].name}"
        )
    return runs[0]


def read_candidates(
    card: Card, directory: Path, design_table: Path | None, fixed: Mapping[str, float]
) -> list[InitialCondition]:
    """Start from the first frame of each file or subdirectory of `directory`.

    Args:
        design_table: The candidates' design parameters.
        fixed: Parameters that apply to every candidate.

    Raises:
        InputError: Lists every invalid candidate.
    """
    errors = ErrorCollector()
    runs = []
    # Entries are read separately, since numbered single-frame files would be joined as a series.
    for entry in natsorted(directory.glob("[!.]*"), key=str):
        if entry.is_dir() or is_simulation_file(entry):
            entry_runs = _find_runs(card, entry, errors)
            name = entry.name if entry.is_dir() else entry.stem
            runs += [replace(entry_runs[0], name=name)] if len(entry_runs) == 1 else entry_runs
    errors.raise_errors()
    names = [run.name for run in runs]
    if not runs:
        raise InputError(f"{directory}: holds no simulation files")
    if len(set(names)) < len(names):
        raise InputError(f"{directory}: two candidates have the same name")
    table = read_design_table(design_table, names, card.ranges) if design_table else None
    conditions = []
    for run in runs:
        with errors.collect_errors():
            if table and run.name not in table.designs:
                raise InputError(f"{design_table}: has no row for {run.name}")
            if table:
                run = apply_design(
                    run, table.designs[run.name], table.units, card.description.units
                )
            conditions.append(create_from_run(card, run, 1, fixed, "--fix"))
    errors.raise_errors()
    return conditions


def _get_default_dt(card: Card, parameters: Mapping[str, float]) -> dict[str, float]:
    """Return `dt` for a single frame, if it was constant in training or the problem defines it."""
    if "dt" in parameters:
        return {}
    if "dt" not in card.design:
        return {"dt": float(np.mean(card.ranges["dt"]))}
    if card.description.recipe:
        experiment = Experiment(card.description.recipe)
        if experiment.problem.ranges.keys() <= parameters.keys():
            design = {name: parameters[name] for name in experiment.problem.ranges}
            return {"dt": experiment.outline(design).parameters["dt"]}
    return {}


def _find_runs(card: Card, source: Path, errors: ErrorCollector) -> list[LazyTrajectory]:
    units = card.description.units
    read_options = card.read_options
    if card.architecture.corrects_coarse_runs:
        read_options = card.coarse_read_options
    return find_runs(find_files([source]), read_options, None, errors, target_units=units)


def _extend_times(seed_times: np.ndarray, dt: float, step_count: int) -> np.ndarray:
    indices = np.arange(len(seed_times), len(seed_times) + step_count)
    return np.concatenate([seed_times, seed_times[0] + dt * indices])
