"""The Eulerian half of a sweep: the volume swept by each face is advected to its neighbor.

Three fluxes are nested, so that each quantity stays within the bounds of its neighbors:

    swept volume → solid volume → material fractions, internal energy, tension, damage, pores
                                  └ mass → velocity, deviatoric stress, plastic strain

Material fractions, and the edges of voids, use the steepest TVD slopes. That keeps an interface to
about three cells however far it travels.
"""

import numpy as np

from mstm_tf.hydro.kernels.arithmetic import (
    HALF,
    ONE,
    TINY,
    ZERO,
    clip_value,
    f32,
    flush_to_zero,
    limit_slope,
    make_padded_range,
    select_value,
)
from mstm_tf.hydro.kernels.compilation import register_kernel
from mstm_tf.hydro.kernels.workspace import (
    ENERGY,
    FIRST_CELL,
    PARTIALS,
    PORE_VOLUME,
    S_NORMAL,
    TENSION,
    Row,
    SweepWorkspace,
    U,
    V,
    fill_ghost_cells,
    is_unused,
)
from mstm_tf.hydro.materials import DENSITY
from mstm_tf.hydro.physics import Physics

_VOID_EDGE_RATIO = f32(0.7)
_MIN_DENSITY = f32(1e-9)


@register_kernel
def _compute_offsets(offsets: Row, volume_flux: Row, cell_contents: Row, end: int) -> None:
    """Set the signed offset of each face's swept parcel from the center of its donor cell."""
    for i in make_padded_range(FIRST_CELL, end + 1):
        is_forward = volume_flux[i] > ZERO
        donor_content = select_value(is_forward, cell_contents[i - 1], cell_contents[i])
        distance = HALF * max(ONE - abs(volume_flux[i]) / donor_content, ZERO)
        offsets[i] = select_value(is_forward, distance, -distance)


@register_kernel
def _reconstruct_face_values(
    line: SweepWorkspace, values: Row, offsets: Row, end: int, allow_steepening: bool
) -> None:
    """Set `face_value` to the mean of `values` over the parcel that crosses each face."""
    for i in make_padded_range(1, end + 1):
        is_steepened = allow_steepening & (line.is_steepened[i] > ZERO)
        line.gradient[i] = limit_slope(
            values[i] - values[i - 1], values[i + 1] - values[i], is_steepened
        )
    for i in make_padded_range(FIRST_CELL, end + 1):
        from_low = values[i - 1] + offsets[i] * line.gradient[i - 1]
        from_high = values[i] + offsets[i] * line.gradient[i]
        line.face_value[i] = select_value(line.volume_flux[i] > ZERO, from_low, from_high)


@register_kernel
def _advect_solid_volume(
    line: SweepWorkspace, end: int, walls: tuple[bool, bool], is_gas: bool
) -> None:
    """Set the flux of solid volume through each face."""
    for i in make_padded_range(FIRST_CELL, end):
        line.fill[i] = line.solid_volume[i] / line.volume[i]
    fill_ghost_cells(line.volume, end, walls, 1.0, 1.0)
    fill_ghost_cells(line.fill, end, walls, 1.0, 1e-6)
    fill_ghost_cells(line.solid_volume, end, walls, 1.0, 1e-6)
    fill_ghost_cells(line.mass, end, walls, 1.0, 1e-6)
    for i in make_padded_range(1, end + 1):
        low = line.fill[i - 1]
        high = line.fill[i + 1]
        is_void_edge = min(low, high) < _VOID_EDGE_RATIO * min(max(low, high), ONE)
        line.is_steepened[i] = select_value(is_void_edge & (not is_gas), ONE, ZERO)
    _compute_offsets(line.volume_offset, line.volume_flux, line.volume, end)
    _reconstruct_face_values(line, line.fill, line.volume_offset, end, True)
    for i in make_padded_range(FIRST_CELL, end + 1):
        line.solid_flux[i] = line.volume_flux[i] * line.face_value[i]
    _compute_offsets(line.solid_offset, line.solid_flux, line.solid_volume, end)


