"""Reading the gauges during a time step.

The first sweep of a step has just computed the pressure and the temperature of every cell. It
copies them to a snapshot, from which the entry points here take one sample. That costs a fraction
of a separate pass through the equation of state.
"""

import math

import numpy as np

from mstm_tf.hydro.kernels.arithmetic import ZERO, f32, make_range, select_value
from mstm_tf.hydro.kernels.compilation import SOURCE_HASH, compile_entry_point, register_kernel
from mstm_tf.hydro.kernels.pointers import get_record_pointer
from mstm_tf.hydro.kernels.workspace import FIRST_CELL, S_NORMAL, SweepWorkspace, U, V
from mstm_tf.hydro.limits import MAX_CELLS, MOTION_FILL, compute_fill_ramp

# The components of a snapshot. The last four are the readings of a gauge, in order.
(
    DENSITY, FILL, DENSITY_TEMPERATURE, TEMPERATURE,
    PRESSURE, VELOCITY_X, VELOCITY_Y, STRESS_X,
) = range(8)  # fmt: skip
SNAPSHOT_COMPONENT_COUNT = STRESS_X + 1
FIXED_READINGS = ("pressure", "velocity_x", "velocity_y")
TRACER_READINGS = (*FIXED_READINGS, "stress_x", "position_x")
TEMPERATURE_SCRATCH_DTYPE = np.dtype([("sums", f32, (3, MAX_CELLS)), ("results", f32, MAX_CELLS)])

register_kernel(compute_fill_ramp)


@register_kernel
def write_snapshot(
    line: SweepWorkspace,
    end: int,
    snapshot: np.ndarray,
    row: int,
    axis: int,
    window: tuple[int, int],
) -> None:
    """Copy the line to a row of `snapshot`. From `TEMPERATURE` on, copy only `window`."""
    cell_count = end - FIRST_CELL
    for i in make_range(0, cell_count):
        density = line.density[FIRST_CELL + i]
        snapshot[DENSITY, row, i] = density
        snapshot[FILL, row, i] = line.fill[FIRST_CELL + i]
        snapshot[DENSITY_TEMPERATURE, row, i] = density * line.temperature[FIRST_CELL + i]
    start, stop = window
    for i in make_range(min(start, cell_count) & 0xFFF, min(stop, cell_count)):
        pressure = line.pressure[FIRST_CELL + i]
        snapshot[TEMPERATURE, row, i] = line.temperature[FIRST_CELL + i]
        snapshot[PRESSURE, row, i] = pressure
        snapshot[VELOCITY_X, row, i] = line.state[V if axis else U, FIRST_CELL + i]
        snapshot[VELOCITY_Y, row, i] = line.state[U if axis else V, FIRST_CELL + i]
        snapshot[STRESS_X, row, i] = pressure - line.state[S_NORMAL + (axis & 1), FIRST_CELL + i]


@compile_entry_point
def read_max_temperatures(
    snapshot: np.ndarray,
    row_starts: np.ndarray,
    row_weights: np.ndarray,
    cell_starts: np.ndarray,
    cell_weights: np.ndarray,
    boxes: np.ndarray,
    scratch: np.ndarray,
    readings: np.ndarray,
    _source_hash: int = SOURCE_HASH,
) -> None:
    """Find the temperature of the hottest stored cell in each box.

    Args:
        snapshot: Shape (component, row, cell).
        row_starts: The first row that each stored row averages, shape (stored row,).
        row_weights: The weights of that row and the following ones, shape (stored row, band).
        cell_starts: As `row_starts`, for the cells along a row.
        cell_weights: As `row_weights`.
        boxes: The start and stop of the stored rows, then of the stored cells; shape (box, 4).
        scratch: One record of `TEMPERATURE_SCRATCH_DTYPE`.
        readings: Receives the temperatures, shape (box,).
    """
    sums = get_record_pointer(scratch).sums
    temperatures = get_record_pointer(scratch).results
    _, _, cell_count = snapshot.shape
    stored_row_count, row_band_count = row_weights.shape
    stored_cell_count, band_count = cell_weights.shape
    for stored_row in range(stored_row_count):
        for component in range(3):
            for band in range(row_band_count):
                weight = row_weights[stored_row, band]
                row = row_starts[stored_row] + np.uint32(band)
                for i in make_range(0, cell_count):
                    term = weight * snapshot[component, row, i]
                    sums[component, i] = select_value(band > 0, sums[component, i] + term, term)
        for stored_cell in make_range(0, stored_cell_count):
            density = ZERO
            fill = ZERO
            density_temperature = ZERO
            for band in make_range(0, band_count):
                weight = cell_weights[stored_cell, band]
                cell = cell_starts[stored_cell] + np.uint32(band)
                density += weight * sums[DENSITY, cell]
                fill += weight * sums[FILL, cell]
                density_temperature += weight * sums[DENSITY_TEMPERATURE, cell]
            ramp = f32(compute_fill_ramp(fill, MOTION_FILL))
            temperatures[stored_cell] = density_temperature / density * ramp
        for box in range(len(boxes)):
            if boxes[box, 0] <= stored_row < boxes[box, 1]:
                # Non-negative floats order as their bits do, and an integer maximum vectorizes.
                hottest = f32(readings[box]).view(np.int32)
                for stored_cell in make_range(boxes[box, 2] & 0xFFF, boxes[box, 3]):
                    hottest = max(hottest, f32(temperatures[stored_cell]).view(np.int32))
                readings[box] = np.int32(hottest).view(f32)


