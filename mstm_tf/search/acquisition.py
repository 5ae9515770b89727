"""Choosing a batch from candidate designs, by constrained expected improvement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

from mstm_tf.analysis.gaussian_process import GaussianProcess
from mstm_tf.search.objectives import OptimizationProblem

_TOLERANCE = 1e-9
"""A relative difference that is negligible, and the smallest relative standard deviation."""
_MIN_COST_DEVIATION = 1e-4
"""Above `_TOLERANCE`, so that a design that cannot improve ranks above one that is infeasible."""
_SUM_WEIGHT = 0.05
"""The weight of the objectives' sum beside their maximum, which excludes dominated designs."""
_ASYMPTOTIC_SCORE = -6.0
_SCENARIO_COUNT = 32
"""The sampled results of a batch's earlier choices, over which the next one is scored."""


class Normal(NamedTuple):
    """Independent normal distributions. Both arrays have the same shape."""

    mean: np.ndarray
    deviation: np.ndarray


@dataclass(frozen=True)
class Criterion:
    """An optimization problem on arrays (design, name), with its objectives reduced to one cost.

    Attributes:
        origin: The costs (objective,) that count as 0.
        weights: The factor on each objective's cost.
    """

    problem: OptimizationProblem
    origin: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_values(
        cls, problem: OptimizationProblem, values: np.ndarray, preference: np.ndarray
    ) -> Criterion:
        """Weight each objective by `preference`, divided by its range in the feasible `values`.

        With several objectives, the ranges are those of the Pareto front.
        """
        criterion = cls(problem, np.zeros(len(preference)), preference)
        feasible_values = values[criterion.compute_violations(values) == 0]
        costs = criterion.compute_costs(feasible_values if len(feasible_values) > 1 else values)
        ranges = np.where(np.ptp(costs, 0) > 0, np.ptp(costs, 0), 1)
        if len(preference) > 1:
            front = costs[NonDominatedSorting().do(costs, only_non_dominated_front=True)]
            ranges = np.where(np.ptp(front, 0) > 0, np.ptp(front, 0), ranges)
        return replace(criterion, origin=costs.min(0), weights=preference / ranges)

    def compute_costs(self, values: np.ndarray) -> np.ndarray:
        """Return the objectives (design, objective), signed so that lower is better."""
        signs = list(self.problem.objectives.values())
        return values[:, : len(signs)] * signs

    def scalarize_costs(self, responses: Normal) -> Normal:
        """Return the augmented Chebyshev cost (design,), and the deviation of its largest term."""
        terms = (self.compute_costs(responses.mean) - self.origin) * self.weights
        deviations = responses.deviation[:, : terms.shape[1]] * self.weights
        # An objective without weight must not hide an improvement beyond the origin.
        largest = (np.arange(len(terms)), np.where(self.weights > 0, terms, -np.inf).argmax(1))
        mean = (terms[largest] + _SUM_WEIGHT * terms.sum(1)) / (1 + _SUM_WEIGHT)
        return Normal(mean, deviations[largest])

    def compute_excesses(self, responses: Normal) -> Normal:
        """Return each constraint's relative excess (design, constraint), feasible up to 0."""
        constraints = self.problem.constraints
        columns = [self.problem.names.index(constraint.name) for constraint in constraints]
        factors = np.array(
            [(1 if c.is_upper_bound else -1) / (abs(c.limit) or 1) for c in constraints]
        )
        # A design on the limit is certainly feasible for <=, and certainly infeasible for <.
        margins = [10 * _TOLERANCE * (-1 if "=" in c.operator else 1) for c in constraints]
        mean = (responses.mean[:, columns] - [c.limit for c in constraints]) * factors + margins
        return Normal(mean, responses.deviation[:, columns] * np.abs(factors))

    def compute_log_feasibility(self, responses: Normal) -> np.ndarray:
        """Return the logarithm of the probability (design,) that all constraints hold."""
        excess = self.compute_excesses(responses)
        return log_ndtr(-excess.mean / excess.deviation.clip(_TOLERANCE)).sum(1)

    def compute_violations(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of the positive excesses (design,)."""
        return self.compute_excesses(Normal(values, 0 * values)).mean.clip(0).sum(1)

    def compute_scalar_costs(self, values: np.ndarray) -> np.ndarray:
        """Return the Chebyshev cost (design,) of known `values`."""
        return self.scalarize_costs(Normal(values, 0 * values)).mean

    def find_incumbent(self, values: np.ndarray) -> float:
        """Return the lowest feasible cost; if none is feasible, a cost that all designs improve."""
        costs = self.compute_scalar_costs(values)
        return costs[self.compute_violations(values) == 0].min(initial=costs.max(initial=1) + 1)


class GaussianProcessModel:
    """A Gaussian process for each column of `values` (run, name), on `points` (run, parameter).

    Args:
        linear_columns: The columns that are design parameters, and so are known exactly: for each,
            its index in `points`, and its values at 0 and 1.
        hyperparameters: Those of each process, by column; by default they are fitted.
        extent: The size of the region that `points` fill, which scales the prior's length scales.
    """

    def __init__(
        self,
        points: np.ndarray,
        values: np.ndarray,
        linear_columns: dict[int, tuple[int, float, float]] | None = None,
        hyperparameters: dict[int, np.ndarray] | None = None,
        extent: float = 1.0,
    ) -> None:
        self._points = points
        self._values = values
        self._linear_columns = linear_columns or {}
        self._extent = extent
        self._processes = {
            column: GaussianProcess(points / extent, series, (hyperparameters or {}).get(column))
            for column, series in enumerate(values.T)
            if column not in self._linear_columns
        }

    def predict_responses(self, points: np.ndarray) -> Normal:
        """Return the posterior at `points`, shape (design, name)."""
        mean, deviation = np.zeros((2, len(points), self._values.shape[1]))
        for column, process in self._processes.items():
            mean[:, column] = process.predict_values(points / self._extent)
            deviation[:, column] = process.predict_deviations(points / self._extent)
        for column, (index, low, high) in self._linear_columns.items():
            mean[:, column] = low + points[:, index] * (high - low)
        return Normal(mean, deviation)

    def predict_covariances(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return each response's covariance between `points` and `point`, shape (design, name)."""
        covariances = np.zeros((len(points), self._values.shape[1]))
        for column, process in self._processes.items():
            covariances[:, column] = process.predict_covariances(
                points / self._extent, point / self._extent
            )
        return covariances

    def assume_prediction(self, point: np.ndarray) -> Self:
        """Return the surrogate after a run at `point` that gives the predicted values."""
        return type(self)(
            np.vstack([self._points, point]),
            np.vstack([self._values, self.predict_responses(point[None]).mean]),
            self._linear_columns,
            {column: process.hyperparameters for column, process in self._processes.items()},
            self._extent,
        )


class Candidates(NamedTuple):
    """Designs whose responses are `offsets + factors * (the surrogate's prediction)`.

    Attributes:
        points: In the unit cube, shape (design, parameter).
        offsets: Shape (design, name). The coarse runs' values, if the surrogate corrects those.
        factors: Shape (design, name).
    """

    points: np.ndarray
    offsets: np.ndarray | float = 0.0
    factors: np.ndarray | float = 1.0

    def predict_responses(self, surrogate: GaussianProcessModel) -> Normal:
        """Return the distribution of the responses, shape (design, name)."""
        mean, deviation = surrogate.predict_responses(self.points)
        return Normal(self.offsets + self.factors * mean, self.factors * deviation)


class Choice(NamedTuple):
    """A selected candidate.

    Attributes:
        prediction: Its responses, shape (name,).
        is_improvement: Whether it is predicted to beat all of `known_values`.
        feasibility: The probability that it satisfies the constraints.
    """

    row: int
    prediction: Normal
    is_improvement: bool
    feasibility: float


class _Scenarios:
    """The distribution of the candidates' responses, given sampled results of the chosen ones.

    Attributes:
        results: Those of the chosen candidates, shape (scenario, choice, name).
    """

    def __init__(self, surrogate: GaussianProcessModel, candidates: Candidates) -> None:
        self._surrogate = surrogate
        self._candidates = candidates
        self.prior = candidates.predict_responses(surrogate)
        self.results = np.zeros((_SCENARIO_COUNT, 0, self.prior.mean.shape[1]))
        self._means = np.tile(self.prior.mean, (_SCENARIO_COUNT, 1, 1))
        self._variances = self.prior.deviation**2
        # The columns of the covariance's Cholesky factor, one for each choice.
        self._columns: list[np.ndarray] = []
        self._generator = np.random.default_rng(0)

    def list_responses(self) -> list[Normal]:
        """Return the responses (design, name) in each scenario; before any choice, in only one."""
        deviations = np.sqrt(self._variances)
        return [Normal(mean, deviations) for mean in self._means[: None if self._columns else 1]]

    def sample_result(self, row: int) -> None:
        """Give the candidate `row` a result in each scenario, and condition the others on it."""
        points, _, factors = self._candidates
        factors = np.broadcast_to(factors, self._variances.shape)
        covariances = self._surrogate.predict_covariances(points, points[row])
        covariances *= factors * factors[row]
        covariances -= sum(column * column[row] for column in self._columns)
        covariances[row] = self._variances[row]
        deviations = np.sqrt(self._variances[row])
        column = covariances / np.where(deviations > 0, deviations, np.inf)
        # Every response gets the same evenly spaced quantiles, in another order.
        scores = ndtri((np.arange(_SCENARIO_COUNT) + 0.5) / _SCENARIO_COUNT)
        scores = self._generator.permuted(np.tile(scores[:, None], len(deviations)), axis=0)
        self._means += scores[:, None] * column
        self._variances = (self._variances - column**2).clip(0)
        self._columns.append(column)
        self.results = np.concatenate([self.results, self._means[:, row, None]], 1)


def select_batch(
    surrogate: GaussianProcessModel,
    candidates: Candidates,
    criteria: Sequence[Criterion],
    known_values: np.ndarray,
    min_distance: float,
) -> list[Choice]:
    """Select a candidate for each of `criteria`, by what it is expected to add to the earlier ones.

    Their results are sampled. If they were assumed to be as predicted, a choice that may well be
    infeasible would be followed only by riskier ones.

    Args:
        known_values: Those of the runs to improve on, shape (run, name).
        min_distance: Two choices differ by more than this in some coordinate. There are fewer
            choices than criteria if that leaves no candidate.
    """
    scenarios = _Scenarios(surrogate, candidates)
    is_available = np.ones(len(candidates.points), bool)
    choices: list[Choice] = []
    for criterion in criteria:
        if not is_available.any():
            break
        if choices:
            scenarios.sample_result(choices[-1].row)
        scores = [
            compute_log_improvement(
                criterion.scalarize_costs(responses),
                criterion.find_incumbent(np.vstack([known_values, results])),
            )
            + criterion.compute_log_feasibility(responses)
            for responses, results in zip(scenarios.list_responses(), scenarios.results)
        ]
        row = int(np.where(is_available, logsumexp(scores, 0), -np.inf).argmax())
        prior = scenarios.prior
        cost = criterion.scalarize_costs(prior).mean[row]
        choices.append(
            Choice(
                row,
                Normal(prior.mean[row], prior.deviation[row]),
                bool(cost < criterion.find_incumbent(known_values)),
                float(np.exp(criterion.compute_log_feasibility(prior)[row])),
            )
        )
        is_available &= np.abs(candidates.points - candidates.points[row]).max(1) > min_distance
    return choices


def compute_log_improvement(cost: Normal, incumbent: float) -> np.ndarray:
    """Return the logarithm of E[max(`incumbent` − `cost`, 0)], which does not underflow."""
    deviation = cost.deviation.clip(_MIN_COST_DEVIATION)
    scores = (incumbent - cost.mean) / deviation
    near = np.maximum(scores, _ASYMPTOTIC_SCORE)
    far = np.minimum(scores, _ASYMPTOTIC_SCORE)
    exact = np.log(np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi) + near * ndtr(near))
    asymptotic = -(far**2 + np.log(2 * np.pi)) / 2 - np.log(far**2 + 3)
    return np.log(deviation) + np.where(scores > _ASYMPTOTIC_SCORE, exact, asymptotic)
