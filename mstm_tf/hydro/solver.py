"""The state of the grid, and its time stepping."""

import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np

from mstm_tf.core.description import Boundary, Side
from mstm_tf.core.errors import SimulationError
from mstm_tf.hydro.kernels.arithmetic import f32
from mstm_tf.hydro.kernels.gauges import PRESSURE, SNAPSHOT_COMPONENT_COUNT, TEMPERATURE
from mstm_tf.hydro.kernels.sweep import sweep_rows
from mstm_tf.hydro.kernels.transposition import transpose_state
from mstm_tf.hydro.kernels.workspace import DAMAGE, ENERGY, PARTIALS, WORKSPACE_DTYPE, U, V
from mstm_tf.hydro.materials import (
    Material,
    build_constants_table,
)
from mstm_tf.hydro.physics import Physics
from mstm_tf.hydro.rasterization import VoidState
from mstm_tf.hydro.recorder import GaugeRecorder

CFL = 0.9
MASS_TOLERANCE = 1e-5
ENERGY_TOLERANCE = 1e-3
_MAX_SIGNAL_SPEED = 1e3
_MAX_STEP_GROWTH = 1.3
_RESTING_MARGIN = 16
_NO_SNAPSHOT = (np.zeros((0, 0, 0), f32), (0, 0))


