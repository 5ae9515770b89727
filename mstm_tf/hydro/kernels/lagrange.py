"""The Lagrangian half of a sweep: faces move with the material, and stresses do work on cells.

`dt_dx` is the time step over the cell width. Updates are written as increments, so that material at
rest or in uniform motion stays exactly so.
"""

import math

import numpy as np

from mstm_tf.hydro.kernels.arithmetic import (
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    clip_value,
    f32,
    limit_slope,
    make_padded_range,
    make_range,
    select_value,
)
from mstm_tf.hydro.kernels.compilation import register_kernel
from mstm_tf.hydro.kernels.workspace import (
    ENERGY,
    FIRST_CELL,
    S_NORMAL,
    S_SHEAR,
    S_TRANSVERSE,
    SweepWorkspace,
    U,
    V,
)


@register_kernel
def _predict_edges(line: SweepWorkspace, end: int, dt_dx: f32, component: int) -> None:
    """Set velocity and stress at each cell's two edges, half a step later (MUSCL–Hancock).

    Slopes are limited wave by wave. Beside a much lighter neighbor a cell ignores the jump in
    velocity, and beside a much heavier one the jump in stress, as a free or rigid surface would.
    """
    for i in make_padded_range(1, end + 1):
        u = line.state[component, i]
        stress = line.stress[i]
        z = line.impedance[i]
        left = line.impedance[i - 1]
        right = line.impedance[i + 1]
        left_weight = TWO / (z + left)
        right_weight = TWO / (z + right)
        du_left = (u - line.state[component, i - 1]) * min(left * left_weight, ONE)
        du_right = (line.state[component, i + 1] - u) * min(right * right_weight, ONE)
        ds_left = (stress - line.stress[i - 1]) * min(left_weight, ONE / z)
        ds_right = (line.stress[i + 1] - stress) * min(right_weight, ONE / z)
        forward = limit_slope(du_left + ds_left, du_right + ds_right, False)
        backward = limit_slope(du_left - ds_left, du_right - ds_right, False)
        du = HALF * (forward + backward)
        ds = HALF * (forward - backward)

        courant = dt_dx * z / line.density[i]
        area_gradient = (line.area[i + 1] - line.area[i]) * TWO / (line.area[i + 1] + line.area[i])
        hoop = select_value(component == U, u * area_gradient, ZERO)
        u -= HALF * courant * ds
        stress -= HALF * courant * z * (du + hoop)
        line.low_u[i] = u - HALF * du
        line.high_u[i] = u + HALF * du
        line.low_stress[i] = stress - HALF * z * ds
        line.high_stress[i] = stress + HALF * z * ds


@register_kernel
def _solve_contact(line: SweepWorkspace, i: int, z_low: f32, z_high: f32) -> tuple[f32, f32]:
    """Return the velocity and stress at face `i`, by impedance matching of its two sides."""
    closing_speed = line.high_u[i - 1] - line.low_u[i]
    stress_jump = line.high_stress[i - 1] - line.low_stress[i]
    inverse_sum = ONE / (z_low + z_high)
    # Expanding about the dominant side avoids cancellation next to void.
    is_low_dominant = z_low > z_high
    low_term = (stress_jump + z_low * closing_speed) * inverse_sum
    high_term = (stress_jump - z_high * closing_speed) * inverse_sum
    u = select_value(is_low_dominant, line.high_u[i - 1] + high_term, line.low_u[i] + low_term)
    stress = select_value(
        is_low_dominant,
        line.low_stress[i] + z_high * low_term,
        line.high_stress[i - 1] - z_low * high_term,
    )
    return u, stress