@register_kernel
def _advect_materials(line: SweepWorkspace, end: int, constants: np.ndarray) -> None:
    """Update the partial densities, and set the mass flux through each face."""
    present_count = ZERO
    for k in range(len(constants)):
        present_count += line.is_present[k]
    for i in make_padded_range(1, end + 1):
        line.is_steepened[i] = ONE
        line.fraction_scale[i] = TINY
        line.mass_flux[i] = ZERO
    for k in range(len(constants)):
        if not line.is_present[k]:
            continue
        if present_count == ONE:
            for i in make_padded_range(FIRST_CELL, end + 1):
                line.face_value[i] = ONE
        else:
            _reconstruct_face_values(line, line.fraction[k], line.solid_offset, end, True)
        for i in make_padded_range(FIRST_CELL, end + 1):
            line.face_fraction[k, i] = line.face_value[i]
            line.fraction_scale[i] += line.face_value[i]
    # Where three materials meet, their separately limited fractions do not sum to one.
    for i in make_padded_range(FIRST_CELL, end + 1):
        line.fraction_scale[i] = line.solid_flux[i] / line.fraction_scale[i]
    for i in make_padded_range(FIRST_CELL, end):
        line.inverse_volume[i] = ONE / (HALF * (line.area[i] + line.area[i + 1]))
    for k in range(len(constants)):
        if not line.is_present[k]:
            continue
        density = constants[k, DENSITY]
        for i in make_padded_range(FIRST_CELL, end + 1):
            line.face_value[i] = line.face_fraction[k, i] * line.fraction_scale[i] * density
            line.mass_flux[i] += line.face_value[i]
        for i in make_padded_range(FIRST_CELL, end):
            partial = line.state[PARTIALS + k, i]
            # A void that keeps expanding would reach zero density.
            min_density = _MIN_DENSITY * line.fraction[k, i]
            net_flux = (line.face_value[i] - line.face_value[i + 1]) * line.inverse_volume[i]
            line.state[PARTIALS + k, i] = flush_to_zero(max(partial + net_flux, min_density))
    _compute_offsets(line.mass_offset, line.mass_flux, line.mass, end)


@register_kernel
def _advect_internal_energy(line: SweepWorkspace, end: int, walls: tuple[bool, bool]) -> f32:
    """Set each cell's new `internal_energy`; return the inflow at the line's ends.

    It is advected per solid volume, with the materials' slopes, because that and not the energy
    per mass sets the pressure across an interface.
    """
    for i in make_padded_range(FIRST_CELL, end):
        line.internal_energy[i] = line.state[ENERGY, i] * line.mixed[DENSITY, i]
    fill_ghost_cells(line.internal_energy, end, walls, 1.0, 1.0)
    for i in make_padded_range(1, end + 1):
        contrast = abs(line.mixed[DENSITY, i + 1] - line.mixed[DENSITY, i - 1])
        line.is_steepened[i] = contrast - f32(1e-3) * line.mixed[DENSITY, i]
    _reconstruct_face_values(line, line.internal_energy, line.solid_offset, end, True)
    for i in make_padded_range(FIRST_CELL, end + 1):
        line.face_value[i] *= line.solid_flux[i]
    for i in make_padded_range(FIRST_CELL, end):
        net_flux = line.face_value[i] - line.face_value[i + 1]
        line.internal_energy[i] = line.state[ENERGY, i] * line.mass[i] + net_flux
    return line.face_value[FIRST_CELL] - line.face_value[end]


@register_kernel
def _advect_strength_state(line: SweepWorkspace, end: int, physics: Physics) -> None:
    """Advect deviatoric stress and plastic strain, at first order.

    The numerical diffusion scales with the material's speed, not the wave speed, and yield bounds
    the stress. Slopes would add 10% to the run time for no visible gain.
    """
    for component in range(S_NORMAL, TENSION):
        if is_unused(component, physics):
            continue
        for i in make_padded_range(FIRST_CELL, end + 1):
            line.gradient[i] = line.state[component, i] - line.state[component, i - 1]
        for i in make_padded_range(FIRST_CELL, end):
            from_low = max(line.mass_flux[i], ZERO) * line.gradient[i]
            from_high = min(line.mass_flux[i + 1], ZERO) * line.gradient[i + 1]
            line.state[component, i] -= (from_low + from_high) * line.inverse_mass[i]


