"""What would improve a trained model: more training, more runs, or the corrector."""

import numpy as np

from mstm_tf.analysis.evaluation import COARSE_SOLVER, Evaluation
from mstm_tf.analysis.folds import MAX_RUNS, MIN_RUNS
from mstm_tf.analysis.quantity_errors import MODEL
from mstm_tf.core.formatting import format_count
from mstm_tf.models.base import Budget
from mstm_tf.training.plan import TrainingPlan
from mstm_tf.training.run_directory import TrainingHistory

_CORRECTOR_ERROR_RATIO = 0.5
"""A corrector's MSE is typically at most this fraction of its coarse runs'."""


def format_advice(
    evaluation: Evaluation,
    plan: TrainingPlan,
    budget: Budget,
    history: TrainingHistory,
    validation_error: float,
) -> list[str]:
    """Return a sentence on each way to improve the model of `evaluation`.

    Args:
        history: That of the final network.
        validation_error: The MSE of its stored weights on its validation runs.
    """
    sentences = [
        _compare_final_network(evaluation, validation_error),
        _advise_training(evaluation, plan, budget, history),
        _advise_runs(evaluation, history),
        _advise_corrector(evaluation),
    ]
    return [sentence for sentence in sentences if sentence]


def _compare_final_network(evaluation: Evaluation, validation_error: float) -> str:
    errors = evaluation.results[MODEL]["per_run_mse"]
    fold_errors = [errors[name] for name in evaluation.card.splits["valid"] if name in errors]
    if not (evaluation.fold_count and any(fold_errors)):
        return ""
    return (
        "The final network has more runs and training than the folds: on its "
        f"{format_count(len(fold_errors), 'validation run')}, its MSE is "
        f"{validation_error / np.mean(fold_errors):.2f} times theirs."
    )


def _advise_training(
    evaluation: Evaluation, plan: TrainingPlan, budget: Budget, history: TrainingHistory
) -> str:
    card = evaluation.card
    epoch_count = card.provenance.steps // plan.steps_per_epoch
    default_epochs = card.architecture.default_epochs
    # Such a model's error stays on plateaus for many epochs, so a flat curve proves nothing.
    if default_epochs and epoch_count < default_epochs:
        return f"This model needs {default_epochs:,} epochs, and has had {epoch_count}."
    if history.is_improving:
        return f"Validation was still improving. To continue, repeat the command with {budget * 2}."
    return "Validation had stopped improving. More runs should help more than more training."


def _advise_runs(evaluation: Evaluation, history: TrainingHistory) -> str:
    run_count = sum(map(len, evaluation.card.splits.values()))
    if not evaluation.quantity_errors.quantities:
        return ""
    if run_count < MIN_RUNS:
        return f"Prediction intervals and the emulator of the quantities need {MIN_RUNS} runs."
    if run_count <= MAX_RUNS and history.is_improving:
        return "More runs, rather than more training, would narrow the quantities' intervals."
    return ""


def _advise_corrector(evaluation: Evaluation) -> str:
    card = evaluation.card
    if card.architecture.corrects_coarse_runs:
        return ""
    if coarse_error := evaluation.baseline_errors.get(COARSE_SOLVER):
        ratio = evaluation.results[MODEL]["mse"]["mean"] / coarse_error
        if ratio > _CORRECTOR_ERROR_RATIO:
            return (
                f"The MSE is {ratio:.2g} times the coarse solver's, so --model corrector should "
                "give better fields."
            )
    elif not card.description.recipe and len(card.splits["train"]) <= MAX_RUNS:
        return (
            "If your code can run these designs on a coarser grid, --coarse should help far more "
            "than further fine runs."
        )
    return ""
