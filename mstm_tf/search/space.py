"""The design space of a search."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mstm_tf.core.errors import InputError
from mstm_tf.core.sampling import sample_unit_cube
from mstm_tf.hydro.problem import Problem
from mstm_tf.search.objectives import Constraint, Trial

if TYPE_CHECKING:
    from mstm_tf.models.card import Card

EvaluateDesigns = Callable[[Sequence[dict[str, float]]], list[Trial]]
"""Returns a trial for each design."""

_DUPLICATE_DISTANCE = 0.03
"""Designs that differ by less than this fraction of every range are near-duplicates."""


@dataclass(frozen=True)
class DesignSpace:
    """The (low, high) `ranges` of the free parameters, and the values of the `fixed` ones."""

    ranges: Mapping[str, tuple[float, float]]
    fixed: Mapping[str, float]

    @classmethod
    def from_model(
        cls,
        card: Card,
        problem: Problem,
        fixed: Mapping[str, float],
        constraints: Sequence[Constraint],
    ) -> DesignSpace:
        """Return the model's trained ranges, reduced by `fixed` and by constraints on parameters.

        Raises:
            InputError: A fixed parameter is unknown, or the constraints exclude a whole range.
        """
        problem.validate_parameter_names(fixed)
        ranges = {}
        for name in [name for name in problem.ranges if name not in fixed]:
            # The trained range is padded, and may reach past what the problem can build. A design
            # table may have put training runs outside the problem's range.
            bounds = problem.ranges[name]
            values = [bounds.low, bounds.high, *card.training_parameters.get(name, ())]
            low = max(card.ranges[name][0], min(values))
            high = min(card.ranges[name][1], max(values))
            if name not in card.design or low > high:
                low = high = float(f"{np.mean(card.ranges[name]):.6g}")
            ranges[name] = (low, high)
        return cls(ranges, fixed).apply_constraints(constraints, "the model was trained on")

    def apply_constraints(self, constraints: Sequence[Constraint], origin: str) -> DesignSpace:
        """Return the space, reduced by the `constraints` on parameters.

        Args:
            origin: Precedes a range in the error message.

        Raises:
            InputError: The constraints exclude a whole range.
        """
        ranges = {}
        fixed = dict(self.fixed)
        for name, (old_low, old_high) in self.ranges.items():
            bounds = [constraint for constraint in constraints if constraint.name == name]
            low = max([old_low, *(c.limit for c in bounds if not c.is_upper_bound)])
            high = min([old_high, *(c.limit for c in bounds if c.is_upper_bound)])
            if low > high:
                raise InputError(
                    f"no design satisfies {' and '.join(map(str, bounds))}; "
                    f"{origin} {old_low:.4g} to {old_high:.4g}"
                )
            if low < high:
                ranges[name] = (low, high)
            else:
                fixed[name] = low
        return DesignSpace(ranges, fixed)

    def decode_point(self, point: Sequence[float] | np.ndarray) -> dict[str, float]:
        """Return the design at `point` of the unit cube, rounded to a thousandth of each range."""
        design = dict(self.fixed)
        for (name, (low, high)), fraction in zip(self.ranges.items(), point):
            digit_count = 3 - math.floor(math.log10(high - low))
            value = round(float(low + fraction * (high - low)), digit_count)
            design[name] = min(max(value, low), high)
        return design

    def encode_design(self, design: Mapping[str, float]) -> np.ndarray:
        """Invert `decode_point`."""
        return np.array(
            [(design[n] - low) / (high - low) for n, (low, high) in self.ranges.items()]
        )

    def sample_designs(self, count: int, seed: int) -> list[dict[str, float]]:
        """Return `count` space-filling designs; only one if no parameter is free."""
        if not self.ranges:
            return [dict(self.fixed)]
        return list(map(self.decode_point, sample_unit_cube(len(self.ranges), count, seed)))

    def is_near_duplicate(self, trial: Trial, other: Trial) -> bool:
        """Return whether two trials' designs are too close to count as different choices."""
        return all(
            abs(trial.design[name] - other.design[name]) < _DUPLICATE_DISTANCE * (high - low)
            for name, (low, high) in self.ranges.items()
        )

    def remove_duplicates(self, trials: Sequence[Trial], limit: int | None = None) -> list[Trial]:
        """Return the first `limit` of `trials` that are not near-duplicates of an earlier one."""
        distinct: list[Trial] = []
        for trial in trials:
            if len(distinct) != limit and not any(
                self.is_near_duplicate(trial, t) for t in distinct
            ):
                distinct.append(trial)
        return distinct