@compile_entry_point
def read_fixed_gauges(
    snapshot: np.ndarray,
    row_starts: np.ndarray,
    row_weights: np.ndarray,
    cell_starts: np.ndarray,
    cell_weights: np.ndarray,
    boxes: np.ndarray,
    volumes: np.ndarray,
    readings: np.ndarray,
    _source_hash: int = SOURCE_HASH,
) -> None:
    """Average the `FIXED_READINGS` of the stored cells in each box, by volume.

    The arguments are those of `read_max_temperatures`, except for `volumes`, of shape
    (stored row, stored cell), and `readings`, of shape (box * reading,).
    """
    _, row_band_count = row_weights.shape
    _, band_count = cell_weights.shape
    for box in range(len(boxes)):
        total_volume = 0.0
        total_pressure = 0.0
        total_u = 0.0
        total_v = 0.0
        for stored_row in range(boxes[box, 0], boxes[box, 1]):
            for stored_cell in range(boxes[box, 2], boxes[box, 3]):
                density = ZERO
                fill = ZERO
                pressure = ZERO
                momentum_x = ZERO
                momentum_y = ZERO
                for row_band in range(row_band_count):
                    row = row_starts[stored_row] + np.uint32(row_band)
                    for band in range(band_count):
                        cell = cell_starts[stored_cell] + np.uint32(band)
                        weight = row_weights[stored_row, row_band] * cell_weights[stored_cell, band]
                        mass = weight * snapshot[DENSITY, row, cell]
                        density += mass
                        fill += weight * snapshot[FILL, row, cell]
                        pressure += weight * snapshot[PRESSURE, row, cell]
                        momentum_x += mass * snapshot[VELOCITY_X, row, cell]
                        momentum_y += mass * snapshot[VELOCITY_Y, row, cell]
                volume = volumes[stored_row, stored_cell]
                velocity_weight = volume * compute_fill_ramp(fill, MOTION_FILL) / density
                total_volume += volume
                total_pressure += volume * pressure
                total_u += velocity_weight * momentum_x
                total_v += velocity_weight * momentum_y
        readings[3 * box] = total_pressure / total_volume
        readings[3 * box + 1] = total_u / total_volume
        readings[3 * box + 2] = total_v / total_volume


@compile_entry_point
def advance_tracers(
    snapshot: np.ndarray,
    axis: int,
    spacing: tuple[float, float],
    dt: float,
    positions: np.ndarray,
    readings: np.ndarray,
    _source_hash: int = SOURCE_HASH,
) -> None:
    """Take the `TRACER_READINGS` at each position, then move it with the material for `dt`.

    Bilinear weights are multiplied by density, so that a tracer on a free surface reads the solid.

    Args:
        snapshot: Shape (component, row, cell).
        axis: The axis along which the rows run.
        spacing: The cell size along x and y.
        dt: The time step.
        positions: The x and y of each tracer, shape (tracer, 2).
        readings: Receives the readings, shape (tracer * reading,). It must hold zeros.
    """
    _, row_count, cell_count = snapshot.shape
    for tracer in range(len(positions)):
        first = len(TRACER_READINGS) * tracer
        row_position = positions[tracer, 1 - axis] / spacing[1 - axis] - 0.5
        cell_position = positions[tracer, axis] / spacing[axis] - 0.5
        row_position = min(max(row_position, 0.0), row_count - 1.0)
        cell_position = min(max(cell_position, 0.0), cell_count - 1.0)
        total_mass = 0.0
        first_row = math.floor(row_position)
        first_cell = math.floor(cell_position)
        for row in range(first_row, min(first_row + 2, row_count)):
            for cell in range(first_cell, min(first_cell + 2, cell_count)):
                weight = (1 - abs(row - row_position)) * (1 - abs(cell - cell_position))
                mass = weight * snapshot[DENSITY, row, cell]
                total_mass += mass
                for reading in range(4):
                    readings[first + reading] += mass * snapshot[PRESSURE + reading, row, cell]
        for reading in range(4):
            readings[first + reading] /= total_mass
        readings[first + 4] = positions[tracer, 0]
        positions[tracer, 0] += dt * readings[first + 1]
        positions[tracer, 1] += dt * readings[first + 2]
