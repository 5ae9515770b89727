"""What every network provides: a configuration class, and a one-step Keras model."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import msgspec

from mstm_tf.framework import keras, tf
from mstm_tf.models.constraints import ConstraintConfig
from mstm_tf.models.normalization import FrameSpec

State = dict[str, Any]
"""The tensors, or nested lists of them, that a rollout carries. `frame` is the latest frame."""


class Budget(msgspec.Struct, frozen=True):
    """The cumulative amount of training, over all calls of `fit`: in minutes or in epochs."""

    minutes: float | None = None
    epochs: int | None = None

    def __str__(self) -> str:
        return f"--epochs {self.epochs}" if self.epochs else f"--minutes {self.minutes:g}"

    def __mul__(self, factor: int) -> Budget:
        return Budget(self.minutes and factor * self.minutes, self.epochs and factor * self.epochs)


class TrainingConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The settings that a resumed run must share. The budget is excluded, so that it can grow.

    Attributes:
        batch_size: The rows of a batch, over all replicas.
        unroll: The consecutive frames that gradients flow through.
        clip: The maximum global norm of the gradient.
        init: Identifies the model that supplied the initial weights.
        fold_count: The folds of cross-validation; 0 sets the test runs aside instead.
        mirrors_runs: Whether half of the rows are reflected in y.
        distilled_run_count: The runs that a corrector predicts for the final network to train on.
    """

    seed: int = 0
    batch_size: int = msgspec.field(name="batch")
    unroll: int
    learning_rate: float
    clip: float | None
    mixed_precision: bool = False
    init: str | None = None
    fold_count: int = msgspec.field(default=0, name="folds")
    mirrors_runs: bool = msgspec.field(default=False, name="mirror")
    distilled_run_count: int = msgspec.field(default=0, name="distill")


@dataclass(frozen=True)
class NetworkSpec:
    """The properties of the data that a network is built for.

    Attributes:
        window: The number of seed frames.
        design_size: The number of design parameters that the network takes.
    """

    frame_spec: FrameSpec
    window: int
    design_size: int
    constraints: ConstraintConfig


class Network(keras.Model):
    """A model of normalized frames. A one-step model's call maps [window, design] to the next."""

    def start(self, seed: tf.Tensor, design: tf.Tensor) -> State:
        """Compute the state that follows the seed frames.

        Args:
            seed: Shape (batch, time, x, y, field).
            design: Scaled to [−1, 1], shape (batch, parameter).
        """
        raise NotImplementedError

    def step(self, state: State) -> tuple[tf.Tensor, State]:
        """Return the next frame, shape (batch, x, y, field), and the state that follows it."""
        raise NotImplementedError

    def correct_frames(self, coarse: tf.Tensor, conditions: tf.Tensor) -> tf.Tensor:
        """Return the fine frames of `coarse` frames. A corrector has this instead of `step`.

        Args:
            coarse: Shape (batch, x, y, field).
            conditions: The design and the time, scaled to [−1, 1]; shape (batch, parameter + 1).
        """
        raise NotImplementedError


class NetworkConfig(msgspec.Struct, frozen=True, tag_field="name"):
    """An architecture: its stored hyperparameters as fields, and its capabilities.

    Attributes:
        training_method: A key of `training.methods.TRAINING_METHODS`.
        default_training: The settings of a new run.
        default_epochs: The epochs that a run needs, without early stopping or cross-validation.
            None sets a time by the size of the data set.
        default_fold_count: The folds for a small data set. They share a fixed amount of training,
            so a network that is limited by training has few.
        supports_initial_state: Whether one seed frame is enough.
        supports_design: Whether the design parameters are inputs.
        supports_constraints: Whether predictions obey a `ConstraintConfig`.
        corrects_coarse_runs: Whether it maps a coarse run to the fine one, instead of taking steps.
        supports_any_grid: Whether the weights are independent of the grid's shape.
        has_small_ops: Whether, on a CPU, the overhead of its ops rivals their arithmetic. It is
            then rolled out by XLA, and trained with fewer threads for each op.
        cost_note: Shown before training and in reports.
    """

    training_method: ClassVar[Literal["teacher_forcing", "autoregressive", "correction"]] = (
        "autoregressive"
    )
    default_training: ClassVar[TrainingConfig] = TrainingConfig(
        batch_size=4, unroll=3, learning_rate=2e-3, clip=1.0
    )
    default_epochs: ClassVar[int | None] = None
    default_fold_count: ClassVar[int] = 2
    supports_initial_state: ClassVar[bool] = True
    supports_design: ClassVar[bool] = True
    supports_constraints: ClassVar[bool] = True
    corrects_coarse_runs: ClassVar[bool] = False
    supports_any_grid: ClassVar[bool] = True
    has_small_ops: ClassVar[bool] = False
    cost_note: ClassVar[str] = ""

    @property
    def name(self) -> str:
        """The value of `--model` that selects it."""
        return str(self.__struct_config__.tag)

    def get_default_training(self, is_1d: bool, has_few_runs: bool) -> TrainingConfig:
        """Return the settings of a new run on a data set of this kind."""
        return self.default_training

    def build_network(self, spec: NetworkSpec, skip_initialization: bool = False) -> Network:
        """Build the network. With `skip_initialization`, the caller must assign all weights."""
        raise NotImplementedError

    def count_parameters(self, spec: NetworkSpec) -> int:
        """Return the number of weights, without allocating a large network."""
        raise NotImplementedError

    def count_activations(self, spec: NetworkSpec, row_count: int, unroll: int) -> float:
        """Estimate the values that one training step holds, for `row_count` rows of a batch."""
        raise NotImplementedError
