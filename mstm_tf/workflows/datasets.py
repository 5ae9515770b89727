"""Resolving the DATA argument of a command to a data set, ingesting simulation files if needed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mstm_tf.core.errors import InputError, MstmError
from mstm_tf.core.files import PARTIAL_PREFIX, is_remote
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.builder import build_dataset
from mstm_tf.data.dataset import Dataset
from mstm_tf.models.card import Card
from mstm_tf.models.model_directory import resolve_model_directory

RUN_DATA_DIRECTORY = "data"
"""The data set that `fit` makes inside a run directory, when it is given simulation files."""


def find_ingested_dataset(data: str | Path, has_read_options: bool) -> Dataset | None:
    """Return the data set at `data`, or None if `data` holds simulation files.

    Raises:
        InputError: A URL holds no data set; or a data set's sources have changed, or it was given
            read options.
    """
    dataset = Dataset.find_in(data)
    if not dataset:
        if is_remote(data):
            raise InputError(f"{data}: holds no data set; simulation files must be local")
        return None
    if has_read_options:
        raise InputError(f"{data}: is already ingested; give the read options to ingest")
    dataset.validate_sources()
    return dataset


@contextmanager
def create_temporary_dataset(
    source: Path, near: Path, options: ReadOptions, designs: Path | None, **keywords: Any
) -> Iterator[Dataset]:
    """Ingest `source` for the duration of the block. `keywords` are `build_dataset`'s.

    The copy is hidden in `near` or its nearest existing parent, since the system's temporary
    directory is often too small.
    """
    parent = next(path for path in [near.absolute(), *near.absolute().parents] if path.is_dir())
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=parent) as directory:
        yield build_dataset([source], directory, options, designs, min_runs=1, **keywords)


@contextmanager
def open_dataset(card: Card, data: str, designs: Path | None, near: Path) -> Iterator[Dataset]:
    """Yield the data set at `data`, or its simulation files read as the model's training files."""
    if dataset := find_ingested_dataset(data, bool(designs)):
        yield dataset
        return
    with create_temporary_dataset(
        Path(data),
        near,
        card.read_options,
        designs,
        target_units=card.description.units,
        parameter_names=card.ranges,
    ) as dataset:
        yield dataset


def find_training_dataset(
    card: Card, model: Path, candidate: Dataset | None = None
) -> Dataset | None:
    """Return the data set that `model` was trained on, if it is `candidate` or can be found."""
    provenance = card.provenance
    if candidate and candidate.manifest.identity == provenance.data_identity:
        return candidate
    return find_dataset(
        model, RUN_DATA_DIRECTORY, provenance.data_location, provenance.data_identity
    )


def find_dataset(model: Path, name: str, location: str, identity: str) -> Dataset | None:
    """Return the data set with `identity`: `name` in the run of `model`, or else `location`."""
    # A run directory may have moved with its data set.
    for candidate in (*(str(path / name) for path in list_run_directories(model)), location):
        # A URL in a model's card does not justify contacting a server.
        if not is_remote(candidate):
            with suppress(MstmError):
                dataset = Dataset.find_in(candidate)
                if dataset and dataset.manifest.identity == identity:
                    return dataset
    return None


def list_run_directories(model: Path) -> list[Path]:
    """Return the candidates for the run directory of `model`, which may be an export inside one."""
    directory = resolve_model_directory(model)
    return [directory, directory / "../.."]