@register_kernel
def _reconstruct_pore_volume(line: SweepWorkspace, end: int) -> None:
    """Set `face_value`, which holds each parcel's fill, to the parcel's pore volume.

    It follows from the fill of the solid between the pores, which sets the pressure. An interface
    between two porosities therefore moves without a change of pressure.
    """
    for i in make_padded_range(0, end + 2):
        line.face_fill[i] = line.face_value[i]
        line.solid_fill[i] = line.fill[i] * (ONE + line.state[PORE_VOLUME, i])
    _reconstruct_face_values(line, line.solid_fill, line.volume_offset, end, True)
    for i in make_padded_range(FIRST_CELL, end + 1):
        low = line.state[PORE_VOLUME, i - 1]
        high = line.state[PORE_VOLUME, i]
        pore_volume = line.face_value[i] / max(line.face_fill[i], TINY) - ONE
        line.face_value[i] = clip_value(pore_volume, min(low, high), max(low, high))


@register_kernel
def _apply_solid_flux(line: SweepWorkspace, values: Row, end: int) -> None:
    """Advect the non-negative `values`, which are per solid volume, given their `face_value`."""
    for i in make_padded_range(FIRST_CELL, end):
        value = values[i]
        low_flux = line.solid_flux[i] * (line.face_value[i] - value)
        high_flux = line.solid_flux[i + 1] * (line.face_value[i + 1] - value)
        solid_volume = line.solid_volume[i] + (line.solid_flux[i] - line.solid_flux[i + 1])
        value += (low_flux - high_flux) / max(solid_volume, f32(1e-3) * line.solid_volume[i])
        values[i] = flush_to_zero(max(value, ZERO))


@register_kernel
def _advect_void_state(line: SweepWorkspace, end: int, physics: Physics) -> None:
    """Advect the state of the tension and crush models. It must follow `_advect_solid_volume`."""
    if physics.has_crush:
        _reconstruct_pore_volume(line, end)
        _apply_solid_flux(line, line.state[PORE_VOLUME], end)
    for i in make_padded_range(1, end + 1):
        line.is_steepened[i] = ONE
    for component in range(TENSION, PARTIALS):
        if component == PORE_VOLUME or is_unused(component, physics):
            continue
        # Tension is a wave. The other components mark material, and need its sharp interfaces.
        allow_steepening = component != TENSION
        values = line.state[component]
        _reconstruct_face_values(line, values, line.solid_offset, end, allow_steepening)
        _apply_solid_flux(line, values, end)


@register_kernel
def remap_line(
    line: SweepWorkspace,
    end: int,
    walls: tuple[bool, bool],
    constants: np.ndarray,
    physics: Physics,
) -> tuple[f32, f32]:
    """Remap the line onto the fixed grid; return the inflow of mass and energy at its ends."""
    _advect_solid_volume(line, end, walls, physics.is_gas)
    if physics.has_tension or physics.has_crush:
        _advect_void_state(line, end, physics)
    _advect_materials(line, end, constants)
    energy_inflow = _advect_internal_energy(line, end, walls)
    for i in make_padded_range(FIRST_CELL, end):
        line.inverse_mass[i] = ONE / max(
            line.mass[i] + (line.mass_flux[i] - line.mass_flux[i + 1]), TINY
        )

    for component in range(U, V + 1):
        if is_unused(component, physics):
            continue
        fill_ghost_cells(line.state[component], end, walls, -1.0 if component == U else 1.0, 1.0)
        _reconstruct_face_values(line, line.state[component], line.mass_offset, end, False)
        for i in make_padded_range(FIRST_CELL, end):
            value = line.state[component, i]
            low = line.face_value[i] - value
            high = line.face_value[i + 1] - value
            low_flux = line.mass_flux[i] * low
            high_flux = line.mass_flux[i + 1] * high
            change = (low_flux - high_flux) * line.inverse_mass[i]
            # Mixing parcels of different speeds turns kinetic energy to heat.
            line.internal_energy[i] += HALF * (
                low_flux * low - high_flux * high - (low_flux - high_flux) * change
            )
            line.state[component, i] = flush_to_zero(value + change)
        first = line.face_value[FIRST_CELL]
        last = line.face_value[end]
        energy_inflow += HALF * (
            line.mass_flux[FIRST_CELL] * first * first - line.mass_flux[end] * last * last
        )
    if physics.has_strength:
        _advect_strength_state(line, end, physics)

    for i in make_padded_range(FIRST_CELL, end):
        line.state[ENERGY, i] = flush_to_zero(line.internal_energy[i] * line.inverse_mass[i])
    return line.mass_flux[FIRST_CELL] - line.mass_flux[end], energy_inflow
