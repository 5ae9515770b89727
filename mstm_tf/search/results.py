"""The result of a design search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mstm_tf.analysis.quantities import list_scalar_names
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.prediction.batches import Prediction
from mstm_tf.prediction.model import Model
from mstm_tf.search.objectives import OptimizationProblem, Trial
from mstm_tf.search.response_maps import ResponseMap

_UNCALIBRATED_TOLERANCE = 0.1
"""Without an interval, a prediction counts as wrong if its relative error exceeds this."""


class DesignPreview(NamedTuple):
    """A trial whose fields the report shows: the model's prediction, and any solver run."""

    trial: Trial
    prediction: Prediction
    simulated: Trajectory | None


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The result of `optimize`.

    Attributes:
        trials: Every design that was evaluated.
        ranking: The designs to report, best first.
        is_screened: Whether the maps, and the trials outside `ranking`, may come from the design
            parameters alone.
        solver_failures: A message for each design that could not be verified.
        existing_trials: The runs that the user already has; None if they were not found.
    """

    model: Model
    problem: OptimizationProblem
    trials: Sequence[Trial]
    ranking: Sequence[Trial]
    previews: Sequence[DesignPreview]
    seconds: float
    maps: Sequence[ResponseMap] = ()
    is_screened: bool = False
    solver_failures: Sequence[str] = ()
    existing_trials: Sequence[Trial] | None = None

    @property
    def scalar_names(self) -> list[str]:
        """The scalar quantities, with those of the optimization problem first."""
        names = list_scalar_names(self.model.quantities)
        return list(dict.fromkeys([name for name in self.problem.names if name in names] + names))

    @property
    def is_confirmed(self) -> bool:
        """Whether the solver found the best design feasible, and close to its prediction."""
        best = self.ranking[0]
        is_feasible = self.problem.is_feasible(best.outcome)
        return bool(best.simulated) and is_feasible and not self.find_prediction_misses(best)

    def get_units(self, name: str) -> str:
        """Return the units of a quantity or parameter; empty if it has none."""
        if name in self.model.quantities:
            return self.model.quantities[name].units
        units = self.model.card.description.units.get(name, "1")
        return "" if units == "1" else units

    def find_prediction_misses(self, trial: Trial) -> list[str]:
        """Return the problem's quantities whose simulated value is outside the interval."""
        misses = []
        for name in self.problem.names if trial.simulated else ():
            value = trial.outcome[name]
            low, high = trial.get_bounds(name)
            if low < high:
                is_close = low <= value <= high
            else:
                is_close = math.isclose(
                    value, trial.predicted[name], rel_tol=_UNCALIBRATED_TOLERANCE
                )
            if not is_close:
                misses.append(name)
        return misses
