"""The objectives and constraints of a search, and the ranking of trials that they imply."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from mstm_tf.analysis.quantities import Quantity, Value, compute_quantities
from mstm_tf.core.errors import InputError
from mstm_tf.core.formatting import format_design
from mstm_tf.core.trajectory import Trajectory

_OPERATORS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
INFEASIBLE_PENALTY = 1e6
"""The violation of a missing value, which ranks its design behind all that have one."""


@dataclass(frozen=True)
class Outcome:
    """The result of predicting or simulating one design.

    Attributes:
        values: The parameters and quantities, by name.
        censored_names: The quantities that a longer run might have increased.
        failure: Why there was no run, if so. `values` then holds only the parameters.
    """

    values: Mapping[str, Value]
    censored_names: frozenset[str] = frozenset()
    failure: str = ""

    @classmethod
    def from_run(cls, run: Trajectory, quantities: Mapping[str, Quantity]) -> Outcome:
        """Measure `quantities` on `run`."""
        values = {**run.design, **compute_quantities(quantities, run)}
        return cls(values, find_censored_names(run, quantities))

    def __getitem__(self, name: str) -> float:
        """Return a scalar by name; NaN if it is missing."""
        return float(self.values.get(name, math.nan))


def find_censored_names(run: Trajectory, quantities: Mapping[str, Quantity]) -> frozenset[str]:
    """Return the `quantities` that a longer `run` might have increased."""
    return frozenset(name for name, q in quantities.items() if q.is_censored and q.is_censored(run))


@dataclass(frozen=True, eq=False)
class Trial:
    """A design and its outcomes.

    Attributes:
        name: That of a candidate's file; empty for a design of a built-in problem.
        is_in_range: Whether it is inside the trained ranges, and so has prediction intervals.
        predicted: The surrogate's outcome.
        simulated: The solver's outcome, if the design was verified.
        bounds: The ends of each predicted quantity's interval; NaN if it has none.
    """

    name: str
    design: dict[str, float]
    is_in_range: bool
    predicted: Outcome
    simulated: Outcome | None = None
    bounds: Mapping[str, tuple[Value, Value]] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The candidate's name, or the design in the syntax of `--design`."""
        return self.name or format_design(self.design)

    @property
    def outcome(self) -> Outcome:
        """The solver's outcome if there is one, and otherwise the surrogate's."""
        return self.simulated or self.predicted

    def get_bounds(self, name: str) -> tuple[Value, Value]:
        """Return the prediction interval of the quantity `name`; NaN if it has none."""
        return self.bounds.get(name, (math.nan, math.nan))


@dataclass(frozen=True)
class Constraint:
    """A bound on a quantity or a parameter: `name` `operator` `limit`."""

    name: str
    operator: str
    limit: float

    @classmethod
    def parse_text(cls, text: str) -> Constraint:
        """Parse `NAME<=NUMBER`, or the same with `<`, `>=` or `>`.

        Raises:
            InputError: `text` has another form.
        """
        parts = re.split(r"(<=?|>=?)", text.replace("≤", "<=").replace("≥", ">="))
        try:
            name, symbol, number = parts
            if math.isfinite(float(number)) and "=" not in name:
                return cls(name.strip(), symbol, float(number))
        except ValueError:
            pass
        raise InputError(f"--where {text!r}: expected NAME<=NUMBER or NAME>=NUMBER")

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{self.limit:g}"

    @property
    def is_upper_bound(self) -> bool:
        """Whether the operator is `<` or `<=`."""
        return self.operator.startswith("<")

    def compute_violation(self, value: float) -> float:
        """Return 0 if `value` satisfies the constraint, and otherwise its relative excess."""
        if _OPERATORS[self.operator](value, self.limit):
            return 0.0
        return max(abs(value - self.limit) / (abs(self.limit) or 1), 1e-12)


class ViolationKind(Enum):
    """Why an outcome is infeasible."""

    FAILED = auto()
    """There was no run."""
    UNDEFINED = auto()
    """A quantity has no value."""
    CENSORED = auto()
    """A quantity that must be low is only a lower bound."""
    CONSTRAINT = auto()
    """A constraint is not satisfied."""


class Violation(NamedTuple):
    """One reason why an outcome is infeasible. `subject` is the failure, quantity or constraint."""

    kind: ViolationKind
    subject: str
    magnitude: float


