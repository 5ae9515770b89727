"""Tension and spall.

The equation of state cannot tell a stretched solid from a partly empty cell, because both have a
fill below 1. Each cell therefore carries the tension t of its solid, which changes only with the
cell's strain. A smeared free surface then has no tension until it is pulled, and stays attached.

The largest principal stress is limited to the spall strength. Further strain opens voids, whose
volume is the cell's damage. The strength falls linearly with damage, and never recovers.
"""

import math

from mstm_tf.hydro.kernels.arithmetic import (
    HALF,
    ONE,
    ZERO,
    f32,
    make_padded_range,
    select_value,
)
from mstm_tf.hydro.kernels.compilation import register_kernel
from mstm_tf.hydro.kernels.workspace import (
    DAMAGE,
    FIRST_CELL,
    S_NORMAL,
    S_SHEAR,
    S_TRANSVERSE,
    TENSION,
    SweepWorkspace,
    fill_ghost_cells,
)
from mstm_tf.hydro.materials import COMPLIANCE, SPALL_STRENGTH

# The void volume at which no strength is left. With instant failure, the peak of the tension pulse
# would be too narrow for the grid, and the pull-back would be a quarter too small.
_CRITICAL_DAMAGE = f32(0.3)


@register_kernel
def _compute_strength(line: SweepWorkspace, i: int, damage: f32) -> f32:
    """Return the tensile strength of the solid in cell `i`, at `damage`."""
    return line.mixed[SPALL_STRENGTH, i] * max(ONE - damage / _CRITICAL_DAMAGE, ZERO)


@register_kernel
def _compute_max_deviator(line: SweepWorkspace, i: int) -> f32:
    """Return the largest principal value of the deviatoric stress in cell `i`."""
    normal = line.state[S_NORMAL, i]
    transverse = line.state[S_TRANSVERSE, i]
    shear = line.state[S_SHEAR, i]
    half_difference = HALF * (normal - transverse)
    radius = math.sqrt(half_difference * half_difference + shear * shear)
    return max(HALF * (normal + transverse) + radius, -normal - transverse)


@register_kernel
def apply_tension(line: SweepWorkspace, end: int) -> None:
    """Limit each cell's tension, add to its damage, and subtract the tension from pressure."""
    for i in make_padded_range(0, end + 2):
        # A cell without void has the most tension that its density allows.
        max_tension = max(-line.unfloored_pressure[i], ZERO) * line.inverse_fill[i]
        tension = min(line.state[TENSION, i], max_tension)
        tension = select_value(line.pressure[i] > ZERO, ZERO, tension)

        deviator = _compute_max_deviator(line, i)
        damage = line.state[DAMAGE, i]
        # Strain beyond the strength opens voids.
        excess = max(tension - max(_compute_strength(line, i, damage) - deviator, ZERO), ZERO)
        damage = min(damage + excess * line.mixed[COMPLIANCE, i], ONE)
        strength = _compute_strength(line, i, damage)
        tension = min(tension, max(strength - deviator, ZERO))

        line.state[DAMAGE, i] = damage
        line.state[TENSION, i] = tension
        line.tension[i] = tension * line.fill[i]
        line.tensile_strength[i] = strength * line.fill[i]
        line.solid_modulus[i] = line.modulus[i] * line.inverse_fill[i]
        line.pressure[i] -= line.tension[i]


@register_kernel
def update_tension(line: SweepWorkspace, end: int, walls: tuple[bool, bool]) -> None:
    """Change each cell's tension by its volumetric strain in the Lagrangian step."""
    for i in make_padded_range(FIRST_CELL, end):
        strain = (line.volume_flux[i + 1] - line.volume_flux[i]) / (
            HALF * (line.area[i] + line.area[i + 1])
        )
        tension = -line.pressure[i] * line.inverse_fill[i]
        line.state[TENSION, i] = max(tension + line.solid_modulus[i] * strain, ZERO)
    fill_ghost_cells(line.state[TENSION], end, walls, 1.0, 0.0)
