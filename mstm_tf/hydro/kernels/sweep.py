"""The entry point that runs the line kernels over every row of the grid."""

import numpy as np

from mstm_tf.hydro.kernels.arithmetic import ONE, ZERO, f32, make_padded_range, select_value
from mstm_tf.hydro.kernels.compilation import SOURCE_HASH, compile_entry_point, register_kernel
from mstm_tf.hydro.kernels.crush import apply_crush
from mstm_tf.hydro.kernels.eos import (
    compute_fractions,
    compute_pressure,
    compute_temperature,
    mix_constants,
)
from mstm_tf.hydro.kernels.gauges import write_snapshot
from mstm_tf.hydro.kernels.lagrange import solve_normal_waves, solve_shear_waves, update_cells
from mstm_tf.hydro.kernels.pointers import get_record_pointer
from mstm_tf.hydro.kernels.remap import remap_line
from mstm_tf.hydro.kernels.strength import (
    add_shear_stiffness,
    compute_strength,
    return_to_yield,
    update_deviatoric_stress,
)
from mstm_tf.hydro.kernels.tension import apply_tension, update_tension
from mstm_tf.hydro.kernels.workspace import (
    FIRST_CELL,
    SweepWorkspace,
    load_row,
    store_row,
)
from mstm_tf.hydro.physics import Physics


@register_kernel
def _prepare_line(
    line: SweepWorkspace,
    end: int,
    state: np.ndarray,
    row: int,
    constants: np.ndarray,
    walls: tuple[bool, bool],
    physics: Physics,
    needs_temperature: bool,
) -> None:
    """Load a row of `state`, and evaluate its pressure."""
    load_row(line, end, state, row, walls, physics)
    compute_fractions(line, end, constants)
    # One material's constants are the same in every cell, and `Solver` has already set them.
    if not (physics.is_uniaxial and len(constants) == 1):
        mix_constants(line, end, constants)
    compute_pressure(line, end, physics.is_gas)
    if physics.has_crush:
        apply_crush(line, end)
    if physics.has_tension:
        apply_tension(line, end)
    if needs_temperature:
        compute_temperature(line, end)


@compile_entry_point
def sweep_rows(
    state: np.ndarray,
    cell_count: int,
    workspace: np.ndarray,
    constants: np.ndarray,
    dt_dx: f32,
    curvature: f32,
    walls: tuple[bool, bool],
    physics: Physics,
    boundary_flux: np.ndarray,
    axis: int,
    snapshot: np.ndarray,
    window: tuple[int, int],
    is_lagged: bool,
    is_read_only: bool,
    _source_hash: int = SOURCE_HASH,
) -> f32:
    """Advance `state` by one time step along its rows, in place.

    Args:
        state: Shape (component, row, cell).
        cell_count: The number of cells to advance in each row, from its low end.
        workspace: One record of `WORKSPACE_DTYPE`.
        constants: From `build_constants_table`.
        dt_dx: The time step over the cell width.
        curvature: 1 if the rows are radii, else 0.
        walls: Whether the low and the high end of the rows are walls.
        physics: The models to apply.
        boundary_flux: Accumulates each row's inflow of mass and energy, shape (row, 2).
        axis: The axis along which the rows run.
        snapshot: Unless it is empty, receives the fields before the step: see `write_snapshot`.
        window: The start and stop of the cells in each row that gauges read.
        is_lagged: Whether to reuse the last sweep's temperature, shear modulus and yield stress,
            which are still in the workspace if there is only one row.
        is_read_only: Whether only to fill `snapshot`, and leave `state` as it is.

    Returns:
        The highest signal speed, in cm/µs.
    """
    line = get_record_pointer(workspace)
    end = FIRST_CELL + cell_count
    for i in make_padded_range(0, end + 3):
        line.area[i] = select_value(curvature > ZERO, f32(np.int32(i - FIRST_CELL)), ONE)
    max_speed = ZERO
    is_recorded = len(snapshot) > 0
    needs_temperature = (is_recorded or physics.has_strength) and not is_lagged
    _, row_count, _ = state.shape
    for row in range(row_count):
        _prepare_line(line, end, state, row, constants, walls, physics, needs_temperature)
        if physics.has_strength and not is_read_only:
            if not is_lagged:
                compute_strength(line, end)
            add_shear_stiffness(line, end)
            return_to_yield(line, end)
            if not physics.is_uniaxial:
                solve_shear_waves(line, end, dt_dx)
        if is_recorded:
            write_snapshot(line, end, snapshot, row, axis, window)
        if is_read_only:
            continue
        max_speed = max(max_speed, solve_normal_waves(line, end, dt_dx, walls, physics.is_gas))
        boundary_work = update_cells(line, end, dt_dx, curvature)
        if physics.has_strength:
            update_deviatoric_stress(line, end, dt_dx)
        if physics.has_tension:
            update_tension(line, end, walls)
        mass_inflow, energy_inflow = remap_line(line, end, walls, constants, physics)
        boundary_flux[row, 0] += mass_inflow
        boundary_flux[row, 1] += energy_inflow + boundary_work
        store_row(line, end, state, row, physics)
    return max_speed
