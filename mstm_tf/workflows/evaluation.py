"""The workflow of `evaluate`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.evaluation import (
    Evaluation,
    Fold,
    apply_estimator,
    evaluate_model,
    select_unseen_runs,
)
from mstm_tf.analysis.folds import list_folds, select_all_runs
from mstm_tf.core.errors import InputError
from mstm_tf.core.outputs import OutputDirectory, identify_owner
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import RunEntry
from mstm_tf.models.card import Card
from mstm_tf.models.model_directory import get_fold_directory, resolve_model_directory
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.models.weights import WEIGHTS_FILE, read_weights
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.evaluation_report import METRICS_FILE, write_evaluation_report
from mstm_tf.reporting.html import REPORT_FILE
from mstm_tf.workflows.coarse_data import open_coarse_reader
from mstm_tf.workflows.datasets import find_training_dataset, list_run_directories, open_dataset


def run_evaluation(
    model: Path,
    data: str | None,
    output_path: Path,
    designs: Path | None,
    external_directories: Sequence[Path],
    axes: str | None,
    coarse: str | None,
    units: DisplayUnits,
) -> Evaluation:
    """Score `model` on `data` or on its own test runs, and write the report. See `evaluate`."""
    output = OutputDirectory(output_path, identify_owner("evaluate", model, data))
    output.validate_files([REPORT_FILE, METRICS_FILE])
    surrogate = Surrogate.load(model)
    estimator = Estimator.read(surrogate, resolve_model_directory(model))
    card = surrogate.card
    with ExitStack() as stack:
        given = (
            stack.enter_context(open_dataset(card, data, designs, output_path)) if data else None
        )
        training_dataset = find_training_dataset(card, model, given)
        if not (dataset := given or training_dataset):
            raise InputError(
                f"{model}: training data set {card.provenance.data_location} is missing or "
                f"modified (expected identity {card.provenance.data_identity}); pass DATA"
            )
        dataset.validate_sources()
        source = data or dataset.location
        evaluation = evaluate_model(
            select_folds(surrogate, model, dataset, training_dataset, source),
            dataset,
            source,
            read_coarse=stack.enter_context(
                open_coarse_reader(card, model, dataset, coarse, output_path)
            ),
            external_directories=external_directories,
            axes=axes,
        )
        evaluation = apply_estimator(evaluation, estimator, training_dataset)
    with output.stage_files() as staging:
        write_evaluation_report(evaluation, staging, units=units)
    return evaluation


def select_folds(
    surrogate: Surrogate,
    model: Path,
    dataset: Dataset,
    training_dataset: Dataset | None,
    source: object,
) -> list[Fold]:
    """Return what to score on `dataset`: the folds of `model` on its own data, or else itself.

    Raises:
        InputError: No run is unseen, or the folds' weights are missing.
    """
    card = surrogate.card
    fold_count = card.provenance.training.fold_count
    if not fold_count or dataset.manifest.identity != card.provenance.data_identity:
        if fold_count and training_dataset:
            training_dataset = select_all_runs(training_dataset)
        return [Fold(surrogate, select_unseen_runs(card, dataset, source), training_dataset)]
    weight_directories = _find_fold_directories(card, model, source)
    folds = []
    for directory, view in zip(weight_directories, list_folds(dataset, fold_count)):
        if runs := exclude_inherited_runs(card, view.manifest.get_runs("valid")):
            folds.append(Fold(Surrogate(card, read_weights(directory)), runs, view))
    if not folds:
        raise InputError(f"{source}: the --init model was trained or validated on every run here")
    return folds


def exclude_inherited_runs(card: Card, runs: Sequence[RunEntry]) -> list[RunEntry]:
    """Return the `runs` that the initial model of `card`, if it had one, had not seen."""
    inherited = set(card.provenance.inherited_fingerprints)
    return [run for run in runs if run.compute_fingerprint(card.fields) not in inherited]


def _find_fold_directories(card: Card, model: Path, source: object) -> list[Path]:
    indices = range(card.provenance.training.fold_count)
    for run_directory in list_run_directories(model):
        directories = [get_fold_directory(run_directory, index) for index in indices]
        has_weights = all((directory / WEIGHTS_FILE).exists() for directory in directories)
        if has_weights and Card.read(run_directory).splits == card.splits:
            return directories
    raise InputError(
        f"{model}: was trained on every run of {source}, and has no weights of its folds; "
        "evaluate its run directory, or pass other runs"
    )
