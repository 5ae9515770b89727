"""Recording the gauges and the highest temperatures at every time step."""

import copy
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from mstm_tf.core.description import Zone
from mstm_tf.core.errors import SimulationError
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.resample import compute_overlaps
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.hydro.kernels.gauges import (
    FIXED_READINGS,
    SNAPSHOT_COMPONENT_COUNT,
    TEMPERATURE_SCRATCH_DTYPE,
    TRACER_READINGS,
    advance_tracers,
    read_fixed_gauges,
    read_max_temperatures,
)


class _Layout(NamedTuple):
    """The kernels' arguments for the sweeps along one axis."""

    snapshot: np.ndarray
    window: tuple[int, int]
    bands: tuple[np.ndarray, ...]
    region_boxes: np.ndarray
    gauge_boxes: np.ndarray
    volumes: np.ndarray


class GaugeRecorder:
    """Samples a run's gauges and regions. `Solver` calls it once in each time step.

    Fixed gauges and temperatures are read from the stored cells, so that at a frame's time they
    equal the values in that frame.

    Args:
        run: Supplies the stored grid, the gauges and the regions. Its frames are not read.
        solver_shape: The solver's cell counts along x and y.
        tracers: The initial (x, y) of each gauge that follows the material.
    """

    def __init__(
        self,
        run: Trajectory,
        solver_shape: tuple[int, int],
        tracers: Mapping[str, tuple[float, float]],
    ) -> None:
        description = run.description
        stored_shape = run.frames.shape[1:3]
        gauges = {name: zone for name, zone in description.gauges.items() if name not in tracers}
        regions = {"": Zone()} | {f"{name}_": zone for name, zone in description.regions.items()}
        self._column_names = [
            *(f"{name}_{reading}" for name in gauges for reading in FIXED_READINGS),
            *(f"{name}_{reading}" for name in tracers for reading in TRACER_READINGS),
            *(f"{prefix}max_temperature" for prefix in regions),
        ]
        self._tracer_columns = slice(len(gauges) * len(FIXED_READINGS), -len(regions))
        self._tracer_names = list(tracers)
        self._positions = np.array(list(tracers.values()), float).reshape(-1, 2)
        self._extent = np.multiply(run.spacing, stored_shape)
        self._spacing = tuple((self._extent / solver_shape).tolist())
        self._samples: dict[float, np.ndarray] = {}
        self._last_temperatures = np.zeros(len(regions))
        self._scratch = np.zeros(1, TEMPERATURE_SCRATCH_DTYPE)
        self._is_branch = False

        bands = [_compute_bands(run, solver_shape, axis) for axis in (0, 1)]
        region_boxes = _find_boxes(regions.values(), run)
        gauge_boxes = _find_boxes(gauges.values(), run)
        volumes = np.asarray(description.compute_volume_fractions(stored_shape))
        buffer = np.zeros(SNAPSHOT_COMPONENT_COUNT * np.prod(solver_shape), np.float32)
        self._layouts = []
        for axis, order in enumerate(([1, 0], [0, 1])):
            starts, weights = bands[axis]
            window = (0, solver_shape[axis] if tracers else 0)
            if gauges and not tracers:
                first = starts[gauge_boxes[:, axis, 0].min()]
                last = starts[gauge_boxes[:, axis, 1].max() - 1]
                window = (int(first), int(last) + weights.shape[1])
            self._layouts.append(
                _Layout(
                    buffer.reshape(-1, solver_shape[1 - axis], solver_shape[axis]),
                    window,
                    (*bands[1 - axis], *bands[axis]),
                    region_boxes[:, order].reshape(-1, 4).copy(),
                    gauge_boxes[:, order].reshape(-1, 4).copy(),
                    volumes.transpose(order).copy(),
                )
            )

    def get_snapshot(self, axis: int) -> tuple[np.ndarray, tuple[int, int]]:
        """Return the array that a sweep along `axis` fills, and the cells that the gauges read."""
        return self._layouts[axis][:2]

    def record_sample(self, axis: int, time: float, dt: float, is_lagged: bool) -> None:
        """Read the snapshot that a sweep along `axis` took at `time`, and move tracers by `dt`.

        If `is_lagged`, the snapshot has no temperatures, and the last ones are repeated.
        """
        snapshot, _, bands, region_boxes, gauge_boxes, volumes = self._layouts[axis]
        sample = np.zeros(len(self._column_names))
        if not self._is_branch or dt == 0:
            self._samples[time] = sample
        temperatures = sample[-len(region_boxes) :]
        if is_lagged:
            temperatures[:] = self._last_temperatures
        else:
            read_max_temperatures(snapshot, *bands, region_boxes, self._scratch, temperatures)
        self._last_temperatures = temperatures
        if len(gauge_boxes):
            read_fixed_gauges(snapshot, *bands, gauge_boxes, volumes, sample)
        if self._tracer_names:
            readings = sample[self._tracer_columns]
            advance_tracers(snapshot, axis, self._spacing, dt, self._positions, readings)

    def create_branch(self) -> GaugeRecorder:
        """Return a copy with its own tracers. Only its samples with `dt` 0 join the history."""
        branch = copy.copy(self)
        branch._positions = self._positions.copy()
        branch._is_branch = True
        return branch

    def validate_tracers(self, time: float) -> None:
        """Raise `SimulationError` if a gauge has followed its material out through an open side."""
        overshoots = np.maximum(-self._positions, self._positions - self._extent) / self._spacing
        for name, overshoot in zip(self._tracer_names, overshoots):
            if overshoot.max() > 1:
                raise SimulationError(
                    f"gauge {name} left the domain before {time:.4g} µs; "
                    'add a "void" layer for the material to move into'
                )

    def build_histories(self) -> GaugeHistories:
        """Return the samples that have been recorded."""
        times = sorted(self._samples)
        columns = np.array([self._samples[time] for time in times]).T.copy()
        return GaugeHistories(np.array(times), dict(zip(self._column_names, columns)))


def _compute_bands(
    run: Trajectory, solver_shape: tuple[int, int], axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the weights that average the solver's cells onto the stored cells along `axis`.

    Returns:
        The first solver cell of each stored cell, shape (stored cell,), and the weights of that
        cell and the following ones, shape (stored cell, band).
    """
    cell_count = solver_shape[axis]
    power = 2 if axis and run.description.geometry == "axisymmetric" else 1
    solver_edges, stored_edges = (
        np.linspace(0, 1, count + 1) ** power for count in (cell_count, run.frames.shape[1 + axis])
    )
    overlaps = compute_overlaps(stored_edges, solver_edges[:-1, None], solver_edges[1:, None])
    weights = overlaps.T.astype(np.float32)
    # Rounding gives a weight to cells that only touch the stored cell.
    is_used = weights > 1e-9
    band_count = is_used.sum(1).max()
    starts = np.minimum(is_used.argmax(1), cell_count - band_count)
    indices = starts[:, None] + np.arange(band_count)
    return starts.astype(np.uint32), np.take_along_axis(weights, indices, 1).copy()


def _find_boxes(zones: Iterable[Zone], run: Trajectory) -> np.ndarray:
    """Return the start and stop of each zone's stored cells, shape (zone, axis, 2)."""
    boxes = [
        [
            (indices.min(), indices.max() + 1)
            for indices in zone.compute_mask(run.cell_centers).nonzero()
        ]
        for zone in zones
    ]
    return np.array(boxes, np.int64).reshape(-1, 2, 2)
