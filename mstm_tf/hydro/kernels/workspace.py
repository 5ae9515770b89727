"""The workspace for one line of cells, and its ghost cells.

    face     2       3       4          n+2
         | g | g |  cell |  cell | ... | g | g |
    index  0   1     2       3          n+2 n+3        face i lies between cells i-1 and i

It is one record of fixed-length arrays, because LLVM then knows that no two of them alias, and
vectorizes every loop. Lengths are in cell widths. "Normal" means along the line.
"""

from typing import Any

import numpy as np

from mstm_tf.hydro.kernels.arithmetic import f32, make_range
from mstm_tf.hydro.kernels.compilation import register_kernel
from mstm_tf.hydro.limits import MAX_CELLS, MAX_MATERIALS
from mstm_tf.hydro.materials import CONSTANT_COUNT
from mstm_tf.hydro.physics import Physics

FIRST_CELL = 2

# The components of the grid's state. One partial density per material follows them.
(
    U, V, ENERGY,
    S_NORMAL, S_TRANSVERSE, S_SHEAR, PLASTIC_STRAIN,
    TENSION, DAMAGE,
    PORE_VOLUME, INITIAL_PORE_VOLUME, ELASTIC_LIMIT, SOLID_PRESSURE, SOUND_SPEED_RATIO,
    PARTIALS,
) = range(15)  # fmt: skip

# The padding staggers the arrays, so that they do not compete for the same cache sets.
_LENGTH = MAX_CELLS + 272
_CELL_ARRAYS = """density fill inverse_fill pressure temperature modulus slope shear_modulus
    yield_stress stress impedance low_u high_u low_stress high_stress volume inverse_volume
    solid_volume mass inverse_mass internal_energy is_steepened gradient unfloored_pressure
    tension tensile_strength solid_modulus solid_fill"""
_FACE_ARRAYS = """area face_u face_stress face_v face_shear face_work signal_speed volume_flux
    solid_flux mass_flux volume_offset solid_offset mass_offset face_value fraction_scale
    face_fill"""
WORKSPACE_DTYPE = np.dtype(
    [(name, f32, _LENGTH) for name in f"{_CELL_ARRAYS} {_FACE_ARRAYS}".split()]
    + [
        ("state", f32, (PARTIALS + MAX_MATERIALS, _LENGTH)),
        ("mixed", f32, (CONSTANT_COUNT, _LENGTH)),
        ("is_present", f32, MAX_MATERIALS),
        ("fraction", f32, (MAX_MATERIALS, _LENGTH)),
        ("face_fraction", f32, (MAX_MATERIALS, _LENGTH)),
    ],
    align=True,
)
Row = Any
"""A pointer to one float32 array of the workspace."""
SweepWorkspace = Any
"""A pointer to a `WORKSPACE_DTYPE`. Cells run from `FIRST_CELL` to `end` - 1, faces to `end`."""


@register_kernel
def fill_ghost_cells(
    values: Row, end: int, walls: tuple[bool, bool], wall_factor: float, open_factor: float
) -> None:
    """Mirror `values` into the ghost cells, times the factor for each side's boundary condition."""
    is_low_wall, is_high_wall = walls
    low = f32(wall_factor if is_low_wall else open_factor)
    high = f32(wall_factor if is_high_wall else open_factor)
    values[1] = low * values[2]
    values[0] = low * values[3 if is_low_wall else 2]
    values[end] = high * values[end - 1]
    values[end + 1] = high * values[end - (2 if is_high_wall else 1)]


@register_kernel
def is_unused(component: int, physics: Physics) -> bool:
    """Return whether `component` stays zero under `physics`, and so need not be copied."""
    if physics.is_uniaxial & ((component == V) | (component == S_SHEAR)):
        return True
    if component < S_NORMAL or component >= PARTIALS:
        return False
    if component < TENSION:
        return not physics.has_strength
    return not (physics.has_tension if component < PORE_VOLUME else physics.has_crush)


@register_kernel
def load_row(
    line: SweepWorkspace,
    end: int,
    state: np.ndarray,
    row: int,
    walls: tuple[bool, bool],
    physics: Physics,
) -> None:
    """Copy in a row of `state` (component, row, cell). Walls slip; void lies past an open side."""
    for component in range(len(state)):
        # A 1D line grows over cells in which padded loops have left garbage in these two.
        if is_unused(component, physics) & (component != V) & (component != S_SHEAR):
            continue
        for i in make_range(0, end - FIRST_CELL):
            line.state[component, FIRST_CELL + i] = state[component, row, i]
        wall_factor = -1.0 if (component == U) | (component == S_SHEAR) else 1.0
        open_factor = 1.0 if component <= V else 0.0 if component < PARTIALS else 1e-6
        fill_ghost_cells(line.state[component], end, walls, wall_factor, open_factor)


@register_kernel
def store_row(
    line: SweepWorkspace, end: int, state: np.ndarray, row: int, physics: Physics
) -> None:
    """Copy the line back to its row of `state`."""
    for component in range(len(state)):
        if is_unused(component, physics):
            continue
        for i in make_range(0, end - FIRST_CELL):
            state[component, row, i] = line.state[component, FIRST_CELL + i]
