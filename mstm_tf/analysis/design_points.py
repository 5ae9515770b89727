"""The designs of a set of runs as points in the unit cube, and the distance of others from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist


@dataclass(frozen=True, eq=False)
class DesignPoints:
    """Designs, in the parameters that vary among them.

    Attributes:
        values: In physical units, shape (run, parameter).
    """

    names: Sequence[str]
    values: np.ndarray

    @cached_property
    def points(self) -> np.ndarray:
        """`values`, scaled to [0, 1]."""
        return self._scale_values(self.values)

    def encode_designs(self, designs: Sequence[Mapping[str, float]]) -> np.ndarray:
        """Return the point of each design, scaled as `points` are; shape (design, parameter)."""
        rows = [[design[name] for name in self.names] for design in designs]
        return self._scale_values(np.array(rows, float))

    def compute_novelty(
        self, design: Mapping[str, float], excluded_index: int | None = None
    ) -> float:
        """Return the distance from `design` to the nearest of these, over their own spacing.

        Args:
            excluded_index: A design to ignore, as leave-one-out validation does.

        Returns:
            0 at a design, and about 1 between them. 1 if the designs do not vary.
        """
        distances = np.linalg.norm(self.points - self.encode_designs([design]), axis=1)
        if excluded_index is not None:
            distances[excluded_index] = np.inf
        return float(distances.min() / self._spacing) if self._spacing else 1.0

    def _scale_values(self, values: np.ndarray) -> np.ndarray:
        low, span = self._limits
        return (values - low) / span

    @cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        return self.values.min(0), np.ptp(self.values, axis=0)

    @cached_property
    def _spacing(self) -> float:
        """The median distance from a design to the nearest different one; 0 if there is none."""
        distances = cdist(self.points, self.points)
        nearest = distances.min(1, where=distances > 0, initial=np.inf)
        return float(np.median(nearest)) if np.isfinite(nearest).all() else 0.0
