"""The coarse runs of `fit`, `evaluate` and `calibrate`: simulated, ingested or found again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from mstm_tf.analysis.coarse_runs import CoarseReader, PairedRuns, create_coarse_reader, pair_runs
from mstm_tf.core.errors import InputError, OutputConflictError, SimulationError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.builder import build_dataset
from mstm_tf.data.dataset import Dataset
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card, CoarseConfig
from mstm_tf.workflows.datasets import (
    create_temporary_dataset,
    find_dataset,
    find_ingested_dataset,
)
from mstm_tf.workflows.simulation import run_simulations

_DATA_DIRECTORY = "coarse_data"
_SIMULATION_DIRECTORY = "coarse_simulations"
_MASS_TOLERANCE = 1e-4
"""A corrector keeps the coarse run's mass only if the training pairs' masses agree this well."""


def prepare_coarse_runs(
    card: Card, dataset: Dataset, coarse: str | None, run_path: Path
) -> tuple[Card, PairedRuns | None]:
    """Get the coarse runs of the new or resumed run at `run_path`.

    Args:
        coarse: The value of `--coarse`. Without it, the solver makes a new corrector's runs.

    Returns:
        `card` with its coarse configuration, and a corrector's coarse runs.

    Raises:
        InputError: A corrector has no coarse runs, or they do not match the fine runs.
        OutputConflictError: The run was trained with other coarse runs.
    """
    if not card.architecture.corrects_coarse_runs:
        return card, None
    if not (card.coarse and card.coarse.data_identity):
        coarse_dataset = _ingest_coarse_runs(card, dataset, coarse, run_path)
        pairs = pair_runs(card, dataset.manifest.runs, coarse_dataset)
        return _record_coarse_runs(card, dataset, pairs), pairs
    stored_dataset = _find_coarse_dataset(card, run_path)
    # The stored copy is never replaced by runs that the model was not trained on.
    if coarse:
        with _open_coarse_dataset(card, coarse, run_path) as current:
            if current.manifest.identity != card.coarse.data_identity:
                raise OutputConflictError(
                    f"{run_path}: holds a run with other coarse data than {coarse}; "
                    "use another --out"
                )
    coarse_dataset = stored_dataset or _ingest_coarse_runs(card, dataset, coarse, run_path)
    return card, pair_runs(card, dataset.manifest.runs, coarse_dataset)


@contextmanager
def open_coarse_reader(
    card: Card, model: Path, dataset: Dataset, coarse: str | None, near: Path
) -> Iterator[CoarseReader | None]:
    """Yield the reader of the coarse runs of `dataset`, if `model` has or needs any.

    Args:
        coarse: The value of `--coarse`.
        near: Where to keep a temporary data set.

    Raises:
        InputError: A corrector has no coarse runs for `dataset`, or another model was given some.
    """
    if coarse and not card.architecture.corrects_coarse_runs:
        raise InputError(f"--coarse: {model} is a {card.architecture.name} model, not a corrector")
    runs = dataset.manifest.runs
    if coarse:
        with _open_coarse_dataset(card, coarse, near) as coarse_dataset:
            yield create_coarse_reader(card, dataset, pair_runs(card, runs, coarse_dataset))
        return
    is_training_data = dataset.manifest.identity == card.provenance.data_identity
    stored = _find_coarse_dataset(card, model) if is_training_data else None
    yield create_coarse_reader(card, dataset, pair_runs(card, runs, stored) if stored else None)


def _find_coarse_dataset(card: Card, model: Path) -> Dataset | None:
    if not (card.coarse and card.coarse.data_identity):
        return None
    identity = card.coarse.data_identity
    return find_dataset(model, _DATA_DIRECTORY, card.coarse.data_location, identity)


@contextmanager
def _open_coarse_dataset(card: Card, coarse: str, near: Path) -> Iterator[Dataset]:
    if dataset := find_ingested_dataset(coarse, has_read_options=False):
        yield dataset
        return
    with create_temporary_dataset(
        Path(coarse), near, card.coarse_read_options, None, target_units=card.description.units
    ) as dataset:
        yield dataset


def _ingest_coarse_runs(
    card: Card, dataset: Dataset, coarse: str | None, run_path: Path
) -> Dataset:
    location = run_path / _DATA_DIRECTORY
    if coarse:
        return find_ingested_dataset(coarse, has_read_options=False) or build_dataset(
            [Path(coarse)], location, card.coarse_read_options, target_units=card.description.units
        )
    if not (card.coarse and card.coarse.recipe):
        raise InputError(
            f"{dataset.location}: the corrector needs the coarse run of each design, and these "
            "are not the built-in solver's on a finer grid than the stored one; add --coarse DATA"
        )
    designs = {run.name: run.design for run in dataset.manifest.runs}
    directory = run_path / _SIMULATION_DIRECTORY
    result = run_simulations(Experiment(card.coarse.recipe), designs, directory)
    if result.failures:
        raise SimulationError("\n".join(result.failures))
    return build_dataset(list(result.paths.values()), location, ReadOptions())


def _record_coarse_runs(card: Card, dataset: Dataset, pairs: PairedRuns) -> Card:
    manifest = pairs.dataset.manifest
    coarse = CoarseConfig(
        recipe=manifest.description.recipe if card.description.recipe else None,
        has_gauge_histories=all(run.gauge_file for run in manifest.runs),
        data_location=pairs.dataset.location,
        data_identity=manifest.identity,
    )
    conserves_mass = card.conserves_mass and _has_equal_masses(card, dataset, pairs)
    return replace(card, coarse=coarse, conserves_mass=conserves_mass)


def _has_equal_masses(card: Card, dataset: Dataset, pairs: PairedRuns) -> bool:
    """Return whether each coarse run starts and ends with the mass of its fine run."""
    density = [card.description.get_field_name("density")]
    for run in dataset.manifest.runs:
        indices = np.array([0, run.frame_count - 1])
        fine, coarse = (
            np.tensordot(
                source.read_trajectory(entry, density, indices).frames[..., 0],
                np.asarray(card.frame_spec.volume_fractions),
            )
            for source, entry in (
                (dataset, run),
                (pairs.dataset, pairs.runs_by_fine_name[run.name]),
            )
        )
        if not np.allclose(coarse, fine, _MASS_TOLERANCE, 0):
            return False
    return True
