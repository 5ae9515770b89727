"""The data and settings of `fit` when it is given no data."""

from dataclasses import replace
from pathlib import Path

from mstm_tf.core.errors import SimulationError
from mstm_tf.hydro.designs import sample_named_designs
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.problem import read_solver_config
from mstm_tf.models.base import Budget
from mstm_tf.training.config import ModelOptions
from mstm_tf.workflows.simulation import run_simulations

DEMO_BUDGET = Budget(epochs=8)
"""A number of steps, unlike a time, gives the same model on a busy machine."""
_RUN_COUNT = 80
_CELL_COUNT = 120
_BATCH_SIZE = 8
_UNROLL = 1
"""Over so few steps, this reaches a given error about a fifth sooner than the default unroll."""


def apply_demo_defaults(options: ModelOptions) -> ModelOptions:
    """Return `options`, with the demo's batch size and unroll where it has none."""
    return replace(
        options, batch_size=options.batch_size or _BATCH_SIZE, unroll=options.unroll or _UNROLL
    )


def simulate_demo(output_directory: Path) -> None:
    """Write the demo's lattice runs, except those that `output_directory` already holds.

    Raises:
        SimulationError: A run failed.
    """
    experiment = Experiment(read_solver_config("lattice", _CELL_COUNT))
    designs = sample_named_designs(experiment.problem, _RUN_COUNT, 0, {})
    if failures := run_simulations(experiment, designs, output_directory).failures:
        raise SimulationError("\n".join(failures))
