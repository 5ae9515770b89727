"""A box around the best design that grows while runs improve on it, and candidates inside it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist

from mstm_tf.search.acquisition import Criterion, GaussianProcessModel
from mstm_tf.search.samples import Samples

INITIAL_RADIUS = 0.3
_MAX_RADIUS = 0.5
_MIN_RADIUS = 0.01
_GROWTH_FACTOR = 1.4
_BASIN_DISTANCE = 0.3
"""The best runs of two basins differ by this fraction of the ranges, as a root mean square."""
_CANDIDATE_COUNT = 512
_PERTURBED_COUNT = 10
"""A random candidate differs from its origin in about this many parameters."""
_OPTIMISM_FACTORS = (0.0, 1.5)
"""Gradient descent minimizes the mean cost less each of these multiples of its deviation."""
_DIFFERENCE_STEP = 1e-3
_MAX_ITERATIONS = 20


def compute_radius(
    costs: np.ndarray, violations: np.ndarray, batches: np.ndarray, dimension: int
) -> float:
    """Replay the runs, and return the trust region's radius as a fraction of each range.

    It grows after a batch with a run that no earlier one matches, and otherwise halves for every
    2 × `dimension` runs. Once it has collapsed, it starts again.

    Args:
        costs: Shape (run, objective).
        violations: Shape (run,); 0 if feasible, and infinite if the run failed.
        batches: The batch number of each run, shape (run,).
    """
    radius = INITIAL_RADIUS
    for batch in np.unique(batches)[1:]:
        is_new = batches == batch
        is_old = batches < batch
        is_no_better = (costs[is_new, None] >= costs[is_old]).all(2) | (
            violations[is_new, None] > 0
        )
        is_matched = (violations[is_new, None] >= violations[is_old]) & is_no_better
        if is_matched.any(1).all():
            radius *= 0.5 ** (is_new.sum() / (2 * max(dimension, 4)))
        else:
            radius = min(_GROWTH_FACTOR * radius, _MAX_RADIUS)
        if radius < _MIN_RADIUS:
            radius = INITIAL_RADIUS
    return radius


def partition_samples(samples: Samples, criterion: Criterion, count: int) -> list[Samples]:
    """Split `samples` into up to `count` basins, around the best runs that are far apart."""
    order = _rank_samples(samples, criterion)
    remaining = samples.points[order[samples.is_eligible[order]]]
    min_distance = _BASIN_DISTANCE * np.sqrt(remaining.shape[1])
    centers: list[np.ndarray] = []
    while len(remaining) and len(centers) < count:
        centers.append(remaining[0])
        remaining = remaining[np.linalg.norm(remaining - remaining[0], axis=1) > min_distance]
    labels = cdist(samples.points, centers).argmin(1)
    return [samples.select_rows(labels == label) for label in range(len(centers))]


def _compute_violations(samples: Samples, criterion: Criterion) -> np.ndarray:
    return np.where(samples.is_eligible, criterion.compute_violations(samples.values), np.inf)


def _rank_samples(samples: Samples, criterion: Criterion) -> np.ndarray:
    costs = criterion.compute_scalar_costs(samples.values)
    return np.lexsort([costs, _compute_violations(samples, criterion)])


@dataclass(frozen=True)
class TrustRegion:
    """The points of the unit cube that are within `radius` of `center` in every coordinate."""

    center: np.ndarray
    radius: float

    @classmethod
    def from_samples(cls, samples: Samples, criterion: Criterion) -> TrustRegion:
        """Return the region around the best of `samples`, with the radius that they lead to."""
        center = samples.points[_rank_samples(samples, criterion)[0]]
        costs = criterion.compute_costs(samples.values)
        violations = _compute_violations(samples, criterion)
        return cls(center, compute_radius(costs, violations, samples.batches, len(center)))

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high corner."""
        return (self.center - self.radius).clip(0, 1), (self.center + self.radius).clip(0, 1)

    def sample_candidates(self, origins: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Return `origins` (origin, parameter), and points at various distances from them."""
        shape = (_CANDIDATE_COUNT, len(self.center))
        is_perturbed = generator.random(shape) < _PERTURBED_COUNT / len(self.center)
        scales = self.radius * generator.choice([0.1, 0.3, 1.0], (_CANDIDATE_COUNT, 1))
        steps = scales * is_perturbed * generator.uniform(-1, 1, shape)
        points = generator.choice(origins, _CANDIDATE_COUNT) + steps
        return np.vstack([origins, points]).clip(*self.bounds)

    def find_optima(self, surrogate: GaussianProcessModel, criterion: Criterion) -> np.ndarray:
        """Return the surrogate's constrained optima (optimum, parameter), found by SLSQP."""
        return np.array(
            [self._descend_gradient(surrogate, criterion, f) for f in _OPTIMISM_FACTORS]
        )

    def _descend_gradient(
        self, surrogate: GaussianProcessModel, criterion: Criterion, optimism: float
    ) -> np.ndarray:
        step = _DIFFERENCE_STEP * self.radius
        stencil = step * np.eye(len(self.center) + 1, len(self.center), -1)

        @lru_cache(1)
        def evaluate_point(*point: float) -> tuple[np.ndarray, np.ndarray]:
            """Return the cost and the constraints' slacks, with their Jacobian."""
            responses = surrogate.predict_responses(point + stencil)
            cost = criterion.scalarize_costs(responses)
            excess = criterion.compute_excesses(responses)
            # One deviation of margin makes the optimum likely to be feasible.
            slacks = -excess.mean - excess.deviation
            values = np.column_stack([cost.mean - optimism * cost.deviation, slacks])
            return values[0], (values[1:] - values[0]).T / step

        constraint = {
            "type": "ineq",
            "fun": lambda point: evaluate_point(*point)[0][1:],
            "jac": lambda point: evaluate_point(*point)[1][1:].copy(),
        }
        result = minimize(
            lambda point: evaluate_point(*point)[0][0],
            self.center,
            method="SLSQP",
            jac=lambda point: evaluate_point(*point)[1][0].copy(),
            bounds=Bounds(*self.bounds),
            constraints=[constraint] if criterion.problem.constraints else [],
            options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-5},
        )
        return result.x
