"""Rasterizing a target by volume fraction, so that the fields are continuous in the design."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mstm_tf.core.resample import compute_overlaps
from mstm_tf.hydro.geometry import Box, TargetGeometry
from mstm_tf.hydro.limits import VOID_FILL

_UNBONDED_CELL_COUNT = 2


class VoidState(NamedTuple):
    """The initial state of the tension and crush models. Each member has shape (x, y).

    The members are per solid volume, and in the order of the solver's state. The last three are
    the crush constants times `initial_pore_volume`.
    """

    damage: np.ndarray
    pore_volume: np.ndarray
    initial_pore_volume: np.ndarray
    elastic_limit: np.ndarray
    solid_pressure: np.ndarray
    sound_speed_ratio: np.ndarray


def rasterize_fields(
    geometry: TargetGeometry, grid_shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the initial state on a grid of `grid_shape` cells.

    Returns:
        The partial densities, shape (material, x, y), and the velocity, shape (2, x, y).
    """
    names = list(geometry.materials)
    densities = np.zeros((len(names), *grid_shape))
    momentum = np.zeros(grid_shape)
    for box, coverage, fill in _rasterize_boxes(geometry, grid_shape):
        density = geometry.materials[box.material].density * coverage * fill
        densities[names.index(box.material)] += density
        momentum += density * box.speed
    return densities, np.stack([momentum / densities.sum(0), np.zeros_like(momentum)])


def rasterize_void_state(geometry: TargetGeometry, grid_shape: tuple[int, int]) -> VoidState:
    """Compute the initial damage and pores. Porous material and impact faces hold no tension."""
    totals = np.zeros((len(VoidState._fields), *grid_shape))
    solid_volume = np.zeros(grid_shape)
    for box, coverage, fill in _rasterize_boxes(geometry, grid_shape):
        solid_volume += coverage * fill
        if box.porosity and not box.pitch:
            totals[0] += coverage * fill
        if box.crush:
            totals[1:] += np.multiply.outer([1, 1, *box.crush], coverage * box.porosity)
    state = VoidState(*totals / solid_volume)
    x_edges = np.linspace(0, geometry.length, grid_shape[0] + 1)
    depth = _UNBONDED_CELL_COUNT * x_edges[1]
    for position in geometry.find_impact_faces():
        # The damaged cells lie before the face, except at the domain's low side.
        back = max(position, depth)
        overlaps = compute_overlaps(x_edges, back - depth, back)
        np.maximum(state.damage, overlaps[:, None], out=state.damage)
    return state


def _rasterize_boxes(
    geometry: TargetGeometry, grid_shape: tuple[int, int]
) -> Iterator[tuple[Box, np.ndarray, np.ndarray]]:
    """Yield each box, the fraction of each cell that it occupies, and its fill in that fraction."""
    x_edges = np.linspace(0, geometry.length, grid_shape[0] + 1)
    y_edges = np.linspace(0, geometry.height, grid_shape[1] + 1)
    power = geometry.radial_power
    for box, rectangles in zip(geometry.boxes, geometry.find_visible_rectangles()):
        coverage = np.zeros(grid_shape)
        for (left, right), (bottom, top) in rectangles:
            coverage += np.outer(
                compute_overlaps(x_edges, left, right),
                compute_overlaps(y_edges**power, bottom**power, top**power),
            )
        fill = _compute_lattice_fill(box, x_edges, y_edges) if box.pitch else 1 - box.porosity
        yield box, coverage, np.maximum(fill, VOID_FILL)


def _compute_lattice_fill(box: Box, x_edges: np.ndarray, y_edges: np.ndarray) -> np.ndarray:
    """Compute the solid fraction of each cell, shape (x, y), for the lattice of `box`.

    Square holes of side pitch·√porosity give that porosity. Each of several samples in a cell
    takes the exact fraction of a small window around it, so the result is continuous in the design.
    """
    nx = len(x_edges) - 1
    ny = len(y_edges) - 1
    samples_per_cell = max(2, 720 // max(nx, ny))
    xs, ys = (
        np.linspace(edges[0], edges[-1], 2 * (len(edges) - 1) * samples_per_cell + 1)[1::2]
        / box.pitch
        for edges in (x_edges - box.x[0], y_edges - box.y[0])
    )
    window = max(xs[1] - xs[0], ys[1] - ys[0])
    hole_size = np.sqrt(box.porosity)

    # A window covers whole periods, and a remainder whose overlap with the holes is a trapezoid.
    period_count, remainder = divmod(window, 1)
    min_overlap = max(hole_size + remainder - 1, 0)
    max_overlap = min(hole_size, remainder)

    def integrate_holes(x_phases: np.ndarray, y_phases: np.ndarray) -> np.ndarray:
        offsets = np.add.outer(x_phases + (period_count - 1) / 2, y_phases)
        offsets -= np.rint(offsets)
        overlaps = (hole_size + remainder) / 2 - np.abs(offsets, out=offsets)
        overlaps.clip(min_overlap, max_overlap, out=overlaps)
        overlaps += period_count * hole_size
        return overlaps

    cos = np.cos(box.angle)
    sin = np.sin(box.angle)
    # Chunks of a few cells along x keep the temporary arrays in the CPU's cache.
    row_sums = [
        (integrate_holes(chunk * cos, ys * sin) * integrate_holes(-chunk * sin, ys * cos))
        .reshape(-1, samples_per_cell, len(ys))
        .sum(1)
        for chunk in np.array_split(xs.reshape(nx, -1), min(max(len(xs) // 24, 1), nx))
    ]
    cell_sums = np.concatenate(row_sums).reshape(nx, ny, -1).sum(2)
    return 1 - cell_sums / (samples_per_cell * window) ** 2
