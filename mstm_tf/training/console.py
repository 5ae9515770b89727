"""What `fit` prints before and after training."""

import shlex
from pathlib import Path

from mstm_tf.analysis.evaluation import Evaluation
from mstm_tf.core.formatting import format_count
from mstm_tf.models.base import Budget
from mstm_tf.models.card import Card
from mstm_tf.training.plan import TrainingPlan


def format_training_plan(
    card: Card, plan: TrainingPlan, budget: Budget, run_path: Path
) -> list[str]:
    """Return the lines that describe a training run before it starts."""
    constraints = [f"{', '.join(card.non_negative)} ≥ 0"] if card.non_negative else []
    if card.conserves_mass:
        constraints.append("mass conserved")
    if card.reach:
        constraints.append(f"quiescent until a wave is within {format_count(card.reach, 'cell')}")
    devices = format_count(plan.replica_count, "GPU" if plan.gpu_names else "CPU")
    if plan.worker_count > 1:
        devices += f" on {plan.worker_count} workers"
    if plan.gpu_names:
        devices += f" ({', '.join(dict.fromkeys(plan.gpu_names))})"
    splits = ", ".join(f"{len(names)} {split}" for split, names in card.splits.items() if names)
    frames = "the coarse run's fields" if card.architecture.corrects_coarse_runs else "the fields"
    lines = [
        f"Model    {card.architecture.name}, {plan.parameter_count:,} parameters, "
        f"about {max(plan.memory_bytes / 1e9, 0.1):.1f} GB on each device",
        f"Data     {splits} runs; {format_count(len(card.fields), 'field')} on "
        f"{card.grid_shape[0]} × {card.grid_shape[1]} cells; window {card.window}",
        f"Inputs   {', '.join([frames, *card.network_design])}",
        f"Physics  {'; '.join(constraints) or 'no constraints'}",
        f"Devices  {devices}; batch {card.provenance.training.batch_size}, "
        f"{plan.rows_per_replica} on each device",
    ]
    if plan.unusable_gpus:
        lines.append(
            f"Warning  training on the CPU: TensorFlow cannot load the CUDA libraries for "
            f"{', '.join(dict.fromkeys(plan.unusable_gpus))}; pip install '.[gpu]' installs them"
        )
    lines.append(
        f"Budget   {budget}; an epoch is {plan.window_count:,} windows "
        f"in {plan.steps_per_epoch:,} steps"
    )
    if fold_count := card.provenance.training.fold_count:
        lines.append(
            f"Folds    {fold_count} networks cross-validate on all runs, before the final one"
        )
    if distilled_count := card.provenance.training.distilled_run_count:
        lines.append(
            f"Distill  the final network also trains on {distilled_count} corrected coarse runs"
        )
    if card.architecture.cost_note:
        lines.append(f"Note     {card.architecture.cost_note}")
    return [*lines, f"Watch    tensorboard --logdir {shlex.quote(str(run_path))}"]


def print_resumption(step: int, progress: float) -> None:
    """Print the `step` that training resumes from, and the used fraction of its budget."""
    print(f"Resumed  at step {step}, with {progress:.0%} of the budget used", flush=True)


def format_next_commands(evaluation: Evaluation, run_path: Path) -> list[str]:
    """Return commands that use the model at `run_path`."""
    model = shlex.quote(str(run_path))
    start = "--from FILE"
    if evaluation.card.description.recipe:
        design = evaluation.truth.design
        assignments = " ".join(f"{name}={value:.7g}" for name, value in design.items())
        start = f"--design {assignments}" if design else start
    return [
        f"Next     python -m mstm_tf.rollout {model} {start} "
        "--out rollout.hdf5 --animate rollout.gif",
        f"         python -m mstm_tf.export {model} --out saved_models/NAME",
    ]
