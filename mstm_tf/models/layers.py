"""Keras layers that replace slow or incorrect stock ones, with the same weights."""

from mstm_tf.framework import keras, tf


def apply_convolution(
    inputs: tf.Tensor,
    kernel: tf.Tensor,
    bias: tf.Tensor | None = None,
    strides: tuple[int, int] = (1, 1),
) -> tf.Tensor:
    """Compute `tf.nn.conv2d` with "SAME" padding, and add `bias`.

    At batch size 1, TensorFlow 2.22 passes the kernel of a `Conv2D` op to oneDNN in its plain
    layout. Without AVX-512, only oneDNN's reference implementation supports that layout, and it is
    several hundred times slower. `Conv3D` and `MatMul` are not affected, so this function uses
    them. The choice must be in the graph, because a server selects its own oneDNN setting. XLA has
    kernels of its own, which are fast only for `Conv2D`.

    Args:
        inputs: Shape (batch, x, y, input_channel). All but the batch size must be static.
        kernel: Shape (x, y, input_channel, output_channel).
        bias: Shape (output_channel,).
        strides: The strides along x and y.

    Returns:
        Shape (batch, ceil(x / stride), ceil(y / stride), output_channel).
    """
    if strides == (1, 1) and kernel.shape[:2] == (1, 1):
        outputs = tf.reshape(inputs, [-1, kernel.shape[2]]) @ tf.reshape(kernel, kernel.shape[2:])
    elif _is_compiling():
        outputs = tf.nn.conv2d(inputs, kernel, strides, "SAME")
    else:
        outputs = tf.nn.conv3d(
            tf.expand_dims(inputs, 1), tf.expand_dims(kernel, 0), [1, 1, *strides, 1], "SAME"
        )
    # The bias precedes the reshape, so that the graph optimizer fuses it with the product.
    if bias is not None:
        outputs = tf.nn.bias_add(outputs, bias)
    grid_shape = [-(-size // stride) for size, stride in zip(inputs.shape[1:3], strides)]
    return tf.reshape(outputs, [-1, *grid_shape, kernel.shape[3]])


def apply_tanh(values: tf.Tensor) -> tf.Tensor:
    """Compute `tf.tanh`. XLA would fuse it into a loop over channels, and not vectorize it."""
    if not _is_compiling():
        return tf.tanh(values)
    from tensorflow.compiler.tf2xla.python.xla import optimization_barrier

    (flat,) = optimization_barrier(tf.reshape(values, [-1]))
    (flat,) = optimization_barrier(tf.tanh(flat))
    return tf.reshape(flat, values.shape)


def _is_compiling() -> bool:
    """Return whether XLA will compile the function that is being traced."""
    return tf.__internal__.get_enclosing_xla_context() is not None


class Conv2D(keras.layers.Conv2D):
    """Keras's layer and weights, with "same" padding, computed by `apply_convolution`."""

    def __init__(
        self,
        filters: int,
        kernel_size: int | tuple[int, int],
        strides: int | tuple[int, int] = 1,
        **options: object,
    ) -> None:
        super().__init__(filters, kernel_size, strides, padding="same", **options)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        kernel = tf.cast(self.kernel.value, inputs.dtype)
        bias = tf.cast(self.bias.value, inputs.dtype)
        return self.activation(apply_convolution(inputs, kernel, bias, self.strides))


class TimeDistributed(keras.layers.TimeDistributed):
    """Applies its layer to (batch, time, ...) by folding time into the batch.

    Keras's version loops over time, which is slower, and drops frames in a graph if the time
    dimension is unknown.
    """

    def call(self, inputs: tf.Tensor, training: bool | None = None, mask: None = None) -> tf.Tensor:
        outputs = self.layer(tf.reshape(inputs, [-1, *inputs.shape[2:]]))
        batch_size, frame_count = keras.ops.shape(inputs)[:2]
        return tf.reshape(outputs, [batch_size, frame_count, *outputs.shape[1:]])
