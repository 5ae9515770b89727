"""The Mie–Grüneisen equation of state, for cells that hold several materials and void.

A cell's fill is η = Σ ρₖ/ρ₀ₖ, and its compression χ = 1 − 1/η. With K = ρ₀c₀² and ε = ρ₀e:

    η > 1:  p = K χ (1 − Γχ/2) / (1 − sχ)² + Γε      (ρΓ constant)
    η ≤ 1:  p = K (η − 1) + Γηε                      (Γ constant)

Pressure is floored at zero, so under-dense material compacts freely and holds no tension. The
modules `crush` and `tension` then change that where a problem asks for it.
"""

import numpy as np

from mstm_tf.hydro.kernels.arithmetic import (
    HALF,
    ONE,
    TINY,
    ZERO,
    approximate_exp,
    f32,
    make_padded_range,
    make_range,
    select_value,
)
from mstm_tf.hydro.kernels.compilation import register_kernel
from mstm_tf.hydro.kernels.workspace import ENERGY, PARTIALS, SweepWorkspace
from mstm_tf.hydro.materials import (
    COMPLIANCE,
    DENSITY,
    GRUNEISEN,
    HEAT_CAPACITY,
    ROOM_TEMPERATURE,
    SLOPE,
)

_POLE_GUARD = f32(0.1)
# The outer points of three-point Gauss quadrature are this far from the middle of [0, 1].
_GAUSS_OFFSET = f32(0.15**0.5)


@register_kernel
def compute_fractions(line: SweepWorkspace, end: int, constants: np.ndarray) -> None:
    """Set density, fill, and each material's fraction of the solid volume."""
    for i in make_padded_range(0, end + 2):
        line.density[i] = ZERO
        line.fill[i] = TINY
    for k in range(len(constants)):
        specific_volume = ONE / constants[k, DENSITY]
        for i in make_padded_range(0, end + 2):
            line.density[i] += line.state[PARTIALS + k, i]
            line.fill[i] += line.state[PARTIALS + k, i] * specific_volume
    for i in make_padded_range(0, end + 2):
        line.inverse_fill[i] = ONE / line.fill[i]
    for k in range(len(constants)):
        specific_volume = ONE / constants[k, DENSITY]
        is_present = False
        for i in make_range(0, end + 2):
            line.fraction[k, i] = (
                line.state[PARTIALS + k, i] * specific_volume * line.inverse_fill[i]
            )
            is_present |= line.state[PARTIALS + k, i] > ZERO
        line.is_present[k] = f32(is_present)


@register_kernel
def mix_constants(line: SweepWorkspace, end: int, constants: np.ndarray) -> None:
    """Set each cell's material constants, as means by solid volume."""
    material_count, constant_count = constants.shape
    last = material_count - 1
    for row in range(constant_count):
        # Each pass sums four materials. Fractions past the last material are zero.
        for k in range(0, material_count, 4):
            a = constants[k, row]
            b = constants[min(k + 1, last), row]
            c = constants[min(k + 2, last), row]
            d = constants[min(k + 3, last), row]
            for i in make_padded_range(0, end + 2):
                total = a * line.fraction[k, i] + b * line.fraction[k + 1, i]
                total += c * line.fraction[k + 2, i] + d * line.fraction[k + 3, i]
                line.mixed[row, i] = select_value(k > 0, total + line.mixed[row, i], total)


@register_kernel
def compute_compression(line: SweepWorkspace, i: int) -> f32:
    """Return χ of cell `i`, or zero in expansion."""
    return max(ONE - line.inverse_fill[i], ZERO)


@register_kernel
def compute_gruneisen(line: SweepWorkspace, i: int) -> f32:
    """Return the mixture's Γ in cell `i`."""
    return line.mixed[GRUNEISEN, i] / line.mixed[COMPLIANCE, i]


@register_kernel
def _compute_slope(line: SweepWorkspace, i: int) -> f32:
    """Return the mixture's Us–up slope in cell `i`."""
    bulk = ONE / line.mixed[COMPLIANCE, i]
    return line.mixed[SLOPE, i] * bulk * bulk


