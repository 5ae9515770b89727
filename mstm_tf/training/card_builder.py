"""Deriving a model's normalization, ranges and constraints from its training data."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from msgspec.structs import replace

from mstm_tf import __version__
from mstm_tf.analysis.folds import MIN_RUNS, select_final_runs
from mstm_tf.core.description import Role
from mstm_tf.core.errors import IncompatibleDataError, InputError
from mstm_tf.core.statistics import combine_statistics
from mstm_tf.core.trajectory import GridSpacing
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import Manifest, RunEntry, get_default_window
from mstm_tf.data.preprocessing import CHUNK_BYTES
from mstm_tf.data.splits import SPLITS
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.base import NetworkConfig, TrainingConfig
from mstm_tf.models.card import Card, Provenance
from mstm_tf.models.quiescence import measure_reach
from mstm_tf.models.ranges import pad_range
from mstm_tf.models.registry import Architecture

_NON_NEGATIVE_ROLES: tuple[Role, ...] = ("density", "pressure", "energy", "temperature", "material")
_MAX_MASS_DRIFT = 1e-4
"""Mass conservation is not imposed on data whose relative mass drift exceeds this."""
_SPACING_JITTER = 0.02
"""Grid spacing that varies by less than this fraction counts as constant."""
_STATISTIC_NAMES = ("minimum", "maximum", "mean", "deviation", "change")


def build_card(
    dataset: Dataset,
    architecture: NetworkConfig,
    training: TrainingConfig,
    fields: Sequence[str] | None,
    window: int | None,
) -> Card:
    """Build the card of an untrained model, from the manifest alone.

    Args:
        fields: The fields to train on; by default all.
        window: The number of seed frames; by default `get_default_window`.

    Raises:
        InputError: A field is missing, a run is too short, or a split is empty.
    """
    manifest = select_final_runs(dataset, training.fold_count).manifest
    fields = list(dict.fromkeys(fields or manifest.fields))
    window = window or get_default_window([run.frame_count for run in manifest.runs])
    _validate_dataset(dataset, fields, window)

    runs = manifest.get_runs("train")
    combined = combine_statistics([run.statistics for run in runs])
    statistics = {
        name: [getattr(combined, name)[manifest.fields.index(field)] for field in fields]
        for name in _STATISTIC_NAMES
    }
    non_negative = []
    if architecture.supports_constraints:
        indices = (manifest.description.get_field_index(r, fields) for r in _NON_NEGATIVE_ROLES)
        non_negative = [
            fields[i] for i in indices if i is not None and statistics["minimum"][i] >= 0
        ]
    has_density = manifest.description.get_field_name("density") in non_negative
    design_scaling = _find_varying_parameters(runs) if architecture.supports_design else {}
    has_histories = all(run.gauge_file for run in manifest.runs)
    return Card(
        architecture=cast(Architecture, architecture),
        fields=fields,
        grid_shape=manifest.grid_shape,
        window=window,
        frame_count=max(run.frame_count for run in runs),
        design=list(design_scaling),
        design_scaling=list(design_scaling.values()),
        ranges=_compute_ranges(manifest),
        training_parameters={
            name: [run.parameters[name] for run in runs] for name in runs[0].parameters
        },
        has_gauge_histories=has_histories,
        recorded_gauges=dataset.get_metadata(runs[0]).recorded_gauges if has_histories else [],
        non_negative=non_negative,
        conserves_mass=has_density and _is_mass_conserved(manifest),
        description=manifest.description,
        read_options=manifest.read_options,
        splits={split: [run.name for run in manifest.get_runs(split)] for split in SPLITS},
        provenance=Provenance(
            package_version=__version__,
            data_location=dataset.location,
            data_identity=dataset.manifest.identity,
            seen_fingerprints=[
                run.compute_fingerprint(fields) for run in manifest.runs if run.split != "test"
            ],
            training=training,
        ),
        **statistics,  # type: ignore[arg-type]
    )


def inherit_normalization(card: Card, init_card: Card, source: object) -> Card:
    """Return `card` with the normalization that the weights of `init_card` were trained with.

    Raises:
        IncompatibleDataError: The design parameters differ. The message starts with `source`.
    """
    if extra := [name for name in card.network_design if name not in init_card.design]:
        raise IncompatibleDataError(
            f"{source}: {', '.join(extra)} varies here, but the --init model has no input for it"
        )
    if missing := [name for name in init_card.design if name not in card.ranges]:
        raise IncompatibleDataError(
            f"{source}: has no {', '.join(missing)}, which the --init model needs; add --designs"
        )
    # A field that was constant has no meaningful normalization.
    was_varying = np.array(init_card.change) > 0
    statistics = {
        name: np.where(was_varying, getattr(init_card, name), getattr(card, name)).tolist()
        for name in _STATISTIC_NAMES
    }
    inherited = init_card.provenance.seen_fingerprints
    seen = sorted({*card.provenance.seen_fingerprints, *inherited})
    scaling = dict(zip(init_card.design, init_card.design_scaling))
    scaling |= {
        n: bounds for n, bounds in zip(card.design, card.design_scaling) if n not in scaling
    }
    return replace(
        card,
        design=list(scaling),
        design_scaling=list(scaling.values()),
        visible_parameters=[name for name in scaling if name not in init_card.network_design],
        provenance=replace(
            card.provenance, seen_fingerprints=seen, inherited_fingerprints=inherited
        ),
        **statistics,
    )


def add_quiescence_constraint(card: Card, dataset: Dataset) -> Card:
    """Return `card` with the reach that every training run obeys, if any. This reads all runs."""
    if not card.architecture.supports_constraints or card.architecture.corrects_coarse_runs:
        return card
    chunk_length = max(CHUNK_BYTES // dataset.manifest.record_bytes, 1)
    segments = (
        dataset.read_frames(run, card.fields, start, start + chunk_length + 1)
        for run in dataset.manifest.get_runs("train")
        for start in range(0, run.frame_count - 1, chunk_length)
    )
    return replace(card, reach=measure_reach(card.frame_spec, segments))


def _validate_dataset(dataset: Dataset, fields: Sequence[str], window: int) -> None:
    manifest = dataset.manifest
    for name in fields:
        if name not in manifest.fields:
            raise InputError(
                f"--fields: the data have no {name}; they have {', '.join(manifest.fields)}"
            )
    for run in manifest.runs:
        if run.frame_count <= window:
            raise InputError(
                f"{dataset.location}: {run.name} has too few frames ({run.frame_count}) "
                f"for a window of {window}"
            )
    for split in SPLITS:
        if not manifest.get_runs(split):
            raise InputError(f"{dataset.location}: has no {split} runs; at least 3 runs are needed")


def _is_mass_conserved(manifest: Manifest) -> bool:
    # An open side qualifies if nothing crosses it, as with the void behind a flier.
    return manifest.description.has_all_boundaries and all(
        run.mass_drift is not None and run.mass_drift < _MAX_MASS_DRIFT
        for run in manifest.get_runs("train")
    )


def _find_varying_parameters(runs: Sequence[RunEntry]) -> dict[str, tuple[float, float]]:
    """Return the (minimum, maximum) of each parameter that varies among `runs`."""
    bounds = {}
    for name in runs[0].parameters:
        values = [run.parameters[name] for run in runs]
        tolerance = _SPACING_JITTER if name in GridSpacing._fields else 1e-6
        if np.ptp(values) > tolerance * np.abs(values).max():
            bounds[name] = (min(values), max(values))
    return bounds


def _compute_ranges(manifest: Manifest) -> dict[str, tuple[float, float]]:
    """Return the range that the runs cover in each parameter."""
    recipe = manifest.description.recipe
    problem_ranges = Experiment(recipe).problem.ranges if recipe else {}
    run_count = len(manifest.runs)
    ranges = {}
    for name in manifest.runs[0].parameters:
        values = [run.parameters[name] for run in manifest.runs]
        low, high = pad_range(name, min(values), max(values))
        if len(set(values)) >= MIN_RUNS and name not in GridSpacing._fields:
            # The expected gap between a uniform sample and the ends of its range. Without it, half
            # of all designs of 16 parameters would be outside the ranges of 16 runs.
            gap = (max(values) - min(values)) / (run_count - 1)
            limits = (0 if min(values) >= 0 else -math.inf, math.inf)
            if bounds := problem_ranges.get(name):
                limits = (bounds.low, bounds.high)
            low = min(low, max(min(values) - gap, limits[0]))
            high = max(high, min(max(values) + gap, limits[1]))
        ranges[name] = (low, high)
    return ranges
