"""The corrector: a small U-Net that maps each frame of a coarse run to the fine run's frame.

    coarse frame ─ fine (1/2) ───────────── + ─ convolution ─ heads ─ fine frame
                     └─ middle (1/4) ───────┘

The coarse run already has the waves in the right positions, so the network needs no memory, and
learns in minutes. It is limited by data: a wider one, or neighboring frames, do not help.
"""

import math
from typing import ClassVar, Literal

import numpy as np

from mstm_tf.framework import keras, tf
from mstm_tf.models.base import Network, NetworkConfig, NetworkSpec, TrainingConfig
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
from mstm_tf.models.layers import Conv2D

_STRIDE = 2
"""Of each level, relative to the one above it."""
_TOTAL_STRIDE = _STRIDE**2


class CorrectorConfig(NetworkConfig, frozen=True, tag="corrector"):
    """The hyperparameters of `CorrectorNetwork`.

    Attributes:
        width: The channel count of the fine level.
    """

    training_method: ClassVar[Literal["correction"]] = "correction"
    default_training: ClassVar[TrainingConfig] = TrainingConfig(
        batch_size=8, unroll=1, learning_rate=4e-3, clip=1.0
    )
    default_fold_count: ClassVar[int] = 4
    corrects_coarse_runs: ClassVar[bool] = True
    has_small_ops: ClassVar[bool] = True

    width: int = 16

    def build_network(self, spec: NetworkSpec, skip_initialization: bool = False) -> Network:
        return CorrectorNetwork(spec, self.width)

    def count_parameters(self, spec: NetworkSpec) -> int:
        return self.build_network(shrink_grid(spec, _TOTAL_STRIDE)).count_params()

    def count_activations(self, spec: NetworkSpec, row_count: int, unroll: int) -> float:
        values_per_cell = 10 * self.width + 30 * len(spec.frame_spec.fields)
        return row_count * math.prod(spec.frame_spec.grid_shape) * values_per_cell


class CorrectorNetwork(Network):
    """Starts as the identity, and works on any grid."""

    def __init__(self, spec: NetworkSpec, width: int) -> None:
        super().__init__(name="corrector", autocast=False)
        self.grid = NetworkGrid(spec.frame_spec, _TOTAL_STRIDE, _STRIDE)
        self.apply_constraints = Constraints(spec.frame_spec, spec.constraints)
        normalizer = spec.frame_spec.normalizer
        self.change_scale = normalizer.tile_along_row(np.array(normalizer.change) / normalizer.span)

        # Weights are stored by position, so the order of these assignments is fixed.
        self.strides = self.grid.get_sizes(_STRIDE)
        kernel_size = self.grid.get_sizes(3)
        self.fine = keras.Sequential(
            [
                Conv2D(width, self.grid.get_sizes(2 * _STRIDE), self.strides),
                ResidualBlock(width, kernel_size, is_gated=True),
            ]
        )
        self.middle = keras.Sequential(
            [
                Conv2D(2 * width, self.strides, self.strides),
                ResidualBlock(2 * width, kernel_size, is_gated=True),
                ResidualBlock(2 * width, kernel_size, is_gated=True),
                Conv2D(math.prod(self.strides) * width, 1),
            ]
        )
        self.decoder = Conv2D(width, kernel_size, activation=apply_swish)
        field_count = len(spec.frame_spec.fields)
        self.change_head = self.grid.create_head("change", field_count)
        self.gain_head = self.grid.create_head("gain", field_count)
        self.mixing_head = self.grid.create_head("mixing", NEIGHBOR_COUNT * field_count)
        self.mixing_head.build((None, None, None, width))
        self.built = True
        self.correct_frames(
            tf.zeros([1, *spec.frame_spec.shape]), tf.zeros([1, spec.design_size + 1])
        )

    def correct_frames(self, coarse: tf.Tensor, conditions: tf.Tensor) -> tf.Tensor:
        standardized = self.grid.standardize_frames(coarse)
        features = self.fine(self.grid.append_static_channels(standardized, conditions))
        features += apply_depth_to_space(self.middle(features), self.strides)
        features += self.decoder(features)

        change = self.grid.upsample_outputs(self.change_head(features))
        change += self.grid.upsample_outputs(self.gain_head(features)) * standardized
        # Negative mixing weights sharpen the interfaces that the coarse grid has smeared.
        weights = self.grid.compute_mixing_weights(self.mixing_head, features)
        frames = mix_with_neighbors(coarse, weights) + self.change_scale * change
        return self.apply_constraints(frames, coarse)
