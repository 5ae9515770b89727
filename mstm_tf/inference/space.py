"""The box of parameter values that has a uniform prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_BOX_QUANTILES = (0.005, 0.995)
_BOX_MARGIN = 0.3
"""A narrowed box extends beyond those quantiles by this fraction of their distance."""


@dataclass(frozen=True, eq=False)
class ParameterBox:
    """The ranges of the parameters, which map to the unit cube.

    Attributes:
        bounds: The low and the high of each parameter, shape (2, parameter).
        fixed: The values of the parameters that are known.
    """

    names: Sequence[str]
    bounds: np.ndarray
    fixed: Mapping[str, float]

    @property
    def is_free(self) -> np.ndarray:
        """Whether each parameter is inferred, shape (parameter,)."""
        return np.array([name not in self.fixed for name in self.names])

    @property
    def free_names(self) -> list[str]:
        """The parameters that are inferred."""
        return [name for name in self.names if name not in self.fixed]

    @property
    def free_bounds(self) -> np.ndarray:
        """The columns of `bounds` that are inferred."""
        return self.bounds[:, self.is_free]

    @property
    def min_run_count(self) -> int:
        """The fewest runs for an emulator: twice the terms of a linear model."""
        return 2 * (len(self.free_names) + 1)

    @property
    def local_run_count(self) -> int:
        """The number of runs that describe the neighborhood of one design."""
        return 3 * (len(self.free_names) + 1)

    def encode_designs(self, designs: Sequence[Mapping[str, float]]) -> np.ndarray:
        """Return the point of each design, shape (design, parameter)."""
        values = np.array([[design[name] for name in self.names] for design in designs])
        return (values - self.bounds[0]) / (self.bounds[1] - self.bounds[0])

    def complete_points(self, free_points: np.ndarray) -> np.ndarray:
        """Insert the fixed parameters into `free_points` (row, free parameter)."""
        design = {**dict(zip(self.names, self.bounds[0])), **self.fixed}
        points = self.encode_designs([design]).repeat(len(free_points), 0)
        points[:, self.is_free] = free_points
        return points

    def decode_points(self, free_points: np.ndarray) -> np.ndarray:
        """Return the physical values of `free_points` (..., free parameter)."""
        low, high = self.free_bounds
        return low + free_points * (high - low)

    def narrow_to(self, samples: np.ndarray) -> Self:
        """Return the part of this box around physical `samples` (sample, free parameter)."""
        low, high = np.quantile(samples, _BOX_QUANTILES, 0)
        margin = _BOX_MARGIN * (high - low)
        bounds = self.bounds.copy()
        bounds[:, self.is_free] = np.clip([low - margin, high + margin], *self.free_bounds)
        return replace(self, bounds=bounds)
