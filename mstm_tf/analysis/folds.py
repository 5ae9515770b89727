"""Cross-validation: views of a data set in which its runs have other splits."""

import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from mstm_tf.core.errors import InputError
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import Manifest, RunEntry
from mstm_tf.data.splits import Split, find_directory_splits

MIN_RUNS = 12
"""From this many runs, a model has an emulator and cross-validated intervals."""
MAX_RUNS = 49
"""With more runs than this, the test split is large enough to score the network."""


def is_presplit(manifest: Manifest) -> bool:
    """Return whether the user chose the splits, with `train` and `test` or `valid` directories."""
    return bool(find_directory_splits({file.path: Path(file.path) for file in manifest.sources}))


def needs_cross_validation(manifest: Manifest) -> bool:
    """Return whether a data set has few distinct runs, but enough for folds."""
    run_count = len(set(map(_compute_fingerprint, manifest.runs)))
    return MIN_RUNS <= run_count <= MAX_RUNS and not is_presplit(manifest)


def select_final_runs(dataset: Dataset, fold_count: int) -> Dataset:
    """Return the view that the final network trains on. With folds, it includes the test runs."""
    return merge_test_runs(dataset) if fold_count else dataset


def merge_test_runs(dataset: Dataset) -> Dataset:
    """Return the view in which the test runs are training runs."""
    return _relabel_runs(dataset, lambda run: "valid" if run.split == "valid" else "train")


def select_all_runs(dataset: Dataset) -> Dataset:
    """Return the view in which every run is a training run."""
    return _relabel_runs(dataset, lambda _: "train")


def list_folds(dataset: Dataset, fold_count: int) -> list[Dataset]:
    """Return a view for each fold, whose validation runs are the ones that it leaves out.

    The last fold leaves out the data set's own validation runs, so that the final network can
    start from its weights.

    Raises:
        InputError: There are too few runs.
    """
    if not fold_count:
        return []
    runs = dataset.manifest.runs
    # Copies of a run share a fold. The hash's order also mixes the runs of a sweep.
    validation_keys = {_compute_fingerprint(run) for run in runs if run.split == "valid"}
    keys = sorted(set(map(_compute_fingerprint, runs)) - validation_keys)
    if fold_count > len(keys):
        raise InputError(f"--folds {fold_count}: exceeds the {len(keys)} distinct training runs")
    last_size = max((len(keys) + len(validation_keys)) // fold_count - len(validation_keys), 0)
    groups = [set(group) for group in np.array_split(keys[last_size:], fold_count - 1)]
    groups.append(validation_keys | set(keys[:last_size]))

    def select_fold(group: set[str]) -> Dataset:
        return _relabel_runs(
            dataset, lambda run: "valid" if _compute_fingerprint(run) in group else "train"
        )

    return list(map(select_fold, groups))


def _compute_fingerprint(run: RunEntry) -> str:
    return run.compute_fingerprint(list(run.checksums))


def _relabel_runs(dataset: Dataset, get_split: Callable[[RunEntry], Split]) -> Dataset:
    # A copy shares the data set's traced decoder.
    view = copy.copy(dataset)
    runs = [replace(run, split=get_split(run)) for run in dataset.manifest.runs]
    view.manifest = replace(dataset.manifest, runs=runs)
    return view
