"""Training the networks of a run in turn: one for each fold, and then the final one."""

from collections.abc import Callable, Sequence

import numpy as np

from mstm_tf.analysis.folds import list_folds, select_final_runs
from mstm_tf.data.dataset import Dataset
from mstm_tf.models.base import Budget
from mstm_tf.models.weights import WEIGHTS_FILE, read_weights
from mstm_tf.training.loop import Stage, TrainingLoop
from mstm_tf.training.run_directory import RunDirectory, TrainingHistory
from mstm_tf.training.trainer import Trainer
from mstm_tf.training.validation import Validator


def list_stages(
    directory: RunDirectory,
    dataset: Dataset,
    fold_count: int,
    budget: Budget,
    distilled: Dataset | None = None,
) -> list[Stage]:
    """Return the stages of a run. The folds together train as much as the final network.

    A budget in minutes covers all stages; one in epochs is the final network's.

    Args:
        distilled: Replaces the final network's runs. An epoch keeps its number of steps.
    """
    fraction = 0.5 if fold_count and not budget.epochs else 1
    stages = [
        Stage(
            directory.get_fold(index), fold, fraction / fold_count, f"fold {index + 1}/{fold_count}"
        )
        for index, fold in enumerate(list_folds(dataset, fold_count))
    ]
    final = select_final_runs(dataset, fold_count)
    epoch_run_count = len(final.manifest.get_runs("train"))
    final = distilled or final
    epoch_fraction = epoch_run_count / len(final.manifest.get_runs("train"))
    return [*stages, Stage(directory, final, fraction, epoch_fraction=epoch_fraction)]


def train_stages(
    trainer: Trainer,
    validator: Validator,
    stages: Sequence[Stage],
    budget: Budget,
    checkpoint_seconds: float,
    on_resume: Callable[[int, float], None] | None = None,
) -> list[TrainingHistory]:
    """Train or resume each of `stages`, from the state of `trainer`. All workers must call it.

    The final network starts from the last fold's weights, which have not seen its validation runs.

    Args:
        on_resume: Called with the step and the used fraction of the budget, for the first stage
            that resumes from a checkpoint.

    Returns:
        The history of each stage.
    """
    # One trainer serves all stages, so that its step is traced once.
    initial_state = (
        {k: np.asarray(v).copy() for k, v in trainer.get_state()} if len(stages) > 1 else {}
    )
    histories = []
    for index, stage in enumerate(stages):
        if index:
            trainer.restore_state(initial_state)
            previous = stages[index - 1].directory.path
            if stage is stages[-1] and (previous / WEIGHTS_FILE).exists():
                trainer.assign_weights(read_weights(previous))
        loop = TrainingLoop(trainer, validator, stage, budget, checkpoint_seconds)
        if on_resume and trainer.step_count and (stage is stages[-1] or not loop.is_finished):
            on_resume(trainer.step_count, min(loop.progress, 1))
            on_resume = None
        loop.run_training()
        trainer.cluster.wait_for_workers()
        histories.append(loop.history)
    return histories