@register_kernel
def evaluate_eos(
    line: SweepWorkspace, i: int, fill: f32, inverse_fill: f32, is_gas: bool
) -> tuple[f32, f32]:
    """Return the unfloored pressure and the bulk modulus ρc² of cell `i`'s mixture at `fill`."""
    bulk = ONE / line.mixed[COMPLIANCE, i]
    gamma = compute_gruneisen(line, i)
    slope = _compute_slope(line, i)
    chi = max(ONE - inverse_fill, ZERO)
    thermal = gamma * line.mixed[DENSITY, i] * line.state[ENERGY, i]

    pole = ONE / max(ONE - slope * chi, _POLE_GUARD)
    compressed_pressure = bulk * chi * (ONE - HALF * gamma * chi) * pole * pole + thermal
    # Rounding leaves a solid at rest with a fill just off 1, which must not set it moving.
    is_compressed = (chi > f32(1e-6)) & (not is_gas)
    expanded_pressure = bulk * min(fill - ONE, ZERO) + thermal * fill
    unfloored_pressure = select_value(is_compressed, compressed_pressure, expanded_pressure)
    pressure = max(unfloored_pressure, ZERO)

    # The sound speed ignores the pressure floor, so that the time step suits a closing void.
    stiffening = (ONE + (slope - gamma) * chi) * pole * pole * pole
    compressed_modulus = (bulk * max(stiffening, ONE) + gamma * pressure) * inverse_fill
    expanded_modulus = (bulk + max(thermal, ZERO)) * fill + gamma * pressure
    return unfloored_pressure, select_value(is_compressed, compressed_modulus, expanded_modulus)


@register_kernel
def compute_pressure(line: SweepWorkspace, end: int, is_gas: bool) -> None:
    """Set pressure, the bulk modulus, and the Us–up slope."""
    for i in make_padded_range(0, end + 2):
        slope = _compute_slope(line, i)
        pressure, modulus = evaluate_eos(line, i, line.fill[i], line.inverse_fill[i], is_gas)
        line.unfloored_pressure[i] = pressure
        line.pressure[i] = max(pressure, ZERO)
        line.slope[i] = slope
        line.modulus[i] = modulus


@register_kernel
def _evaluate_isentrope_integrand(fraction: f32, chi: f32, gamma: f32, slope: f32) -> f32:
    """Return the integrand of the isentrope's ε/K at the compression `fraction` × `chi`."""
    x = chi * fraction
    pole = max(ONE - slope * x, _POLE_GUARD)
    return x * (ONE - HALF * gamma * x) / (pole * pole) * approximate_exp(gamma * (chi - x))


@register_kernel
def compute_temperature(line: SweepWorkspace, end: int) -> None:
    """Set temperature: that of the room-temperature isentrope, plus the excess energy over cᵥ.

    On the isentrope dε/dχ = p, a linear equation whose solution is one integral over χ.
    """
    for i in make_padded_range(0, end + 2):
        chi = compute_compression(line, i)
        gamma = compute_gruneisen(line, i)
        low = _evaluate_isentrope_integrand(HALF - _GAUSS_OFFSET, chi, gamma, line.slope[i])
        middle = _evaluate_isentrope_integrand(HALF, chi, gamma, line.slope[i])
        high = _evaluate_isentrope_integrand(HALF + _GAUSS_OFFSET, chi, gamma, line.slope[i])
        isentrope_energy = chi * (f32(5 / 18) * (low + high) + f32(8 / 18) * middle)
        thermal_energy = (
            line.mixed[DENSITY, i] * line.state[ENERGY, i]
            - isentrope_energy / line.mixed[COMPLIANCE, i]
        )
        line.temperature[i] = (
            f32(ROOM_TEMPERATURE) * approximate_exp(gamma * chi)
            + max(thermal_energy, ZERO) / line.mixed[HEAT_CAPACITY, i]
        )
