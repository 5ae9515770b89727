"""Evaluating a model and the baselines on runs that the model has never seen."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mstm_tf.analysis.baselines import create_baselines
from mstm_tf.analysis.coarse_runs import CoarseReader
from mstm_tf.analysis.emulator_fitting import MAX_EMULATOR_RUNS, fit_design_emulator
from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.external import ExternalPredictions
from mstm_tf.analysis.physical_metrics import compute_quiescence_error, find_quiescent_cells
from mstm_tf.analysis.quantity_errors import MODEL, QuantityErrors
from mstm_tf.analysis.readings import Sample
from mstm_tf.analysis.rollouts import (
    Rollout,
    RunBatch,
    predict_batch,
    predict_from_coarse,
    predict_from_initial,
    predict_from_window,
    read_batches,
)
from mstm_tf.analysis.samples import collect_samples, define_model_quantities, measure_batch
from mstm_tf.analysis.scoring import Scorer, ScoreTable
from mstm_tf.core.errors import DivergenceError, InputError
from mstm_tf.core.trajectory import Trajectory, flatten_parameters
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import RunEntry
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import validate_compatibility, validate_ranges
from mstm_tf.models.predictor import TrainedPredictor

FORMAT_VERSION = 1
COARSE_SOLVER = "coarse_solver"
FROM_INITIAL = "from_initial"
EXTERNAL_PREFIX = "predictions/"
_THREAD_COUNT = 2
"""The predictors that are scored concurrently. Each holds a batch of runs in memory."""

RolloutSource = Callable[[RunBatch], Iterator[Rollout]]


class Fold(NamedTuple):
    """A predictor, the runs to score it on, and the baselines' training data if they were found."""

    predictor: TrainedPredictor
    runs: Sequence[RunEntry]
    training_dataset: Dataset | None


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The result of `evaluate_model`.

    Attributes:
        fold_count: The folds that the scores are cross-validated over; 0 for unseen runs.
        scores: By predictor: `MODEL`, `FROM_INITIAL`, each baseline, and each directory of
            external predictions after `EXTERNAL_PREFIX`.
        truth: The run on which the model has its median error.
        prediction: The model's rollout of that run.
    """

    card: Card
    fold_count: int
    metric_names: list[str]
    scores: dict[str, ScoreTable]
    quantity_errors: QuantityErrors
    truth: Trajectory
    prediction: Trajectory

    @cached_property
    def summaries(self) -> dict[str, dict[str, Any]]:
        """Each predictor's part of `metrics.json`."""
        return {
            name: table.summarize_scores(self.card.frame_spec, self.metric_names)
            for name, table in self.scores.items()
        }

    @cached_property
    def results(self) -> dict[str, Any]:
        """The contents of `metrics.json`."""
        baselines = dict(self.summaries)
        model = {name: baselines.pop(name) for name in (MODEL, FROM_INITIAL) if name in baselines}
        external = {
            name.removeprefix(EXTERNAL_PREFIX): baselines.pop(name)
            for name in self.scores
            if name.startswith(EXTERNAL_PREFIX)
        }
        return {
            "format_version": FORMAT_VERSION,
            "folds": self.fold_count,
            **model,
            "baselines": baselines,
            "predictions": external,
            **self.quantity_errors.summarize_errors(),
        }

    @property
    def baseline_errors(self) -> dict[str, float]:
        """The mean MSE of each baseline that did not diverge on every run."""
        baselines = self.results["baselines"]
        return {
            name: scores["mse"]["mean"] for name, scores in baselines.items() if "mse" in scores
        }

    @property
    def unbeaten_baselines(self) -> list[str]:
        """The baselines whose MSE is not above the model's."""
        model_error = self.results[MODEL]["mse"]["mean"]
        return [name for name, error in self.baseline_errors.items() if error <= model_error]


