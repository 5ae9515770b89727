"""Steinberg–Guinan strength: hardening, thermal softening, melting and the return to yield."""

import math

from mstm_tf.hydro.kernels.arithmetic import (
    HALF,
    ONE,
    THIRD,
    TINY,
    TWO,
    ZERO,
    approximate_exp,
    approximate_log,
    clip_value,
    f32,
    flush_to_zero,
    make_padded_range,
    make_range,
    select_value,
)
from mstm_tf.hydro.kernels.compilation import register_kernel
from mstm_tf.hydro.kernels.eos import compute_compression, compute_gruneisen
from mstm_tf.hydro.kernels.workspace import (
    FIRST_CELL,
    PLASTIC_STRAIN,
    S_NORMAL,
    S_SHEAR,
    S_TRANSVERSE,
    SweepWorkspace,
)
from mstm_tf.hydro.materials import (
    COMPLIANCE,
    EXPONENT,
    HARDENING,
    MELTING,
    ROOM_TEMPERATURE,
    SHEAR,
    SHEAR_PER_KELVIN,
    SHEAR_PER_PRESSURE,
    YIELD,
    YIELD_LIMIT,
)

# Material with voids in it has no strength; it gains it between these two fills.
_ZERO_STRENGTH_FILL = f32(0.90)
_FULL_STRENGTH_FILL = f32(0.98)


@register_kernel
def compute_strength(line: SweepWorkspace, end: int) -> None:
    """Set the shear modulus and the yield stress."""
    for i in make_padded_range(0, end + 2):
        length_ratio = approximate_exp(-THIRD * approximate_log(max(line.fill[i], ONE)))  # η^(-1/3)
        shear = (
            line.mixed[SHEAR, i]
            + line.mixed[SHEAR_PER_PRESSURE, i] * line.pressure[i] * length_ratio
            + line.mixed[SHEAR_PER_KELVIN, i] * (line.temperature[i] - f32(ROOM_TEMPERATURE))
        )
        # Lindemann's law, for constant ρΓ.
        melting_point = line.mixed[MELTING, i] * approximate_exp(
            TWO * compute_gruneisen(line, i) * compute_compression(line, i)
        )
        is_solid = line.temperature[i] < melting_point * length_ratio * length_ratio
        unstretched_fill = line.fill[i] + line.tension[i] * line.mixed[COMPLIANCE, i]
        strength_factor = clip_value(
            (unstretched_fill - _ZERO_STRENGTH_FILL) / (_FULL_STRENGTH_FILL - _ZERO_STRENGTH_FILL),
            ZERO,
            ONE,
        )
        shear = select_value(is_solid, max(shear, ZERO) * strength_factor, ZERO)

        hardening_base = ONE + line.mixed[HARDENING, i] * max(line.state[PLASTIC_STRAIN, i], ZERO)
        hardened_yield = line.mixed[YIELD, i] * approximate_exp(
            line.mixed[EXPONENT, i] * approximate_log(hardening_base)
        )
        hardened_yield = min(hardened_yield, line.mixed[YIELD_LIMIT, i])
        line.shear_modulus[i] = shear
        line.yield_stress[i] = hardened_yield * shear / (line.mixed[SHEAR, i] + TINY)


@register_kernel
def add_shear_stiffness(line: SweepWorkspace, end: int) -> None:
    """Turn the bulk modulus into the longitudinal modulus."""
    for i in make_padded_range(0, end + 2):
        line.modulus[i] += f32(4 / 3) * line.shear_modulus[i]


@register_kernel
def return_to_yield(line: SweepWorkspace, end: int) -> None:
    """Scale the deviatoric stress back onto the von Mises surface, and accumulate plastic strain.

    It must precede any use of the stress: the last remap may have advected stress into a nearly
    empty cell, which it would accelerate without bound.
    """
    for i in make_padded_range(0, end + 2):
        normal = line.state[S_NORMAL, i]
        transverse = line.state[S_TRANSVERSE, i]
        shear = line.state[S_SHEAR, i]
        mises = math.sqrt(
            f32(3)
            * (normal * normal + transverse * transverse + normal * transverse + shear * shear)
        )
        scale = min(line.yield_stress[i] / (mises + TINY), ONE)
        line.state[S_NORMAL, i] = flush_to_zero(normal * scale)
        line.state[S_TRANSVERSE, i] = flush_to_zero(transverse * scale)
        line.state[S_SHEAR, i] = flush_to_zero(shear * scale)
        # The larger modulus keeps stress lost to melting or to voids from causing hardening.
        modulus = max(line.shear_modulus[i], line.mixed[SHEAR, i])
        strain = THIRD * mises * (ONE - scale) / max(modulus, f32(1e-3))
        line.state[PLASTIC_STRAIN, i] = flush_to_zero(line.state[PLASTIC_STRAIN, i] + strain)


@register_kernel
def update_deviatoric_stress(line: SweepWorkspace, end: int, dt_dx: f32) -> None:
    """Strain the deviatoric stress elastically, and rotate it with the material (Jaumann rate)."""
    # The remap reads the ghost cells.
    for i in make_range(FIRST_CELL, end):
        normal_strain = dt_dx * (line.face_u[i + 1] - line.face_u[i])
        shear_strain = dt_dx * (line.face_v[i + 1] - line.face_v[i])
        mean_strain = (
            THIRD
            * (line.volume_flux[i + 1] - line.volume_flux[i])
            / (HALF * (line.area[i] + line.area[i + 1]))
        )
        modulus = line.shear_modulus[i]
        normal = line.state[S_NORMAL, i]
        transverse = line.state[S_TRANSVERSE, i]
        shear = line.state[S_SHEAR, i]
        line.state[S_NORMAL, i] = (
            normal + TWO * modulus * (normal_strain - mean_strain) - shear_strain * shear
        )
        line.state[S_TRANSVERSE, i] = (
            transverse - TWO * modulus * mean_strain + shear_strain * shear
        )
        line.state[S_SHEAR, i] = (
            shear + modulus * shear_strain + HALF * shear_strain * (normal - transverse)
        )
