"""The coarse run of a design: from the built-in solver, or from the user's paired runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mstm_tf.core.errors import IncompatibleDataError, InputError
from mstm_tf.core.trajectory import Trajectory, select_fields
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import RunEntry
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import validate_compatibility
from mstm_tf.models.ranges import SPACING_TOLERANCE

type CoarseReader = Callable[[RunEntry], Trajectory]
"""Returns the coarse run of a fine run's design, with the model's fields and description."""

_DESIGN_TOLERANCE = 1e-5


class PairedRuns(NamedTuple):
    """A data set of coarse runs, and the entry that belongs to each fine run."""

    dataset: Dataset
    runs_by_fine_name: dict[str, RunEntry]


def simulate_coarse_run(
    card: Card, experiment: Experiment, design: Mapping[str, float]
) -> Trajectory:
    """Run the coarse `experiment` at `design`, which may have further parameters."""
    run = experiment.run_simulation({name: design[name] for name in experiment.problem.ranges})
    return adapt_coarse_run(card, run)


def adapt_coarse_run(card: Card, run: Trajectory) -> Trajectory:
    """Give a coarse `run` the model's fields and description."""
    run = run.drop_stale_histories(card.description)
    frames = select_fields(run.frames, run.fields, card.fields)
    return replace(run, frames=frames, fields=tuple(card.fields), description=card.description)


def create_coarse_reader(
    card: Card, dataset: Dataset, pairs: PairedRuns | None
) -> CoarseReader | None:
    """Return the reader for the runs of `dataset`: from `pairs`, or else from the solver.

    Returns:
        None if neither is possible, and the model needs no coarse runs.

    Raises:
        InputError: The model needs coarse runs, and there are none.
    """
    if pairs:
        coarse_dataset, entries = pairs
        return lambda run: adapt_coarse_run(card, coarse_dataset.read_trajectory(entries[run.name]))
    experiment = None
    if card.coarse:
        experiment = card.coarse.recipe and Experiment(card.coarse.recipe)
    elif recipe := dataset.manifest.description.recipe:
        experiment = Experiment(recipe).create_coarse()
    if experiment and experiment.problem.ranges.keys() <= dataset.manifest.runs[0].design.keys():
        return lambda run: _match_length(simulate_coarse_run(card, experiment, run.design), run)
    if card.architecture.corrects_coarse_runs:
        raise InputError("the corrector needs the coarse run of each design; add --coarse DATA")
    return None


def pair_runs(card: Card, runs: Sequence[RunEntry], coarse_dataset: Dataset) -> PairedRuns:
    """Find the coarse run of each of `runs`: the one with its name, or else with its design.

    Raises:
        InputError: One has no coarse run, or that has another design, domain or frames.
    """
    manifest = coarse_dataset.manifest
    source = "--coarse"
    validate_compatibility(card, source, manifest.fields, manifest.grid_shape, manifest.description)
    runs_by_name = {coarse.name: coarse for coarse in manifest.runs}
    pairs = {}
    for run in runs:
        coarse = runs_by_name.get(run.name)
        if not coarse or _list_design_differences(run, coarse):
            matches = [
                other
                for other in manifest.runs
                if run.design.keys() <= other.design.keys()
                and not _list_design_differences(run, other)
            ]
            coarse = matches[0] if run.design and len(matches) == 1 else coarse
        if not coarse:
            raise InputError(f"{source}: has no run with the name or the design of {run.name}")
        if difference := _find_difference(run, coarse):
            raise IncompatibleDataError(f"{source}: {coarse.name} has {difference}")
        pairs[run.name] = coarse
    if all(run.checksums == pairs[run.name].checksums for run in runs):
        raise InputError(f"{source}: holds the fine runs themselves; give their coarse runs")
    return PairedRuns(coarse_dataset, pairs)


def _list_design_differences(run: RunEntry, coarse: RunEntry) -> list[str]:
    return [
        name
        for name, value in run.design.items()
        if not math.isclose(coarse.parameters.get(name, value), value, rel_tol=_DESIGN_TOLERANCE)
    ]


def _find_difference(run: RunEntry, coarse: RunEntry) -> str | None:
    """Return how `coarse` differs from the fine `run`, on whose grid it has been resampled."""
    if coarse.frame_count != run.frame_count:
        return f"{coarse.frame_count} frames, but the fine run has {run.frame_count}"
    names = _list_design_differences(run, coarse) + [
        name
        for name in run.grid_spacing._fields
        if not math.isclose(
            coarse.parameters[name], run.parameters[name], rel_tol=SPACING_TOLERANCE
        )
    ]
    if names:
        name = names[0]
        return (
            f"{name} = {coarse.parameters[name]:g}, but the fine run has {run.parameters[name]:g}"
        )
    if abs(coarse.start_time - run.start_time) > run.parameters["dt"] / 2:
        return f"the first time {coarse.start_time:g}, but the fine run has {run.start_time:g}"
    return None


def _match_length(coarse: Trajectory, run: RunEntry) -> Trajectory:
    """Select the frames at the times of `run`, which may be a part of its simulation."""
    times = run.start_time + run.parameters["dt"] * np.arange(run.frame_count)
    indices = np.abs(coarse.times - times[:, None]).argmin(1)
    return replace(coarse, frames=coarse.frames[indices], times=times)
