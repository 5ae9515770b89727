"""The kernels that address memory directly, against NumPy."""

import numpy as np
import pytest

from mstm_tf.hydro.kernels.transposition import transpose_state
from mstm_tf.hydro.kernels.workspace import FIRST_CELL, PARTIALS, S_NORMAL, S_TRANSVERSE, U, V
from mstm_tf.hydro.physics import Physics
from tests.hydro.problems import create_experiment, get_center_design


@pytest.mark.parametrize("grid_shape", [(2, 30), (30, 7), (8, 8), (9, 23), (60, 16)])
def test_transpose_state_swaps_axes_and_components(grid_shape):
    state = np.random.default_rng(0).random((PARTIALS + 2, *grid_shape), np.float32)
    actual = np.zeros_like(state.swapaxes(1, 2), order="C")
    transpose_state(state, actual, Physics(has_strength=True, has_tension=True, has_crush=True))
    components = np.arange(len(state))
    components[[U, V, S_NORMAL, S_TRANSVERSE]] = V, U, S_TRANSVERSE, S_NORMAL
    np.testing.assert_array_equal(actual, state[components].swapaxes(1, 2))


@pytest.mark.parametrize("name", ["porous", "flyer", "absorber"])
@pytest.mark.parametrize("cell_count", [33, 37, 40])
def test_sweep_rows_ignores_cells_past_ghost_cells(name, cell_count):
    experiment = create_experiment(name, cell_count)
    design = get_center_design(experiment)
    expected, actual = (experiment.create_solver(design) for _ in range(2))
    for member in set(actual._workspace.dtype.names) - {"is_present"}:
        actual._workspace[member][..., cell_count + 2 * FIRST_CELL + 1 :] = np.nan
    for solver in (expected, actual):
        solver.advance_to(experiment.build_geometry(design).duration / 2)
    np.testing.assert_equal(actual.compute_fields(), expected.compute_fields())