def select_unseen_runs(card: Card, dataset: Dataset, source: object) -> list[RunEntry]:
    """Return the runs of `dataset` that the model was neither trained nor validated on.

    Runs are identified by their contents, so a renamed copy counts as seen.

    Raises:
        InputError: There are none, or they do not match the model. Messages start with `source`.
    """
    manifest = dataset.manifest
    provenance = card.provenance
    validate_compatibility(card, source, manifest.fields, manifest.grid_shape, manifest.description)
    training = provenance.training
    if manifest.identity == provenance.data_identity and not (training.init or training.fold_count):
        runs = manifest.get_runs("test")
    else:
        seen = set(provenance.seen_fingerprints)
        runs = [run for run in manifest.runs if run.compute_fingerprint(card.fields) not in seen]
    if not runs:
        raise InputError(f"{source}: the model was trained or validated on every run here")
    for run in runs:
        label = f"{source}: {run.name}"
        if run.frame_count <= card.window:
            raise InputError(
                f"{label} has {run.frame_count} frames, but {card.window + 1} are needed"
            )
        if missing := [name for name in card.design if name not in run.parameters]:
            raise InputError(
                f"{label} has no value for {', '.join(missing)}; add --designs TABLE.csv"
            )
        validate_ranges(card, label, flatten_parameters({}, run.grid_spacing), hint="")
    return runs


def evaluate_model(
    folds: Sequence[Fold],
    dataset: Dataset,
    source: object,
    *,
    read_coarse: CoarseReader | None = None,
    external_directories: Sequence[Path] = (),
    axes: str | None = None,
) -> Evaluation:
    """Score each fold's predictor and the baselines, on its runs of `dataset`.

    The quantities are read from the network's frames, until `apply_estimator` is called.

    Args:
        folds: Those of cross-validation, or one for a model on unseen runs. They share one card.
        source: Names `dataset` in error messages.
        read_coarse: Supplies the coarse runs, for a corrector and as a baseline.
        external_directories: Each holds another tool's predictions.
        axes: The axis order of those predictions, if they are plain arrays.

    Raises:
        InputError: The predictions do not match the model.
        DivergenceError: The model diverged on every run.
    """
    card = folds[0].predictor.card
    runs = [run for fold in folds for run in fold.runs]
    external_sources = _create_external_sources(card, runs, external_directories, axes)
    frame_spec = card.frame_spec
    scorer = Scorer(frame_spec)
    scores: dict[str, ScoreTable] = {}
    quantities = {}
    if card.architecture.supports_initial_state:
        quantities = define_model_quantities(card)
    samples: list[Sample] = []

    def score_batch(
        name: str, predict_runs: RolloutSource, batch: RunBatch, masks: list[list[np.ndarray]]
    ) -> None:
        rollouts = list(predict_runs(batch))
        for index, (run, truth, prediction) in enumerate(rollouts):
            if prediction is None:
                scores[name].diverged_runs.append(run.name)
                continue
            run_scores = scorer.score_rollout(truth, prediction, card.window)
            if masks and name in (MODEL, FROM_INITIAL):
                errors = compute_quiescence_error(frame_spec, truth, prediction, masks[index])
                run_scores["resting_error"] = errors[card.window :]
            scores[name].add_run(run, run_scores)
        if name == (MODEL if card.architecture.corrects_coarse_runs else FROM_INITIAL):
            predictions = [rollout.prediction for rollout in rollouts]
            samples.extend(measure_batch(card, quantities, dataset, batch, predictions))

    with (
        tqdm(desc="evaluate", total=len(runs), unit="run", disable=None) as progress_bar,
        # Idle BLAS threads would spin on the cores that the other predictors need.
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(_THREAD_COUNT) as pool,
    ):
        for fold in folds:
            sources = _create_sources(fold, dataset, bool(read_coarse)) | external_sources
            scores = scores or {name: ScoreTable() for name in sources}
            # A parameter that is constant in one fold can add or remove a baseline.
            sources = {name: sources[name] for name in scores if name in sources}
            for batch in read_batches(frame_spec, dataset, fold.runs, read_coarse):
                masks = [
                    find_quiescent_cells(frame_spec, truth, card.reach)
                    for truth in batch.truths
                    if card.reach
                ]
                score_source = partial(score_batch, batch=batch, masks=masks)
                list(pool.map(score_source, sources, sources.values()))
                progress_bar.update(len(batch.runs))
    if not scores[MODEL].runs:
        raise DivergenceError(f"{source}: the model's rollouts diverged on all {len(runs)} runs")
    is_training_data = dataset.manifest.identity == card.provenance.data_identity
    truth, prediction = _predict_median_run(folds, dataset, scores[MODEL], read_coarse)
    return Evaluation(
        card=card,
        fold_count=card.provenance.training.fold_count if is_training_data else 0,
        metric_names=list(scorer.metrics),
        scores=scores,
        quantity_errors=QuantityErrors(quantities, samples),
        truth=truth,
        prediction=prediction,
    )