@register_kernel
def solve_normal_waves(
    line: SweepWorkspace, end: int, dt_dx: f32, walls: tuple[bool, bool], is_gas: bool
) -> f32:
    """Set each face's velocity and compressive stress; return the highest signal speed."""
    for i in make_padded_range(0, end + 2):
        line.stress[i] = line.pressure[i] - line.state[S_NORMAL, i]
        line.impedance[i] = math.sqrt(line.density[i] * line.modulus[i])
    _predict_edges(line, end, dt_dx, U)
    for i in make_padded_range(FIRST_CELL, end + 1):
        # A shock is stiffer than sound: Us = c + s·up, with up about half the closing speed.
        particle_speed = HALF * max(line.high_u[i - 1] - line.low_u[i], ZERO)
        z_low = line.impedance[i - 1] + line.density[i - 1] * line.slope[i - 1] * particle_speed
        z_high = line.impedance[i] + line.density[i] * line.slope[i] * particle_speed
        u, stress = _solve_contact(line, i, z_low, z_high)
        line.face_u[i] = u
        # A face transmits deviatoric tension, or the tensile strength of its weaker side.
        min_stress = min(
            line.stress[i - 1] + line.tension[i - 1],
            line.stress[i] + line.tension[i],
            -min(line.tensile_strength[i - 1], line.tensile_strength[i]),
        )
        line.face_stress[i] = max(stress, min_stress)
        # Twice |u|, so that two faces closing on a void cannot cross. Gas resists before they do.
        flow_speed = abs(u) * select_value(is_gas, f32(1.1), TWO)
        line.signal_speed[i] = max(
            z_low / line.density[i - 1], z_high / line.density[i], flow_speed
        )
    is_low_wall, is_high_wall = walls
    if is_low_wall:
        line.face_u[FIRST_CELL] = ZERO
    if is_high_wall:
        line.face_u[end] = ZERO
    # Non-negative floats order as their bits do, and only an integer maximum vectorizes.
    max_speed = np.int32(0)
    for i in make_range(FIRST_CELL, end + 1):
        max_speed = max(max_speed, f32(line.signal_speed[i]).view(np.int32))
    return np.int32(max_speed).view(f32)


@register_kernel
def solve_shear_waves(line: SweepWorkspace, end: int, dt_dx: f32) -> None:
    """Set each face's sliding velocity and shear traction, which the weaker side limits."""
    for i in make_padded_range(0, end + 2):
        line.stress[i] = -line.state[S_SHEAR, i]
        line.impedance[i] = (
            math.sqrt(line.density[i] * line.shear_modulus[i]) + f32(1e-6) * line.density[i] + TINY
        )
    _predict_edges(line, end, dt_dx, V)
    for i in make_padded_range(FIRST_CELL, end + 1):
        v, traction = _solve_contact(line, i, line.impedance[i - 1], line.impedance[i])
        limit = min(line.yield_stress[i - 1], line.yield_stress[i]) * f32(3**-0.5)
        line.face_v[i] = v
        line.face_shear[i] = clip_value(traction, -limit, limit)


@register_kernel
def update_cells(line: SweepWorkspace, end: int, dt_dx: f32, curvature: f32) -> f32:
    """Update each cell's velocity, energy and volume; return the work done at the line's ends."""
    for i in make_padded_range(FIRST_CELL, end + 1):
        displacement = dt_dx * line.face_u[i]
        line.volume_flux[i] = displacement * (line.area[i] + HALF * curvature * displacement)
        line.face_work[i] = (
            line.volume_flux[i] * line.face_stress[i]
            + dt_dx * line.area[i] * line.face_shear[i] * line.face_v[i]
        )
    for i in make_padded_range(FIRST_CELL, end):
        volume = HALF * (line.area[i] + line.area[i + 1])
        mass = line.density[i] * volume
        hoop = curvature * (TWO * line.state[S_NORMAL, i] + line.state[S_TRANSVERSE, i])
        du = dt_dx * (volume * (line.face_stress[i] - line.face_stress[i + 1]) + hoop) / mass
        dv = (
            dt_dx
            * (line.area[i] * line.face_shear[i] - line.area[i + 1] * line.face_shear[i + 1])
            / mass
        )
        u = line.state[U, i]
        v = line.state[V, i]
        work = (line.face_work[i] - line.face_work[i + 1]) / mass
        line.state[ENERGY, i] += work - du * (u + HALF * du) - dv * (v + HALF * dv)
        line.state[U, i] = u + du
        line.state[V, i] = v + dv
        line.mass[i] = mass
        line.solid_volume[i] = line.fill[i] * volume
        line.volume[i] = volume + (line.volume_flux[i + 1] - line.volume_flux[i])
    return line.face_work[FIRST_CELL] - line.face_work[end]
