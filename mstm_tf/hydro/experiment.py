"""From a problem and a design to a stored trajectory."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from mstm_tf.core.description import ROLES, SIDES, Description, SolverConfig
from mstm_tf.core.errors import InputError, InvalidDesignError
from mstm_tf.core.files import parse_toml
from mstm_tf.core.formatting import format_design
from mstm_tf.core.trajectory import Trajectory, TrajectoryMetadata
from mstm_tf.hydro.blas_threads import limit_blas_threads
from mstm_tf.hydro.designs import list_corner_designs
from mstm_tf.hydro.frames import FrameBuilder
from mstm_tf.hydro.geometry import TargetGeometry
from mstm_tf.hydro.limits import MAX_CELLS, MIN_CELLS
from mstm_tf.hydro.materials import ROOM_TEMPERATURE
from mstm_tf.hydro.physics import Physics
from mstm_tf.hydro.problem import UNITS
from mstm_tf.hydro.rasterization import rasterize_fields, rasterize_void_state
from mstm_tf.hydro.schema import Problem

if TYPE_CHECKING:
    from mstm_tf.hydro.recorder import GaugeRecorder
    from mstm_tf.hydro.solver import Solver


class Experiment:
    """A problem, with the grid and the physics to solve it with.

    Attributes:
        recipe: The problem's text and the solver's settings.
        problem: The parsed problem.
        description: The description that every run of the problem carries.
        solver_shape: The solver's cell counts along x and y.

    Raises:
        InputError: The problem is invalid, or the cell count is outside the solver's limits.
    """

    def __init__(self, recipe: SolverConfig) -> None:
        problem = parse_toml(recipe.problem, Problem, "problem")
        self.recipe = recipe
        self.problem = problem
        self.description = Description(
            geometry=problem.geometry,
            impact_axis="x",
            boundaries={side: problem.sides.get(side, "wall") for side in SIDES},
            units={name: bounds.units for name, bounds in problem.ranges.items()} | UNITS,
            material_bounds=problem.material_bounds,
            gauges=problem.gauges,
            regions=problem.regions,
            recipe=recipe,
        )
        self.solver_shape = _compute_solver_shape(problem, recipe.cells)
        self._frame_builder = FrameBuilder(problem, self.solver_shape, self.description)

    def create_coarse(self) -> Experiment | None:
        """Return the same problem on the stored grid; None unless that is coarser than this one."""
        cell_count = self.problem.stored_shape[0]
        if not self.recipe.cells > cell_count >= MIN_CELLS:
            return None
        return Experiment(msgspec.structs.replace(self.recipe, cells=cell_count))

    def build_geometry(self, design: Mapping[str, float]) -> TargetGeometry:
        """Evaluate the problem's formulas for `design`.

        Raises:
            InputError: `design` has an unknown parameter, or omits one.
            InvalidDesignError: A value is outside the solver's limits, or a gauge or region is
                outside the domain.
        """
        geometry = self._evaluate_geometry(design)
        with self._label_errors(design):
            geometry.validate_zones()
        return geometry

    def _evaluate_geometry(self, design: Mapping[str, float]) -> TargetGeometry:
        """Build the geometry without validating the zones, which a stored model does not need."""
        self.problem.validate_parameter_names(design)
        if missing_names := [name for name in self.problem.ranges if name not in design]:
            raise InputError(f"{self.problem.name} needs a value for {', '.join(missing_names)}")
        with self._label_errors(design):
            return _create_geometry(self, tuple((key, float(design[key])) for key in design))

    @contextmanager
    def _label_errors(self, design: Mapping[str, float]) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InvalidDesignError(
                f"{self.problem.name} at {format_design(design)}: {error}"
            ) from error

    def list_corners(
        self, fixed: Mapping[str, float] | None = None, free: Collection[str] | None = None
    ) -> list[dict[str, float]]:
        """List designs at the corners of the ranges: see `list_corner_designs`."""
        return list_corner_designs(self.problem, fixed, free)

    def outline(self, design: Mapping[str, float], name: str | None = None) -> TrajectoryMetadata:
        """Return the metadata of the run of `design`, such as its times and stored grid."""
        geometry = self._evaluate_geometry(design)
        nx, ny = self.problem.stored_shape
        return TrajectoryMetadata(
            name=name or self.problem.name,
            fields=ROLES,
            times=np.linspace(0, geometry.duration, self.problem.frames),
            spacing=(geometry.length / nx, geometry.height / ny),
            design={key: design[key] for key in self.problem.ranges},
            description=self.description,
        )

    @limit_blas_threads()
    def initial(self, design: Mapping[str, float]) -> np.ndarray:
        """Compute the first frame of `design`, shape (x, y, field), without loading the solver."""
        geometry = self._evaluate_geometry(design)
        fields = rasterize_fields(geometry, self.solver_shape)
        partials, velocity = (field.astype(np.float32) for field in fields)
        density = partials.sum(0)
        return self._frame_builder.build_frame(
            {
                "density": density,
                "pressure": np.zeros_like(density),
                "energy": density * (velocity**2).sum(0) / 2,
                "temperature": np.full_like(density, ROOM_TEMPERATURE),
                "velocity_x": velocity[0],
                "velocity_y": velocity[1],
                "partials": partials,
            },
            geometry.materials,
        )

    def compute_layer_masses(self, design: Mapping[str, float]) -> dict[str, float]:
        """Compute the areal mass of each layer with its inserts, in g/cm², by label: `2: Al`."""
        masses = self._evaluate_geometry(design).compute_layer_masses()
        return {
            f"{number}: {layer.material}": mass
            for number, (layer, mass) in enumerate(zip(self.problem.layers, masses), 1)
        }

    def create_recorder(self, design: Mapping[str, float]) -> GaugeRecorder:
        """Create the recorder of the gauges and regions of `design`."""
        from mstm_tf.hydro.recorder import GaugeRecorder

        geometry = self.build_geometry(design)
        run = self.outline(design).with_frames(np.empty((0, *self.problem.stored_shape, 0)))
        return GaugeRecorder(run, self.solver_shape, geometry.locate_tracers())

    def create_solver(
        self, design: Mapping[str, float], recorder: GaugeRecorder | None = None
    ) -> Solver:
        """Create the solver for `design`, at time 0. It gives `recorder` a sample at each step."""
        # Imported here, because Numba takes longer to load than a rollout does to run.
        from mstm_tf.hydro.solver import Solver

        geometry = self.build_geometry(design)
        materials = list(geometry.materials.values())
        physics = Physics(
            has_strength=self.recipe.strength,
            has_tension=any(material.spall_strength for material in materials),
            has_crush=any(box.crush for box in geometry.boxes),
        )
        has_void_state = physics.has_tension or physics.has_crush
        nx, ny = self.solver_shape
        return Solver(
            materials,
            *rasterize_fields(geometry, self.solver_shape),
            (geometry.length / nx, geometry.height / ny),
            physics,
            sides=self.description.boundaries,
            is_axisymmetric=self.problem.geometry == "axisymmetric",
            void_state=rasterize_void_state(geometry, (nx, ny)) if has_void_state else None,
            recorder=recorder,
        )

    def run_simulation(
        self,
        design: Mapping[str, float],
        name: str | None = None,
        frames: int | None = None,
        report_progress: Callable[[float], None] | None = None,
    ) -> Trajectory:
        """Simulate `design`.

        Args:
            design: A value for each of the problem's parameters.
            name: The run's name; by default, the problem's.
            frames: Stop after this many frames; by default, run to the end.
            report_progress: Called after each frame, with the fraction of the duration so far.

        Returns:
            The run, with `gauge_histories` at every time step. docs/solver.md lists their columns.

        Raises:
            InvalidDesignError: The design cannot be built.
            SimulationError: The solution became unphysical, or a gauge left the domain.
        """
        geometry = self.build_geometry(design)
        metadata = self.outline(design, name)
        times = metadata.times[:frames]
        frames_shape = (len(times), *self.problem.stored_shape, len(ROLES))
        run = metadata.with_frames(np.empty(frames_shape, np.float32), times=times)
        with limit_blas_threads():
            recorder = self.create_recorder(design)
            solver = self.create_solver(design, recorder)
            for frame, time in zip(run.frames, times.tolist()):
                current = solver
                if not self.problem.has_aligned_steps:
                    solver.advance_to(geometry.duration, stop_time=time)
                    current = solver.create_branch()
                current.advance_to(time)
                recorder.validate_tracers(time)
                fields = current.compute_fields()
                frame[...] = self._frame_builder.build_frame(fields, geometry.materials)
                if current is not solver or time == times[-1]:
                    current.record_sample()
                if report_progress:
                    report_progress(time / geometry.duration)
        return replace(run, gauge_histories=recorder.build_histories())


@lru_cache(16)
def _create_geometry(
    experiment: Experiment, design: tuple[tuple[str, float], ...]
) -> TargetGeometry:
    """Evaluate the formulas once for the metadata, the recorder and the solver of a run."""
    return TargetGeometry(experiment.problem, dict(design))


def _compute_solver_shape(problem: Problem, cells: int) -> tuple[int, int]:
    """Return `cells` along x, and the count along y that keeps the stored grid's aspect ratio."""
    if not MIN_CELLS <= cells <= MAX_CELLS:
        raise InputError(f"--cells must be {MIN_CELLS} to {MAX_CELLS}, got {cells}")
    stored_x, stored_y = problem.stored_shape
    ny = 1 if problem.is_1d else max(round(cells * stored_y / stored_x), 2)
    if ny > MAX_CELLS:
        raise InputError(
            f"--cells {cells} gives {ny} cells along y for stored_cells [{stored_x}, {stored_y}], "
            f"above the limit of {MAX_CELLS}"
        )
    return cells, ny
