"""The finished runs of a campaign as arrays on the unit cube."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from mstm_tf.search.objectives import OptimizationProblem
from mstm_tf.search.records import RunRecord
from mstm_tf.search.space import DesignSpace

RESOLUTION = 2e-3
"""Points that are closer than this in every coordinate may round to the same design."""


class Samples(NamedTuple):
    """Finished runs.

    Attributes:
        points: Shape (run, parameter).
        values: Shape (run, name), in the order of `OptimizationProblem.names`. A row is NaN if the
            run failed, or has an undefined or censored value.
        batches: The batch numbers, shape (run,).
    """

    points: np.ndarray
    values: np.ndarray
    batches: np.ndarray

    @classmethod
    def from_records(
        cls, runs: Sequence[RunRecord], space: DesignSpace, problem: OptimizationProblem
    ) -> Samples:
        """Collect those of `runs` that are not pending."""
        runs = [run for run in runs if not run.is_pending]
        values = np.full((len(runs), len(problem.names)), np.nan)
        for row, run in zip(values, runs):
            if has_valid_values(run, problem):
                row[:] = list(map(run.outcome.__getitem__, problem.names))
        return cls(encode_runs(runs, space), values, np.array([run.batch for run in runs]))

    @property
    def is_valid(self) -> np.ndarray:
        """Whether each run has values."""
        return ~np.isnan(self.values).any(1)

    @property
    def is_eligible(self) -> np.ndarray:
        """Whether each run is valid and inside the ranges."""
        return self.is_valid & (np.abs(self.points - 0.5) <= 0.5).all(1)

    def select_rows(self, rows: np.ndarray) -> Samples:
        """Return the runs that the indices or booleans `rows` select."""
        return Samples(*(array[rows] for array in self))

    def find_open_points(self, points: np.ndarray, taken_points: np.ndarray) -> np.ndarray:
        """Return whether each of `points` is not taken, and its nearest run is valid."""
        is_open = find_distant_points(points, taken_points)
        if self.is_valid.any():
            is_open &= self.is_valid[cdist(points, self.points).argmin(1)]
        return is_open


def find_distant_points(
    points: np.ndarray, other_points: np.ndarray, distance: float = RESOLUTION
) -> np.ndarray:
    """Return whether each of `points` differs by more than `distance` from all `other_points`."""
    return (cdist(points, other_points, "chebyshev") > distance).all(1)


def has_valid_values(run: RunRecord, problem: OptimizationProblem) -> bool:
    """Return whether `run` has a usable value of each quantity, feasible or not."""
    return not run.is_pending and problem.has_valid_values(run.outcome)


def encode_runs(runs: Sequence[RunRecord], space: DesignSpace) -> np.ndarray:
    """Return the points of `runs`, shape (run, parameter)."""
    return np.reshape([space.encode_design(run.design) for run in runs], (-1, len(space.ranges)))