def apply_estimator(
    evaluation: Evaluation, estimator: Estimator, training_dataset: Dataset | None
) -> Evaluation:
    """Return `evaluation` with the quantities that `estimator` predicts.

    An emulator has its own Gaussian process on the design, which is a baseline. Without one, that
    baseline is fitted to the training and validation runs of `training_dataset`.
    """
    errors = evaluation.quantity_errors.with_estimator(estimator)
    if training_dataset and errors.quantities and not errors.estimator.emulator:
        card = evaluation.card
        runs = training_dataset.manifest.get_distinct_runs(card.fields, "test")
        selected = list(runs.values())[:MAX_EMULATOR_RUNS]
        samples = collect_samples(card, errors.quantities, training_dataset, selected, None)
        errors = replace(errors, baseline_emulator=fit_design_emulator(list(samples), card.design))
    return replace(evaluation, quantity_errors=errors)


def _create_sources(
    fold: Fold, dataset: Dataset, has_coarse_runs: bool
) -> dict[str, RolloutSource]:
    card = fold.predictor.card
    normalizer = card.frame_spec.normalizer
    sources: dict[str, RolloutSource] = {MODEL: partial(predict_from_window, fold.predictor)}
    if card.architecture.supports_initial_state and not card.architecture.corrects_coarse_runs:
        sources[FROM_INITIAL] = partial(predict_from_initial, fold.predictor)
    for name, baseline in create_baselines(card.fields, fold.training_dataset, dataset).items():
        sources[name] = partial(predict_batch, baseline, normalizer, card.window)
    if has_coarse_runs:
        sources[COARSE_SOLVER] = partial(predict_from_coarse, None, normalizer)
    return sources


def _create_external_sources(
    card: Card, runs: Sequence[RunEntry], directories: Sequence[Path], axes: str | None
) -> dict[str, RolloutSource]:
    sources: dict[str, RolloutSource] = {}
    for directory in directories:
        name = EXTERNAL_PREFIX + directory.resolve().name
        if name in sources:
            raise InputError(f"--predictions: two directories are named {directory.resolve().name}")
        sources[name] = ExternalPredictions(directory, card, runs, axes)
    return sources


def _predict_median_run(
    folds: Sequence[Fold], dataset: Dataset, scores: ScoreTable, read_coarse: CoarseReader | None
) -> tuple[Trajectory, Trajectory]:
    order = np.argsort([row.mean() for row in scores.values["mse"]])
    run = scores.runs[order[len(order) // 2]]
    predictor = next(fold.predictor for fold in folds if run in fold.runs)
    card = predictor.card
    read_coarse = read_coarse if card.architecture.corrects_coarse_runs else None
    (batch,) = read_batches(card.frame_spec, dataset, [run], read_coarse)
    ((_, frames, prediction),) = predict_from_window(predictor, batch)
    truth = dataset.get_metadata(run, card.fields).with_frames(frames)
    return truth, truth.with_frames(cast(np.ndarray, prediction), gauge_histories=None)
