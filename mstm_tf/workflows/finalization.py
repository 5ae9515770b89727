"""The last stage of `fit`: score the trained run, fit its emulator, and write its files."""

import gc
import math
from collections.abc import Sequence

import msgspec
from tqdm import tqdm

from mstm_tf.analysis.coarse_runs import CoarseReader, create_coarse_reader
from mstm_tf.analysis.emulator_fitting import MAX_EMULATOR_RUNS, calibrate_emulator, fit_emulator
from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.evaluation import Evaluation, apply_estimator, evaluate_model
from mstm_tf.analysis.folds import MIN_RUNS, is_presplit
from mstm_tf.analysis.quantity_errors import MODEL, QuantityErrors
from mstm_tf.analysis.readings import Sample, Source
from mstm_tf.analysis.samples import collect_samples
from mstm_tf.core.errors import DivergenceError
from mstm_tf.data.manifest import RunEntry
from mstm_tf.models.card import Card
from mstm_tf.models.model_directory import RUN_EXPORT
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.models.weights import read_weights
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.evaluation_report import write_evaluation_report
from mstm_tf.serving.saved_model import export_version
from mstm_tf.training.advice import format_advice
from mstm_tf.training.run_directory import TrainingHistory
from mstm_tf.workflows.evaluation import exclude_inherited_runs, select_folds
from mstm_tf.workflows.training import TrainingRun


def evaluate_and_export(
    run: TrainingRun, card: Card, history: TrainingHistory, units: DisplayUnits
) -> tuple[Evaluation, list[str]]:
    """Score the best weights of `run`, and write its emulator, report, final `card` and export.

    Returns:
        The evaluation, and sentences on what would improve the model.

    Raises:
        DivergenceError: Every validation diverged.
    """
    path = run.directory.path
    if run.directory.read_best_score() == math.inf:
        raise DivergenceError(f"{path}: every validation diverged; try a lower --learning-rate")
    # The trainer's state is freed before a second copy of the network is built.
    gc.collect()
    surrogate = Surrogate(card, read_weights(path))
    dataset = run.dataset
    read_coarse = create_coarse_reader(card, dataset, run.coarse_runs)
    folds = select_folds(surrogate, path, dataset, dataset, dataset.location)
    evaluation = evaluate_model(folds, dataset, dataset.location, read_coarse=read_coarse)

    # Intervals that are valid for these weights stay.
    estimator = Estimator.read(surrogate, path)
    if not estimator.calibration:
        estimator = _fit_estimator(run, surrogate, evaluation.quantity_errors, read_coarse)
    evaluation = apply_estimator(evaluation, estimator, dataset)
    scores = {name: evaluation.results[MODEL][name] for name in evaluation.metric_names}
    final_card = msgspec.structs.replace(card, scores=scores, calibration=estimator.calibration)
    advice = format_advice(
        evaluation, run.plan, run.budget, history, run.directory.read_best_score()
    )
    write_evaluation_report(evaluation, path, advice, units)
    run.directory.write_card(final_card)
    export_version(surrogate, final_card, path, path / RUN_EXPORT, replace=True)
    return evaluation, advice


def _fit_estimator(
    run: TrainingRun, surrogate: Surrogate, errors: QuantityErrors, read_coarse: CoarseReader | None
) -> Estimator:
    """Fit and store an emulator of all runs, of which `errors` has the scored ones."""
    card = surrogate.card
    manifest = run.dataset.manifest
    # The test runs that a user chose may lie apart from the others, so none may inform another.
    runs_by_fingerprint = manifest.get_distinct_runs(
        card.fields, "test" if is_presplit(manifest) else None
    )
    if len(runs_by_fingerprint) < MIN_RUNS or not errors.quantities:
        return Estimator()
    scored_samples = errors.samples[: MAX_EMULATOR_RUNS // 3]
    samples = {s.fingerprint: s for s in scored_samples if s.fingerprint in runs_by_fingerprint}

    def measure_runs(
        runs: Sequence[RunEntry], predictor: Surrogate | None, reader: CoarseReader | None
    ) -> dict[str, Sample]:
        iterator = collect_samples(card, errors.quantities, run.dataset, runs, reader, predictor)
        progress = tqdm(iterator, "emulator", len(runs), unit="run", disable=None if runs else True)
        return {sample.fingerprint: sample for sample in progress}

    network_values = None
    if card.provenance.training.fold_count:
        # The samples already have the coarse runs' readings, so only a corrector needs them again.
        reader = read_coarse if card.architecture.corrects_coarse_runs else None
        final_samples = measure_runs([runs_by_fingerprint[k] for k in samples], surrogate, reader)
        network_values = {k: s.readings.get(Source.NETWORK, {}) for k, s in final_samples.items()}
    else:
        # The network's readings count only for runs that it was not trained on.
        validation_runs = exclude_inherited_runs(card, manifest.get_runs("valid"))
        samples |= measure_runs(validation_runs[: MAX_EMULATOR_RUNS // 6], surrogate, read_coarse)
    other_runs = [entry for key, entry in runs_by_fingerprint.items() if key not in samples]
    samples |= measure_runs(other_runs[: MAX_EMULATOR_RUNS - len(samples)], None, read_coarse)

    emulator = fit_emulator(list(samples.values()), card.design, network_values)
    emulator.write_file(run.directory.path)
    return Estimator(emulator, calibrate_emulator(emulator, errors, surrogate.fingerprint))
