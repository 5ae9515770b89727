"""The parts that the residual network and the corrector share."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from mstm_tf.framework import keras, tf
from mstm_tf.models.base import NetworkSpec
from mstm_tf.models.constraints import ConstraintConfig
from mstm_tf.models.layers import Conv2D, apply_convolution, apply_tanh
from mstm_tf.models.normalization import FrameSpec

NEIGHBOR_COUNT = 4


class ResidualBlock(keras.layers.Layer):
    """Two convolutions, added to their input.

    If `is_gated`, half of the first convolution's channels multiply the other half, which suits
    fluxes, since they are products of fields.
    """

    def __init__(self, channel_count: int, kernel_size: tuple[int, int], is_gated: bool) -> None:
        super().__init__()
        self.is_gated = is_gated
        self.first = Conv2D(channel_count, kernel_size)
        self.second = Conv2D(channel_count, 1 if is_gated else kernel_size)

    def build(self, shape: tuple[int, ...]) -> None:
        self.first.build(shape)
        self.second.build((*shape[:-1], shape[-1] // 2) if self.is_gated else shape)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def call(self, feature_maps: tf.Tensor) -> tf.Tensor:
        hidden = self.first(feature_maps)
        if not self.is_gated:
            return feature_maps + self.second(apply_swish(hidden))
        values, gates = tf.split(hidden, 2, -1)
        return feature_maps + self.second(values * apply_tanh(gates))


class NetworkGrid:
    """Converts between normalized frames and the feature maps of a strided network.

    On a 1D grid, kernels and strides are 1 along y.

    Args:
        total_stride: Inputs are padded to a multiple of this.
        head_stride: The stride of the feature maps that the output layers read.
    """

    def __init__(self, frame_spec: FrameSpec, total_stride: int, head_stride: int) -> None:
        self.shape = frame_spec.grid_shape
        strides = self.get_sizes(total_stride)
        self.padded_shape = tuple(n + -n % stride for n, stride in zip(self.shape, strides))
        self._head_strides = self.get_sizes(head_stride)
        normalizer = frame_spec.normalizer
        span = normalizer.span
        mean, deviation = np.array([normalizer.mean, normalizer.deviation], np.float32)
        self._mean = normalizer.tile_along_row(normalizer.normalize_frames(mean))
        self._scale = normalizer.tile_along_row(span / np.where(deviation > 0, deviation, span))

    def get_sizes(self, size: int) -> tuple[int, int]:
        """Return a kernel size or stride along x and y."""
        return _get_axis_sizes(size, self.shape)

    def standardize_frames(self, frames: tf.Tensor) -> tf.Tensor:
        """Scale to zero mean and unit deviation, and compress the tails: hot spots reach 80."""
        standardized = (frames - self._mean) * self._scale
        return standardized * tf.math.rsqrt(1 + 0.25 * tf.abs(standardized))

    def append_static_channels(self, frames: tf.Tensor, conditions: tf.Tensor) -> tf.Tensor:
        """Append the coordinates and `conditions` (batch, value) to `frames`, and pad the grid.

        Args:
            frames: Shape (batch, ..., x, y, field).
        """
        # The constant channel is zero in the padding, which marks the boundary.
        x, y = np.meshgrid(*(np.linspace(-1, 1, count) for count in self.shape), indexing="ij")
        coordinates = np.stack([x, y, np.ones_like(x)], -1, dtype=np.float32)
        rank = len(frames.shape)
        static_channels = (
            tf.broadcast_to(channels, tf.concat([tf.shape(frames)[:-1], channels.shape[-1:]], 0))
            for channels in (coordinates, conditions[:, *[None] * (rank - 2)])
        )
        inputs = tf.concat([frames, *static_channels], -1)
        if self.padded_shape == self.shape:
            return inputs
        padding = [(0, padded - size) for size, padded in zip(self.shape, self.padded_shape)]
        return tf.pad(inputs, [*[(0, 0)] * (rank - 3), *padding, (0, 0)])

    def create_head(self, name: str, channel_count: int, kernel_size: int = 1) -> Conv2D:
        """Create an output layer that gives `channel_count` values for each cell of the grid."""
        # Zero kernels make the untrained network repeat its input. Muon skips layers that have
        # "output" in their name.
        return Conv2D(
            math.prod(self._head_strides) * channel_count,
            self.get_sizes(kernel_size),
            kernel_initializer="zeros",
            name=f"output_{name}",
        )

    def upsample_outputs(self, outputs: tf.Tensor) -> tf.Tensor:
        """Return the `outputs` of a head as float32, shape (batch, x, y, channel)."""
        padded = apply_depth_to_space(outputs, self._head_strides)
        for axis, (size, padded_size) in enumerate(zip(self.shape, self.padded_shape), 1):
            if size < padded_size:
                padded, _ = _split_axis(padded, axis, size)
        return tf.cast(padded, tf.float32)

    def compute_mixing_weights(
        self, head: Conv2D, features: tf.Tensor, gain: float = 1.0
    ) -> list[tf.Tensor]:
        """Return each neighbor's weight (batch, x, y, field), for `mix_with_neighbors`."""
        # The head's channels are ordered (cell within the stride, neighbor, field).
        cell_count = math.prod(self._head_strides)
        channels = np.arange(head.filters).reshape(cell_count, NEIGHBOR_COUNT, -1)
        weights = []
        for neighbor in range(NEIGHBOR_COUNT):
            # Slicing the kernel is faster than slicing the output.
            kernel, bias = (
                tf.gather(
                    tf.cast(variable.value, features.dtype), channels[:, neighbor].ravel(), axis=-1
                )
                for variable in (head.kernel, head.bias)
            )
            outputs = apply_convolution(features, kernel, bias)
            weights.append(self.upsample_outputs(apply_tanh(gain * outputs)))
        return weights


