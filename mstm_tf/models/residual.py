"""The default network: a small U-Net, with LSTMs at each location, that predicts fields' changes.

    frame ─ fine (1/2) ──────────────────────────────────── + ─ block ─ head ─ change
              └─ middle (1/4) ───────── + ─ stacked LSTMs ─ block ─┘
                   └─ coarse (1/12) ────┘

The LSTM state persists over the whole rollout. Seed frames only initialize it, so one is enough.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from mstm_tf.framework import keras, tf
from mstm_tf.models.base import Network, NetworkConfig, NetworkSpec, State, TrainingConfig
from mstm_tf.models.blocks import (
    NEIGHBOR_COUNT,
    NetworkGrid,
    ResidualBlock,
    apply_depth_to_space,
    apply_swish,
    mix_with_neighbors,
    shrink_grid,
)
from mstm_tf.models.constraints import Constraints
from mstm_tf.models.layers import Conv2D, TimeDistributed

# Each level's stride, relative to the level above it.
_FINE_STRIDE = 2
_MIDDLE_STRIDE = 2
_COARSE_STRIDE = 3
_TOTAL_STRIDE = _FINE_STRIDE * _MIDDLE_STRIDE * _COARSE_STRIDE

LSTMState = list[list[tf.Tensor]]
"""Each layer's output and cell state, shape (batch, x, y, unit)."""


class _Revision(NamedTuple):
    """The hyperparameters that differ between revisions of the architecture."""

    is_gated: bool
    middle_kernel_size: int
    head_kernel_size: int
    coarse_width_factor: int
    output_gain: float


_REVISIONS = {1: _Revision(False, 4, 3, 3, 0.3), 2: _Revision(True, 2, 1, 2, 1.0)}


class ResidualConfig(NetworkConfig, frozen=True, tag="residual"):
    """The hyperparameters of `ResidualNetwork`.

    Attributes:
        width: The channel count of the fine level.
        kernel_size_1d: The length of the blocks' kernels on a 1D grid, where a wave crosses many
            more cells between frames. Models before format version 4 have 3.
        revision: Selects the layers. Models of format version 1 have revision 1.
    """

    has_small_ops: ClassVar[bool] = True

    lstm_layers: int = 2
    lstm_units: int = 32
    width: int = 32
    kernel_size_1d: int = 7
    revision: Literal[1, 2] = 2

    def get_default_training(self, is_1d: bool, has_few_runs: bool) -> TrainingConfig:
        replace = partial(msgspec.structs.replace, self.default_training, learning_rate=4e-3)
        # A 1D step is mostly overhead, so a larger batch is nearly free.
        if is_1d:
            return replace(batch_size=16, unroll=2)
        # Few runs get minutes of training, in which more steps gain more than longer gradients.
        return replace(batch_size=8, unroll=1) if has_few_runs else self.default_training

    def build_network(self, spec: NetworkSpec, skip_initialization: bool = False) -> Network:
        return ResidualNetwork(spec, self)

    def count_parameters(self, spec: NetworkSpec) -> int:
        # The LSTMs' weights are counted, so that a small network is built.
        spec = shrink_grid(spec, _TOTAL_STRIDE)
        smallest = msgspec.structs.replace(self, lstm_layers=1, lstm_units=1)
        other_count = (
            smallest.build_network(spec).count_params() - smallest._count_lstm_parameters()
        )
        return other_count + self._count_lstm_parameters()

    def _count_lstm_parameters(self) -> int:
        """Return the weights of the LSTMs and of the kernel that projects their output."""
        units = self.lstm_units
        input_size = 2 * self.width + (self.lstm_layers - 1) * units
        return 4 * units * (input_size + self.lstm_layers * (units + 1)) + units * 2 * self.width

    def count_activations(self, spec: NetworkSpec, row_count: int, unroll: int) -> float:
        values_per_cell = 500 + 30 * len(spec.frame_spec.fields)
        return row_count * unroll * math.prod(spec.frame_spec.grid_shape) * values_per_cell