class Solver:
    """Multi-material flow on a fixed grid, by alternating Lagrange-and-remap sweeps.

    A grid with one cell along y is one-dimensional, and is swept only along x.

    Args:
        materials: The materials present.
        densities: Partial densities, shape (material, x, y). Each cell's sum must be positive.
        velocity: Shape (2, x, y).
        spacing: The cell size along x and y.
        physics: The models to apply.
        energy: Internal energy per mass, shape (x, y); zero is room temperature.
        sides: The boundary conditions. The default is a wall.
        is_axisymmetric: Whether y is the radius about the x axis.
        void_state: The initial damage and pores; by default, none.
        recorder: Is given a sample at the start of each time step.

    Attributes:
        time: The simulated time, in µs.
        step_count: The number of time steps taken.
    """

    def __init__(
        self,
        materials: Sequence[Material],
        densities: np.ndarray,
        velocity: np.ndarray,
        spacing: tuple[float, float],
        physics: Physics,
        *,
        energy: np.ndarray | float = 0.0,
        sides: Mapping[Side, Boundary] | None = None,
        is_axisymmetric: bool = False,
        void_state: VoidState | None = None,
        recorder: GaugeRecorder | None = None,
    ) -> None:
        material_count, nx, ny = densities.shape
        self.time = 0.0
        self.step_count = 0
        self._spacing = spacing
        self._physics = physics._replace(is_uniaxial=ny == 1)
        self._recorder = recorder
        self._constants = build_constants_table(materials, physics)
        # Pores can close within a step, after which waves run at least at the solid's speed.
        solid_speed = max(material.sound_speed for material in materials) / 10
        self._min_signal_speed = _MAX_STEP_GROWTH * solid_speed if physics.has_crush else 0.0
        self._curvature = (f32(0), f32(is_axisymmetric))
        open_sides = {side for side, boundary in (sides or {}).items() if boundary == "open"}
        self._walls = [
            (f"{axis}_low" not in open_sides, f"{axis}_high" not in open_sides) for axis in "xy"
        ]
        self._workspace = np.zeros(1, WORKSPACE_DTYPE)
        self._workspace["mixed"][0, : self._constants.shape[1]] = self._constants[0, :, None]
        self._row_volumes = np.arange(ny) + 0.5 if is_axisymmetric else np.ones(ny)
        self._boundary_fluxes = (np.zeros((ny, 2)), np.zeros((nx, 2)))

        # Each sweep runs along contiguous memory, so the state has one layout for each axis.
        self._layouts = [
            np.zeros((PARTIALS + material_count, *shape), f32) for shape in ((ny, nx), (nx, ny))
        ]
        self._axis = 0
        self._state[[U, V]] = velocity
        self._state[ENERGY] = energy
        self._state[PARTIALS:] = densities
        if void_state:
            self._state[DAMAGE:PARTIALS] = void_state
        self._active_shape = (nx, ny)
        self._initial_totals = self._compute_totals()
        # The first waves have not formed yet, and will be faster than any seen so far: much
        # faster, where a solid is about to close a void.
        self._max_dt = (0.7 if physics.is_gas else 0.2) * self._take_step(None, 0.0)
        if ny > 1:
            self._swap_layout()
        else:
            is_disturbed = (self._state[U] != 0) | (self.compute_fields()["pressure"] != 0)
            self._disturbed_count = int(np.flatnonzero(is_disturbed).max(initial=0)) + 1

    @property
    def _state(self) -> np.ndarray:
        """A view of shape (component, x, y). Between pairs of steps, the x layout is current."""
        return self._layouts[0].transpose(0, 2, 1)

    def _swap_layout(self) -> None:
        transpose_state(self._layouts[self._axis], self._layouts[1 - self._axis], self._physics)
        self._axis = 1 - self._axis

    def _take_step(self, sample_time: float | None, dt: float) -> float:
        """Sweep both axes, starting with the one swept last; return the next stable time step."""
        # The temperature and the strength change slowly, and are a fifth of a sweep's cost. Only
        # strength on a 2D grid needs them at every step, because the workspace holds one row.
        can_lag = self._physics.is_uniaxial or not self._physics.has_strength
        stable_dt = self._sweep_axis(sample_time, dt, can_lag and self.step_count % 2 == 1)
        if self._physics.is_uniaxial:
            return stable_dt
        self._swap_layout()
        return min(stable_dt, self._sweep_axis(None, dt))

    def _sweep_axis(self, sample_time: float | None, dt: float, is_lagged: bool = False) -> float:
        """Sweep the current axis. Given `sample_time`, record the state before the sweep."""
        recorder = None if sample_time is None else self._recorder
        snapshot, window = recorder.get_snapshot(self._axis) if recorder else _NO_SNAPSHOT
        cell_count = self._active_shape[self._axis]
        max_speed = self._run_sweep(self._axis, cell_count, dt, snapshot, window, is_lagged)
        if not max_speed < _MAX_SIGNAL_SPEED:
            raise SimulationError(f"the flow became unphysical at {self.time:.4g} µs")
        if recorder and sample_time is not None:
            recorder.record_sample(self._axis, sample_time, dt, is_lagged)
        return CFL * self._spacing[self._axis] / max(max_speed, self._min_signal_speed)

    def _run_sweep(
        self,
        axis: int,
        cell_count: int,
        dt: float,
        snapshot: np.ndarray,
        window: tuple[int, int],
        is_lagged: bool = False,
        is_read_only: bool = False,
    ) -> float:
        """Call `sweep_rows`, which documents the arguments; return the highest signal speed."""
        return sweep_rows(
            self._layouts[axis],
            cell_count,
            self._workspace,
            self._constants,
            f32(dt / self._spacing[axis]),
            self._curvature[axis],
            self._walls[axis],
            self._physics,
            self._boundary_fluxes[axis],
            axis,
            snapshot,
            window,
            is_lagged,
            is_read_only,
        )

    def _extend_active_cells(self) -> None:
        """Limit the sweeps of a 1D grid to the cells that a wave can reach in a pair of steps.

        The cells beyond are at rest and unstressed, so any boundary condition leaves them so.
        """
        velocities = self._layouts[0][U, 0]
        start = self._disturbed_count
        if np.count_nonzero(velocities[start : start + _RESTING_MARGIN]):
            self._disturbed_count += _RESTING_MARGIN
        # The first steps cover every cell, which fills the recorder's snapshot.
        if self.step_count:
            active_count = self._disturbed_count + 2 * _RESTING_MARGIN
            self._active_shape = (min(active_count, len(velocities)), 1)

    def record_sample(self) -> None:
        """Record the current state. A time step records only the state that it starts from."""
        self._sweep_axis(self.time, 0.0)

    def create_branch(self) -> Solver:
        """Return a copy that can be advanced without changing this solver's time steps."""
        branch = copy.copy(self)
        branch._layouts = [self._layouts[0].copy(), self._layouts[1]]
        branch._boundary_fluxes = copy.deepcopy(self._boundary_fluxes)
        branch._recorder = self._recorder and self._recorder.create_branch()
        return branch

    def advance_to(self, end_time: float, stop_time: float = math.inf) -> None:
        """Advance the solution to `end_time`, in µs, but stop before a step passes `stop_time`.

        Raises:
            SimulationError: The flow became unphysical, or mass or energy is not conserved.
        """
        while self.time < end_time:
            # Equal steps in pairs keep the splitting symmetric, and end on the x layout.
            pair_count = math.ceil((end_time - self.time) / (2 * self._max_dt))
            dt = (end_time - self.time) / (2 * pair_count)
            next_time = end_time if pair_count == 1 else self.time + 2 * dt
            if next_time > stop_time:
                return
            if self._physics.is_uniaxial:
                self._extend_active_cells()
            stable_dt = math.inf
            for sample_time in (self.time, self.time + dt):
                stable_dt = min(stable_dt, self._take_step(sample_time, dt))
                self.step_count += 1
            self._max_dt = min(stable_dt, _MAX_STEP_GROWTH * self._max_dt)
            self.time = next_time
        mass_error, energy_error = self.compute_conservation_errors()
        if not (abs(mass_error) < MASS_TOLERANCE and abs(energy_error) < ENERGY_TOLERANCE):
            raise SimulationError(
                f"at {end_time:.4g} µs, the relative error is {mass_error:.1e} in mass "
                f"and {energy_error:.1e} in energy"
            )

    def _compute_totals(self) -> np.ndarray:
        fields = self._compute_conserved_fields()
        return np.array([field.sum(0, np.float64) @ self._row_volumes for field in fields])

    def _compute_conserved_fields(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the density and the total energy per volume."""
        state = self._state
        density = state[PARTIALS:].sum(0)
        return density, density * (state[ENERGY] + (state[U] ** 2 + state[V] ** 2) / 2)

    @property
    def _total_scales(self) -> np.ndarray:
        return np.maximum(self._initial_totals, 1e-30)

    def compute_inflow(self) -> np.ndarray:
        """Return the inflow of mass and of energy through open sides, over the initial totals."""
        along_x, along_y = self._boundary_fluxes
        return (self._row_volumes @ along_x + along_y.sum(0)) / self._total_scales

    def compute_conservation_errors(self) -> np.ndarray:
        """Return the relative change of total mass and of total energy, less their inflow."""
        change = (self._compute_totals() - self._initial_totals) / self._total_scales
        return change - self.compute_inflow()

    def compute_fields(self) -> dict[str, np.ndarray]:
        """Compute the current fields.

        Returns:
            Arrays of shape (x, y), with `energy` per volume; and `partials`, the partial densities,
            of shape (material, x, y).
        """
        state = self._state
        density, energy = self._compute_conserved_fields()
        nx, ny = density.shape
        snapshot = np.empty((SNAPSHOT_COMPONENT_COUNT, ny, nx), f32)
        self._run_sweep(0, nx, 0.0, snapshot, (0, nx), is_read_only=True)
        return {
            "density": density,
            "pressure": snapshot[PRESSURE].T,
            "energy": energy,
            "temperature": snapshot[TEMPERATURE].T,
            "velocity_x": state[U].copy(),
            "velocity_y": state[V].copy(),
            "partials": state[PARTIALS:].copy(),
        }
