"""The stages of `fit` that precede evaluation and export, which most training tests can skip."""

from dataclasses import fields
from pathlib import Path

from mstm_tf.models.base import Budget
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.training.config import ModelOptions
from mstm_tf.training.console import format_training_plan, print_resumption
from mstm_tf.workflows.training import FitOptions, prepare_training, train_model

# Tracing takes most of the time, in proportion to the layers, `window` and `unroll`.
_SHORT_RUN = {"epochs": 1, "batch": 11, "checkpoint_seconds": 1e-3, "window": 2, "lstm_layers": 1}
SHORT_RUN_OPTIONS = {
    "paper": _SHORT_RUN | {"model": "paper", "lstm_units": 8, "clip": 0.01},
    "residual": _SHORT_RUN
    | {"model": "residual", "unroll": 1, "clip": 0.001, "learning_rate": 0.03},
}
"""Every step is clipped and saved. The batch size is prime, and does not divide the epoch."""


def create_fit_options(data, out, epochs=1, batch=None, **options):
    """Return the `FitOptions` for these keyword arguments of `fit`."""
    model_names = options.keys() & {field.name for field in fields(ModelOptions)}
    model_options = {name: options.pop(name) for name in model_names}
    return FitOptions(
        data=str(data),
        out=Path(out),
        model=ModelOptions(batch_size=batch, **model_options),
        budget=Budget(epochs=epochs),
        **options,
    )


def create_untrained_model(data, out):
    """Write the card that `fit` would, with initial weights, which repeat the seed frame."""
    with prepare_training(create_fit_options(data, out)) as run:
        run.directory.write_weights_if_best(Surrogate(run.card).network.get_weights(), 0, 1.0)
    return out


def train_weights(data, out, **options):
    """Print the plan and train as `fit` does, and return the run directory."""
    with prepare_training(create_fit_options(data, out, **options)) as run:
        if run.cluster.is_chief:
            print(*format_training_plan(run.card, run.plan, run.budget, out), sep="\n", flush=True)
        train_model(run, on_resume=print_resumption)
    return out