def _get_axis_sizes(size: int, grid_shape: Sequence[int]) -> tuple[int, int]:
    """Return a kernel size or stride along x and y."""
    return size, size if grid_shape[1] > 1 else 1


def shrink_grid(spec: NetworkSpec, size: int) -> NetworkSpec:
    """Return `spec` on `size` cells along each axis. A convolution has the same weights there."""
    grid_shape = _get_axis_sizes(size, spec.frame_spec.grid_shape)
    normalizer = replace(spec.frame_spec.normalizer, row_length=grid_shape[1])
    frame_spec = replace(spec.frame_spec, grid_shape=grid_shape, normalizer=normalizer)
    return replace(spec, frame_spec=frame_spec, constraints=ConstraintConfig([], False, None))


def apply_swish(values: tf.Tensor) -> tf.Tensor:
    """Compute x·sigmoid(x)."""
    return values * tf.sigmoid(values)


def apply_depth_to_space(feature_maps: tf.Tensor, factors: tuple[int, int]) -> tf.Tensor:
    """Compute `tf.nn.depth_to_space` by transposing whole rows, which is faster."""
    _, x, y, channel_count = feature_maps.shape
    x_factor, y_factor = factors
    rows = tf.reshape(feature_maps, [-1, y, x_factor, channel_count // x_factor])
    rows = tf.transpose(rows, [0, 2, 1, 3])
    return tf.reshape(rows, [-1, x * x_factor, y * y_factor, channel_count // math.prod(factors)])


def mix_with_neighbors(frame: tf.Tensor, weights: Sequence[tf.Tensor]) -> tf.Tensor:
    """Move each cell of `frame` (batch, x, y, field) toward its neighbors, by one weight each.

    Like an upwind scheme, this advects an interface of any height. Negative weights sharpen it.
    The limiter prevents new extrema, which would grow without bound.
    """
    neighbors = []
    for axis in (1, 2):
        first, following = _split_axis(frame, axis, 1)
        preceding, last = _split_axis(frame, axis, frame.shape[axis] - 1)
        neighbors += [tf.concat([following, last], axis), tf.concat([first, preceding], axis)]
    fluxes = [weight * (neighbor - frame) for weight, neighbor in zip(weights, neighbors)]
    bounds = (reduce(extremum, neighbors, frame) for extremum in (tf.minimum, tf.maximum))
    return tf.clip_by_value(frame + tf.add_n(fluxes), *map(tf.stop_gradient, bounds))


def _split_axis(values: tf.Tensor, axis: int, index: int) -> list[tf.Tensor]:
    """Return the parts before and from `index`. The gradient of a slice is many times slower."""
    return tf.split(values, [index, values.shape[axis] - index], axis)
