"""Compiled loops over polygons. Importing Numba is slow, so import this module on first use."""

import math
from collections.abc import Callable
from contextlib import suppress

import numba
import numpy as np

_MIN_FRACTION = 1e-10
"""A smaller overlap, relative to the polygon's own volume, is rounding error."""


def _compile_kernel(function: Callable) -> Callable:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    # Numba raises this where no cache directory is writable.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


@_compile_kernel
def measure_polygons(
    x: np.ndarray, y: np.ndarray, connectivity: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the area and the low x, high x, low y and high y of each polygon; shape (5, cell)."""
    measures = np.empty((5, len(offsets) - 1))
    for cell in range(len(offsets) - 1):
        last = connectivity[offsets[cell + 1] - 1]
        previous = last
        area = 0.0
        x_low = x[last]
        x_high = x[last]
        y_low = y[last]
        y_high = y[last]
        for position in range(offsets[cell], offsets[cell + 1]):
            point = connectivity[position]
            area += (x[point] - x[previous]) * (y[point] + y[previous] - 2 * y[last])
            x_low = min(x_low, x[point])
            x_high = max(x_high, x[point])
            y_low = min(y_low, y[point])
            y_high = max(y_high, y[point])
            previous = point
        measures[0, cell] = abs(area) / 2
        measures[1, cell] = x_low
        measures[2, cell] = x_high
        measures[3, cell] = y_low
        measures[4, cell] = y_high
    return measures


@numba.njit(inline="always", error_model="numpy")
def _average_row_height(low: float, high: float, axis_distance: float, is_radial: bool) -> float:
    """Return the mean volume below a straight edge, in a row of unit height.

    The edge rises from `low` to `high`, relative to the row's base at radius `axis_distance`.
    """
    if high <= 0:
        return 0.0
    if low >= 1:
        return 1.0
    start = max(low, 0.0)
    stop = min(high, 1.0)
    inside = (start + stop) / 2
    if is_radial:
        mean_square = (start * start + start * stop + stop * stop) / 3
        inside = (axis_distance * inside + mean_square / 2) / (axis_distance + 0.5)
    if start == low and stop == high:
        return inside
    return (inside * (stop - start) + high - stop) / (high - low)


@_compile_kernel
def clip_polygons(
    x: np.ndarray,
    y: np.ndarray,
    connectivity: np.ndarray,
    offsets: np.ndarray,
    windows: np.ndarray,
    strides: tuple[int, int],
    is_radial: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the exact overlaps of polygons with a grid of unit cells that starts at (0, 0).

    By Green's theorem, an overlap is the signed sum of the volumes below the polygon's edges.

    Args:
        windows: The first and the end column, and the first and the end row, that each polygon
            may overlap; shape (4, cell).
        strides: The increments of a grid cell's flat index along x and y.
        is_radial: Whether y is the radius of a volume of revolution.

    Returns:
        The data, indices and index pointers of a CSC matrix (grid cell, polygon), which holds the
        fraction of each grid cell's volume.
    """
    sizes = (windows[1] - windows[0]) * (windows[3] - windows[2])
    fractions = np.empty(sizes.sum())
    indices = np.empty(len(fractions), np.int32)
    pointers = np.zeros(len(offsets), np.int32)
    sums = np.empty(sizes.max())
    count = 0
    for cell in range(len(offsets) - 1):
        first_column = windows[0, cell]
        end_column = windows[1, cell]
        first_row = windows[2, cell]
        row_count = windows[3, cell] - first_row
        for index in range(sizes[cell]):
            sums[index] = 0.0
        previous = connectivity[offsets[cell + 1] - 1]
        for position in range(offsets[cell], offsets[cell + 1]):
            point = connectivity[position]
            left = min(x[point], x[previous])
            right = max(x[point], x[previous])
            if left < right:
                sign = 1.0 if x[point] > x[previous] else -1.0
                slope = (y[point] - y[previous]) / (x[point] - x[previous])
                for column in range(
                    max(math.floor(left), first_column), min(math.ceil(right), end_column)
                ):
                    start = max(left, column)
                    stop = min(right, column + 1.0)
                    y_start = y[previous] + slope * (start - x[previous])
                    y_stop = y_start + slope * (stop - start)
                    base = (column - first_column) * row_count - first_row
                    for row in range(first_row, first_row + row_count):
                        height = _average_row_height(
                            min(y_start, y_stop) - row, max(y_start, y_stop) - row, row, is_radial
                        )
                        sums[base + row] += sign * (stop - start) * height
            previous = point
        total = 0.0
        for index in range(sizes[cell]):
            total += sums[index]
        index = 0
        for column in range(first_column, end_column):
            for row in range(first_row, first_row + row_count):
                # The sign of the total is the polygon's orientation.
                fraction = sums[index] if total > 0 else -sums[index]
                index += 1
                if fraction > _MIN_FRACTION * abs(total):
                    fractions[count] = fraction
                    indices[count] = column * strides[0] + row * strides[1]
                    count += 1
        pointers[cell + 1] = count
    return fractions[:count], indices[:count], pointers
