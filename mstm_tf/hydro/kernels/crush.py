"""Herrmann's P-α model of a porous solid that resists compaction.

With the distension α = 1 + φ, where φ is the pore volume per solid volume, and y = √(φ/φ₀):

    p = h² p_solid(αρ, e) / α,      h = 1 + (cₑ/c₀ − 1) φ/φ₀
    p ≤ pₛ − (pₛ − pₑ) y            (the quadratic crush curve)

φ falls as far as the second line requires, and never rises. The factor h² stands for the pores'
elastic compliance: it gives the initial material the sound speed cₑ, and the solid c₀.

The curve's constants are advected with the material, as products with φ₀. Any number of layers can
therefore differ in them, and a mixed cell has their means by pore volume.
"""

import math

from mstm_tf.hydro.kernels.arithmetic import (
    ONE,
    TINY,
    TWO,
    ZERO,
    clip_value,
    f32,
    make_padded_range,
    select_value,
)
from mstm_tf.hydro.kernels.compilation import register_kernel
from mstm_tf.hydro.kernels.eos import evaluate_eos
from mstm_tf.hydro.kernels.workspace import (
    ELASTIC_LIMIT,
    INITIAL_PORE_VOLUME,
    PORE_VOLUME,
    SOLID_PRESSURE,
    SOUND_SPEED_RATIO,
    SweepWorkspace,
)

_MIN_PORE_VOLUME = f32(1e-6)
_ITERATION_COUNT = 2


@register_kernel
def _evaluate_elastic_state(line: SweepWorkspace, i: int) -> tuple[f32, f32]:
    """Return the pressure and the bulk modulus of cell `i` at its current pore volume."""
    pore_volume = line.state[PORE_VOLUME, i]
    initial_volume = max(line.state[INITIAL_PORE_VOLUME, i], _MIN_PORE_VOLUME)
    initial_ratio = clip_value(line.state[SOUND_SPEED_RATIO, i] / initial_volume, f32(0.01), TWO)
    speed_ratio = ONE + (initial_ratio - ONE) * min(pore_volume / initial_volume, ONE)
    inverse_distension = ONE / (ONE + pore_volume)
    pressure, modulus = evaluate_eos(
        line,
        i,
        line.fill[i] * (ONE + pore_volume),
        line.inverse_fill[i] * inverse_distension,
        False,
    )
    scale = speed_ratio * speed_ratio * inverse_distension
    return scale * pressure, scale * modulus


@register_kernel
def apply_crush(line: SweepWorkspace, end: int) -> None:
    """Compact the cells that are above the crush curve, and set their pressure and modulus."""
    for iteration in range(_ITERATION_COUNT + 1):
        for i in make_padded_range(0, end + 2):
            pressure, modulus = _evaluate_elastic_state(line, i)
            line.pressure[i] = max(pressure, ZERO)
            line.modulus[i] = modulus
        if iteration == _ITERATION_COUNT:
            break
        for i in make_padded_range(0, end + 2):
            _compact_cell(line, i)


@register_kernel
def _compact_cell(line: SweepWorkspace, i: int) -> None:
    """Move cell `i` to where the crush curve meets its pressure, linearized in the pore volume.

    The pressure is convex in the pore volume, so repeated steps approach the curve from above.
    """
    pore_volume = line.state[PORE_VOLUME, i]
    initial_volume = max(line.state[INITIAL_PORE_VOLUME, i], _MIN_PORE_VOLUME)
    solid_pressure = line.state[SOLID_PRESSURE, i] / initial_volume
    pressure_range = max(solid_pressure - line.state[ELASTIC_LIMIT, i] / initial_volume, ZERO)
    slope = max(line.modulus[i] - line.pressure[i], TINY) / (ONE + pore_volume)
    # The root of: slope·φ₀·y² + pressure_range·y = margin.
    margin = max(solid_pressure - line.pressure[i] + slope * pore_volume, ZERO)
    discriminant = pressure_range * pressure_range + f32(4) * slope * initial_volume * margin
    root = TWO * margin / (pressure_range + math.sqrt(discriminant) + TINY)
    compacted_volume = min(initial_volume * root * root, pore_volume)
    line.state[PORE_VOLUME, i] = select_value(
        line.pressure[i] > ZERO, compacted_volume, pore_volume
    )