@dataclass(frozen=True)
class OptimizationProblem:
    """What a search optimizes.

    Attributes:
        objectives: 1 for each name to minimize, and −1 for each to maximize.
    """

    objectives: dict[str, int] = field(default_factory=dict)
    constraints: Sequence[Constraint] = ()

    @classmethod
    def from_options(
        cls, minimize: Sequence[str], maximize: Sequence[str], where: Sequence[str]
    ) -> OptimizationProblem:
        """Parse the options of these names.

        Raises:
            InputError: A constraint is malformed, or a name is both minimized and maximized.
        """
        if conflicts := set(minimize) & set(maximize):
            raise InputError(f"{min(conflicts)} cannot be both minimized and maximized")
        objectives = dict.fromkeys(minimize, 1) | dict.fromkeys(maximize, -1)
        return cls(objectives, list(map(Constraint.parse_text, where)))

    @property
    def names(self) -> list[str]:
        """The quantities and parameters that it refers to, objectives first."""
        return list(dict.fromkeys([*self.objectives, *(c.name for c in self.constraints)]))

    def validate_names(self, known_names: Sequence[str], source: object) -> None:
        """Raise `InputError`, which starts with `source`, if a name is not in `known_names`."""
        for name in self.names:
            if name not in known_names:
                raise InputError(
                    f"{source}: has no quantity or parameter {name!r}; "
                    f"it has {', '.join(known_names)}"
                )

    def compute_costs(self, outcome: Outcome) -> list[float]:
        """Return the objectives, signed so that lower is better."""
        costs = [sign * outcome[name] for name, sign in self.objectives.items()]
        return [cost if math.isfinite(cost) else 0.0 for cost in costs]

    def get_violations(self, outcome: Outcome) -> list[Violation]:
        """Return each reason why `outcome` is infeasible; empty if it is feasible."""
        if outcome.failure:
            return [Violation(ViolationKind.FAILED, outcome.failure, INFEASIBLE_PENALTY**2)]
        if undefined := [name for name in self.names if not math.isfinite(outcome[name])]:
            return [Violation(ViolationKind.UNDEFINED, n, INFEASIBLE_PENALTY) for n in undefined]
        # A censored value is only a lower bound, so it cannot show that a quantity is low.
        low_names = [name for name, sign in self.objectives.items() if sign > 0]
        low_names += [c.name for c in self.constraints if c.is_upper_bound]
        violations = [
            Violation(ViolationKind.CENSORED, name, 1.0)
            for name in dict.fromkeys(low_names)
            if name in outcome.censored_names
        ]
        for constraint in self.constraints:
            if magnitude := constraint.compute_violation(outcome[constraint.name]):
                violations.append(Violation(ViolationKind.CONSTRAINT, str(constraint), magnitude))
        return violations

    def is_feasible(self, outcome: Outcome) -> bool:
        """Return whether `outcome` has no violations."""
        return not self.get_violations(outcome)

    def has_valid_values(self, outcome: Outcome) -> bool:
        """Return whether `outcome` has a usable value of each quantity, feasible or not."""
        return all(v.kind == ViolationKind.CONSTRAINT for v in self.get_violations(outcome))

    def sum_violations(self, outcome: Outcome) -> float:
        """Return the total magnitude of the violations of `outcome`."""
        return sum(violation.magnitude for violation in self.get_violations(outcome))

    def find_pareto_front(self, trials: Sequence[Trial]) -> list[Trial]:
        """Return the feasible `trials` that no other dominates."""
        return next(iter(self._sort_fronts(trials)), [])

    def rank_trials(self, trials: Sequence[Trial]) -> list[Trial]:
        """Sort `trials`, best first: by Pareto front, and then the infeasible by violation."""
        infeasible = [trial for trial in trials if not self.is_feasible(trial.outcome)]
        infeasible.sort(key=lambda trial: self.sum_violations(trial.outcome))
        return self.rank_feasible_trials(trials) + infeasible

    def rank_feasible_trials(self, trials: Sequence[Trial]) -> list[Trial]:
        """Return the feasible `trials`, best first."""
        return [trial for front in self._sort_fronts(trials) for trial in front]

    def _sort_fronts(self, trials: Sequence[Trial]) -> list[list[Trial]]:
        feasible = [trial for trial in trials if self.is_feasible(trial.outcome)]
        if not feasible or not self.objectives:
            return [feasible]
        costs = np.array([self.compute_costs(trial.outcome) for trial in feasible])
        if len(self.objectives) == 1:
            return [[feasible[index]] for index in costs[:, 0].argsort(kind="stable")]
        return [
            [feasible[front[index]] for index in _order_by_diversity(costs[front])]
            for front in NonDominatedSorting().do(costs)
        ]


def _order_by_diversity(costs: np.ndarray) -> list[int]:
    """Order a front (trial, objective): the best compromise, then by farthest-point sampling."""
    points = (costs - costs.min(0)) / np.where(np.ptp(costs, 0) > 0, np.ptp(costs, 0), 1)
    order = [int(np.linalg.norm(points, axis=1).argmin())]
    distances = np.full(len(points), np.inf)
    while len(order) < len(points):
        distances = np.minimum(distances, np.linalg.norm(points - points[order[-1]], axis=1))
        distances[order[-1]] = -1
        order.append(int(distances.argmax()))
    return order
