"""The result of an inference: samples, intervals, and what the record determines."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mstm_tf.core.description import Description
from mstm_tf.data.tables.records import Record
from mstm_tf.inference.likelihood import Likelihood
from mstm_tf.inference.sampling import Chain
from mstm_tf.inference.space import ParameterBox

QUANTILES = (0.5, 0.05, 0.95)
_UNDETERMINED_WIDTH = 0.45
"""Half of the prior's own 90% interval, as a fraction of the range."""
_LIMIT_MARGIN = 0.1
"""An interval that ends within this fraction of its width of a limit is cut off by the limit."""


class Status(StrEnum):
    """What a record says about one parameter."""

    DETERMINED = "determined"
    UNDETERMINED = "undetermined"
    AT_LOWER_LIMIT = "at lower limit"
    AT_UPPER_LIMIT = "at upper limit"
    NO_FIT = "no fit"
    NOT_CONVERGED = "not converged"


class ParameterEstimate(NamedTuple):
    """A row of posterior.csv: the median and the 90% interval, which are NaN if nothing fits."""

    parameter: str
    median: float
    low: float
    high: float
    status: Status


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posterior of one emulator.

    Attributes:
        prior: The whole ranges. The likelihood's box may be a part of them.
        tolerance: The largest misfit that counts as a fit.
    """

    prior: ParameterBox
    likelihood: Likelihood
    chain: Chain
    tolerance: float

    @cached_property
    def samples(self) -> np.ndarray:
        """In physical units, shape (sample, free parameter)."""
        return self.likelihood.box.decode_points(self.chain.states[:, :-1])

    @cached_property
    def time_offsets(self) -> np.ndarray:
        """The record's time at the simulation's time 0, for each of `samples`."""
        return self.likelihood.compute_time_offsets(self.chain.states)

    @cached_property
    def misfit(self) -> float:
        """The result of `Likelihood.compute_misfit`."""
        return self.likelihood.compute_misfit()

    @property
    def has_fit(self) -> bool:
        """Whether any design reproduces the record."""
        return self.misfit <= self.tolerance

    @property
    def best_design(self) -> dict[str, float]:
        """The free parameters at the highest mode."""
        values = self.likelihood.box.decode_points(self.likelihood.modes[0, :-1])
        return dict(zip(self.prior.free_names, values.tolist()))

    @property
    def is_truncated(self) -> bool:
        """Whether the samples reach a side of the emulator's box that is inside the ranges."""
        box = self.likelihood.box
        is_inner_side = box.free_bounds != self.prior.free_bounds
        return bool((self._find_reached_limits(box) & is_inner_side).any())

    @property
    def has_converged(self) -> bool:
        """Whether the samples represent the whole posterior."""
        return self.chain.has_converged and not self.is_truncated

    @cached_property
    def estimates(self) -> list[ParameterEstimate]:
        """The estimate of each free parameter."""
        names = self.prior.free_names
        if not self.has_fit:
            return [ParameterEstimate(n, np.nan, np.nan, np.nan, Status.NO_FIT) for n in names]
        medians, lows, highs = np.quantile(self.samples, QUANTILES, 0)
        widths = (highs - lows) / np.ptp(self.prior.free_bounds, axis=0)
        statuses = np.select(
            [widths > _UNDETERMINED_WIDTH, *self._find_reached_limits(self.prior)],
            [Status.UNDETERMINED, Status.AT_LOWER_LIMIT, Status.AT_UPPER_LIMIT],
            Status.DETERMINED if self.has_converged else Status.NOT_CONVERGED,
        )
        columns = (medians.tolist(), lows.tolist(), highs.tolist(), map(Status, statuses))
        return list(map(ParameterEstimate, names, *columns))

    def _find_reached_limits(self, box: ParameterBox) -> np.ndarray:
        """Return whether each interval reaches the low and the high limit, shape (2, parameter)."""
        ends = np.quantile(self.samples, QUANTILES[1:], 0)
        return np.abs(ends - box.free_bounds) < _LIMIT_MARGIN * (ends[1] - ends[0])


class Inference(NamedTuple):
    """A posterior, with what it was computed from.

    Attributes:
        source_name: The problem's name, or the model's path.
        history: The name of the simulated history that the record measures.
        failures: A message for each solver run that failed.
    """

    source_name: str
    history: str
    description: Description
    record: Record
    posterior: Posterior
    stored_run_count: int
    solver_run_count: int
    failures: list[str]
