"""Single-precision arithmetic that LLVM can vectorize.

Numba widens any expression with a Python literal in it to float64, which halves the speed, so the
kernels wrap their constants in `f32`. The library's `exp` and `log` would prevent vectorization.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from mstm_tf.hydro.kernels.compilation import register_kernel

f32 = np.float32
ZERO = f32(0)
HALF = f32(0.5)
ONE = f32(1)
TWO = f32(2)
THIRD = f32(1 / 3)
TINY = f32(1e-30)


@register_kernel
def make_range(first: int, end: int) -> range:
    """Return `range(first, end)`, masked so that LLVM can prove that no index is negative."""
    return range(first, first + ((end - first) & 0xFFF))


@register_kernel
def make_padded_range(first: int, end: int) -> range:
    """Return `range(first, end)`, extended to a multiple of 8 so that no scalar loop remains.

    The extra cells compute garbage, possibly NaN. Use `make_range` for a reduction, for an array
    outside the workspace, and where the high ghost cells must keep their values.
    """
    return range(first, first + ((end - first + 7) & 0xFF8))


@intrinsic
def select_value(
    _context: Any, _condition: Any, _if_true: Any, _if_false: Any
) -> tuple[Any, Callable]:
    """Choose between two float32 values without a branch, which could become masked loads."""
    signature = types.float32(types.boolean, types.float32, types.float32)
    return signature, lambda _context, builder, _signature, values: builder.select(*values)


@register_kernel
def clip_value(value: f32, low: f32, high: f32) -> f32:
    """Clip `value` to [low, high]."""
    return min(max(value, low), high)


@register_kernel
def flush_to_zero(value: f32) -> f32:
    """Return 0 for a `value` below 1e-13, which would otherwise decay to slow subnormal numbers."""
    return select_value(abs(value) < f32(1e-13), ZERO, value)


@register_kernel
def approximate_log(x: f32) -> f32:
    """Compute ln x, to 0.1% for 1/1000 < x < 1000."""
    root = math.sqrt(math.sqrt(math.sqrt(x)))
    z = (root - ONE) / (root + ONE)
    return f32(16) * z * (ONE + z * z * (THIRD + z * z * f32(0.2)))


@register_kernel
def approximate_exp(x: f32) -> f32:
    """Compute eˣ, to 0.1% for |x| < 3."""
    y = x * f32(0.125)
    y = ONE + y * (ONE + y * (HALF + y * (f32(1 / 6) + y * f32(1 / 24))))
    y *= y
    y *= y
    return y * y


@register_kernel
def limit_slope(left: f32, right: f32, is_steepened: bool) -> f32:
    """Limit a cell's slope from its two differences: monotonized central, or the TVD bound."""
    tvd_bound = TWO * (max(min(left, right), ZERO) + min(max(left, right), ZERO))
    central = HALF * (left + right)
    return select_value(is_steepened | (abs(tvd_bound) < abs(central)), tvd_bound, central)