class ResidualNetwork(Network):
    """Works on any grid, which it pads to a multiple of its total stride.

    On a 1D grid, its kernels and strides are 1 along y.
    """

    def __init__(self, spec: NetworkSpec, config: ResidualConfig) -> None:
        super().__init__(name="residual", autocast=False)
        revision = _REVISIONS[config.revision]
        self.grid = NetworkGrid(spec.frame_spec, _TOTAL_STRIDE, _FINE_STRIDE)
        self.get_sizes = self.grid.get_sizes
        self.lstm_units = config.lstm_units
        self.output_gain = revision.output_gain
        self.apply_constraints = Constraints(spec.frame_spec, spec.constraints)

        normalizer = spec.frame_spec.normalizer
        change = np.array(normalizer.change, np.float32)
        self.change_scale = normalizer.tile_along_row(
            revision.output_gain * change / normalizer.span
        )

        self._create_layers(config, revision, len(spec.frame_spec.fields))
        self.built = True
        self([tf.zeros([1, 1, *spec.frame_spec.shape]), tf.zeros([1, spec.design_size])])

    def _create_layers(self, config: ResidualConfig, revision: _Revision, field_count: int) -> None:
        """Weights are stored by position, so the order of these assignments is fixed."""

        block_kernel_size = (3, 3) if self.grid.shape[1] > 1 else (config.kernel_size_1d, 1)

        def create_level(channel_count: int, kernel_size: int, stride: int) -> TimeDistributed:
            downsampling = Conv2D(
                channel_count, self.get_sizes(kernel_size), self.get_sizes(stride)
            )
            block = ResidualBlock(channel_count, block_kernel_size, revision.is_gated)
            return TimeDistributed(keras.Sequential([downsampling, block]))

        width = config.width
        middle_width = 2 * width
        self.fine = create_level(width, 2 * _FINE_STRIDE, _FINE_STRIDE)
        self.middle = create_level(middle_width, revision.middle_kernel_size, _MIDDLE_STRIDE)
        coarse_width = revision.coarse_width_factor * width
        self.coarse = create_level(coarse_width, _COARSE_STRIDE, _COARSE_STRIDE)
        self.coarse_projection = TimeDistributed(
            Conv2D(math.prod(self.get_sizes(_COARSE_STRIDE)) * middle_width, 1)
        )
        self.lstms = keras.layers.StackedRNNCells(
            [keras.layers.LSTMCell(config.lstm_units) for _ in range(config.lstm_layers)]
        )
        self.lstm_projection = Conv2D(middle_width, 1)
        self.middle_decoder = ResidualBlock(middle_width, block_kernel_size, revision.is_gated)
        self.middle_projection = Conv2D(math.prod(self.get_sizes(_MIDDLE_STRIDE)) * width, 1)
        self.fine_decoder = Conv2D(width, self.get_sizes(3), activation=apply_swish)

        create_head = self.grid.create_head
        self.change_head = create_head("change", field_count, revision.head_kernel_size)
        self.gain_head = create_head("gain", field_count)
        self.mixing_head = create_head("mixing", NEIGHBOR_COUNT * field_count)
        self.lstms.build((None, middle_width))
        self.mixing_head.build((None, None, None, width))

    def call(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        return self.step(self.start(*inputs))[0]

    def start(self, seed: tf.Tensor, design: tf.Tensor) -> State:
        strides = self.get_sizes(_FINE_STRIDE * _MIDDLE_STRIDE)
        middle_shape = [count // stride for count, stride in zip(self.grid.padded_shape, strides)]
        zeros = tf.zeros([tf.shape(seed)[0], *middle_shape, self.lstm_units])
        lstm_state = [[zeros, zeros] for _ in self.lstms.cells]
        if seed.shape[1] > 1:
            _, middle = self._encode_frames(self.grid.standardize_frames(seed[:, :-1]), design)
            for features in tf.unstack(middle, axis=1):
                lstm_state = self._advance_lstms(features, lstm_state)
        return {"frame": seed[:, -1], "design": design, "lstm_state": lstm_state}

    def step(self, state: State) -> tuple[tf.Tensor, State]:
        standardized = self.grid.standardize_frames(state["frame"])
        levels = self._encode_frames(tf.expand_dims(standardized, 1), state["design"])
        fine, middle = (tf.squeeze(level, 1) for level in levels)
        lstm_state = self._advance_lstms(middle, state["lstm_state"])
        middle = self.middle_decoder(middle + self.lstm_projection(lstm_state[-1][0]))
        fine += apply_depth_to_space(self.middle_projection(middle), self.get_sizes(_MIDDLE_STRIDE))
        fine += self.fine_decoder(fine)

        # The term in the cell's own value can damp or amplify detail finer than the fine level.
        change = self.grid.upsample_outputs(self.change_head(fine))
        change += self.grid.upsample_outputs(self.gain_head(fine)) * standardized
        weights = self.grid.compute_mixing_weights(self.mixing_head, fine, self.output_gain)
        frame = mix_with_neighbors(state["frame"], weights)
        frame = self.apply_constraints(frame + self.change_scale * change, state["frame"])
        return frame, state | {"frame": frame, "lstm_state": lstm_state}

    def _encode_frames(self, frames: tf.Tensor, design: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the fine and middle features of `frames` (batch, time, x, y, field)."""
        inputs = self.grid.append_static_channels(frames, design)
        fine = self.fine(inputs)
        middle = self.middle(fine)
        coarse = self.coarse_projection(self.coarse(middle))
        context = apply_depth_to_space(
            tf.reshape(coarse, [-1, *coarse.shape[2:]]), self.get_sizes(_COARSE_STRIDE)
        )
        return fine, middle + tf.reshape(context, [-1, *middle.shape[1:]])

    def _advance_lstms(self, features: tf.Tensor, lstm_state: LSTMState) -> LSTMState:
        """Take one LSTM step at every location. The state is kept in float32."""

        def flatten_grid(tensor: tf.Tensor) -> tf.Tensor:
            return tf.cast(tf.reshape(tensor, [-1, tensor.shape[-1]]), self.compute_dtype)

        outputs = flatten_grid(features)
        state_shape = [-1, *features.shape[1:3], self.lstm_units]
        next_state = []
        # Called as one layer, a stack of a single cell misreads its state as that of two cells.
        for cell, cell_state in zip(self.lstms.cells, lstm_state):
            outputs, cell_state = cell(outputs, list(map(flatten_grid, cell_state)))
            next_state.append([tf.cast(tf.reshape(s, state_shape), tf.float32) for s in cell_state])
        return next_state
