"""An emulator of one gauge history, as a function of the design and of the delay after arrival."""

from collections.abc import Sequence

import numpy as np
from scipy.integrate import cumulative_trapezoid

from mstm_tf.analysis.gauges import Reading
from mstm_tf.analysis.gaussian_process import GaussianProcess

_CELL_COUNT = 768
_ARRIVAL_LEVELS = (0.4, 0.6)
"""Fractions of the whole rise. They are above most elastic precursors."""


def find_arrival(times: np.ndarray, values: np.ndarray) -> float:
    """Return the mean of the times at which `values` first reach each level near half their rise.

    A single level would make the time jump between the steps of a history that rises in stages.
    """
    rise = np.maximum.accumulate(np.abs(values - values[0]))
    progress = np.interp(rise / (rise[-1] or 1), _ARRIVAL_LEVELS, (0, 1))
    return float(times[-1] - np.trapezoid(progress, times))


class HistoryEmulator:
    """A Gaussian process of histories that are aligned on their arrival, so that fronts stay sharp.

    Args:
        points: The runs' designs in the unit cube, shape (run, parameter).
        histories: The history of each run.

    Attributes:
        points: As given.
        run_errors: The L2 norm of each run's leave-one-out error, shape (run,).
        arrival_errors: The leave-one-out error of each run's arrival time, shape (run,).
    """

    def __init__(self, points: np.ndarray, histories: Sequence[Reading]) -> None:
        self.points = points
        arrivals = np.array([find_arrival(times, values) for times, values, _ in histories])
        self._spans = np.array([run.times[[0, -1]] for run in histories]) - arrivals[:, None]
        edges = np.linspace(self._spans.min(), self._spans.max(), _CELL_COUNT + 1)
        self._first_edge = edges[0]
        self._cell_width = edges[1] - edges[0]
        curves = np.array(
            [_average_cells(run, edges + arrival) for run, arrival in zip(histories, arrivals)]
        )
        self._curve_process = GaussianProcess(points, curves)
        self._curve_errors = curves - self._curve_process.predict_leave_one_out()
        self.run_errors = np.sqrt((self._curve_errors**2).sum(1) * self._cell_width)
        self._arrival_process = GaussianProcess(points, arrivals)
        self.arrival_errors = arrivals - self._arrival_process.predict_leave_one_out()

    def predict_arrivals(self, points: np.ndarray) -> np.ndarray:
        """Return the arrival time of each of `points` (row, parameter)."""
        return self._arrival_process.predict_values(points)

    def predict_means(self, points: np.ndarray, intervals: np.ndarray) -> np.ndarray:
        """Predict the history's mean over intervals of the delay after arrival.

        Args:
            points: Shape (row, parameter).
            intervals: The first and last delay of each, shape (row, 2, interval).

        Returns:
            Shape (row, interval).
        """
        return self._average_intervals(self._curve_process.predict_values(points), intervals)

    def compute_errors(self, run_indices: np.ndarray, intervals: np.ndarray) -> np.ndarray:
        """Return leave-one-out errors over `intervals` (2, interval); shape (run, interval)."""
        return self._average_intervals(self._curve_errors[run_indices], intervals[None])

    def compute_span(self, run_indices: np.ndarray) -> np.ndarray:
        """Return the median first and last delay that the runs `run_indices` cover."""
        return np.median(self._spans[run_indices], 0)

    def _average_intervals(self, curves: np.ndarray, intervals: np.ndarray) -> np.ndarray:
        positions = (intervals - self._first_edge) / self._cell_width
        # Over one cell's width, the mean interpolates linearly between the cells' centers.
        padding = np.maximum(1 - (positions[:, 1] - positions[:, 0]), 0) / 2
        positions = positions + padding[:, None] * [[-1], [1]]
        cells = np.clip(positions.astype(int), 0, _CELL_COUNT - 1)
        rows = np.arange(len(curves))[:, None, None]
        integrals = curves.cumsum(1)[rows, cells] + (positions - cells - 1) * curves[rows, cells]
        return (integrals[:, 1] - integrals[:, 0]) / (positions[:, 1] - positions[:, 0])


def _average_cells(history: Reading, edges: np.ndarray) -> np.ndarray:
    """Return the mean between each pair of `edges`. The end values hold outside the history."""
    times = np.union1d(history.times, edges)
    integral = cumulative_trapezoid(np.interp(times, *history[:2]), times, initial=0)
    return np.diff(np.interp(edges, times, integral)) / np.diff(edges)
