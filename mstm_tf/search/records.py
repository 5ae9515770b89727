"""The record of each run of a campaign, from its proposal to its result."""

import math
from collections.abc import Mapping

import msgspec

from mstm_tf.search.objectives import Outcome

type DesignKey = frozenset[tuple[str, float]]


def get_design_key(design: Mapping[str, float]) -> DesignKey:
    """Return a hashable value that is equal for equal designs."""
    return frozenset(design.items())


class RunRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A run, which is pending until it has `values` or a `failure`.

    Attributes:
        reason: Why it was chosen.
        batch: The round in which it was proposed, from 1; 0 for a run that the user supplied.
        predictions: The (value, low, high) of each quantity when it was proposed, at 90%.
        values: The scalar quantities that are defined.
        censored_names: The quantities that a longer run might have increased.
        seconds: Its wall time; 0 if that is unknown.
        output_size: For an answer to `--ask`, the bytes in its simulation files when it was read.
    """

    name: str = ""
    design: dict[str, float]
    reason: str = ""
    batch: int = 0
    predictions: dict[str, tuple[float, float, float]] = {}
    values: dict[str, float] | None = None
    censored_names: list[str] = []
    failure: str = ""
    seconds: float = 0.0
    output_size: int | None = None

    @property
    def is_pending(self) -> bool:
        """Whether it has yet to end."""
        return self.values is None and not self.failure

    @property
    def outcome(self) -> Outcome:
        """Its parameters and quantities."""
        values = self.design | (self.values or {})
        return Outcome(values, frozenset(self.censored_names), self.failure)

    def clear_outcome(self) -> None:
        """Make the run pending again."""
        self.values = None
        self.censored_names = []
        self.failure = ""

    def store_outcome(self, outcome: Outcome) -> None:
        """Keep the scalar quantities of `outcome`, which ends the run."""
        self.values = {
            name: value
            for name, value in outcome.values.items()
            if name not in self.design and isinstance(value, float) and math.isfinite(value)
        }
        self.censored_names = sorted(outcome.censored_names)
