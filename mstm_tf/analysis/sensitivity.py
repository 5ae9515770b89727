"""Sobol indices and main effects of a function on the unit cube that is known only approximately.

The function's error is modeled as a smooth random field. Each draw of that field is added to the
function, and the spread of the results gives the intervals.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import sobol_indices

from mstm_tf.analysis.conformal import COVERAGE_PERCENT
from mstm_tf.core.sampling import sample_unit_cube

CURVE_POSITIONS = np.linspace(0, 1, 17)
"""Where main effects are evaluated, as fractions of each range."""
_REPLICATE_COUNT = 8
"""Independent Sobol samples, whose spread is the sampling error."""
_BASE_SAMPLE_COUNT = 1024
_CURVE_SAMPLE_COUNT = 128
_DRAWS_PER_REPLICATE = 24
_WAVE_COUNT = 16
_ERROR_LENGTHS = (0.2, 2.0)
"""The bounds of an error field's length scales, from the spacing of tens of runs to a trend."""
_RESOLVED_QUANTILE = 0.95


class Effects(NamedTuple):
    """How one quantity depends on the parameters. Each array's first axis is the parameter.

    Attributes:
        first_order: The fraction of the variance that the parameter causes alone.
        total: The fraction that it causes, with its interactions.
        total_low: The low end of the 90% interval of `total`; 0 if the effect is unresolved.
        is_resolved: Whether the effect is larger than the error alone would give.
        trends: The sign of the main effect's linear slope; 0 if the error could reverse it.
        curves: The quantity's mean at each of `CURVE_POSITIONS`, shape (parameter, position).
        curve_errors: The half-width of each point's 90% interval, about the curve's mean.
    """

    first_order: np.ndarray
    total: np.ndarray
    total_low: np.ndarray
    total_high: np.ndarray
    is_resolved: np.ndarray
    trends: np.ndarray
    curves: np.ndarray
    curve_errors: np.ndarray


class SensitivityResult(NamedTuple):
    """The effects on each scalar quantity of a model.

    Attributes:
        ranges: The (low, high) of each varied parameter, in the order of the arrays of `Effects`.
        fixed: The values of the other parameters.
        units: The unit of each parameter and quantity that has one.
        relative_errors: Each quantity's RMS error, over its standard deviation among the designs;
            NaN if it has no intervals.
        omitted: For each quantity without effects, whether it is `constant` or `undefined`.
    """

    ranges: Mapping[str, tuple[float, float]]
    fixed: Mapping[str, float]
    units: Mapping[str, str]
    effects: dict[str, Effects]
    relative_errors: dict[str, float]
    omitted: dict[str, Literal["constant", "undefined"]]


class SobolAnalysis:
    """The sample points and the error fields that all quantities of one design space share."""

    def __init__(self, dimension: int, seed: int) -> None:
        self._dimension = dimension
        self._generator = np.random.default_rng(seed)
        seeds = self._generator.integers(2**32, size=_REPLICATE_COUNT).tolist()
        self._replicates = np.array([_sample_replicate(dimension, seed) for seed in seeds])
        base = sample_unit_cube(dimension, _CURVE_SAMPLE_COUNT, seed)
        is_varied = np.eye(dimension, dtype=bool)[:, None, None]
        self._curve_points = np.where(is_varied, CURVE_POSITIONS[:, None, None], base)

    def compute_effects(
        self, function: Callable[[np.ndarray], np.ndarray], error: float
    ) -> Effects:
        """Analyze `function`, which maps points (row, parameter) to values (row,).

        Args:
            error: The RMS difference between `function` and the truth; NaN if it is unknown.
        """

        def evaluate_points(points: np.ndarray) -> np.ndarray:
            return function(points.reshape(-1, self._dimension)).reshape(points.shape[:-1])

        values = np.array([evaluate_points(points) for points in self._replicates])
        first_order, total = np.clip(_compute_indices(values).mean(1), 0, 1)
        curves = np.array([evaluate_points(points).mean(-1) for points in self._curve_points])
        is_known = np.isfinite(error)
        half_widths = np.ones(self._dimension)
        if is_known:
            draws = [_compute_indices(v + error * f)[1] for v, f in zip(values, self._error_values)]
            half_widths = np.percentile(np.abs(np.concatenate(draws) - total), COVERAGE_PERCENT, 0)

        is_resolved = total * values[:, :2].var() > error**2 * self._spurious_variances
        centered_positions = CURVE_POSITIONS - 0.5
        slopes = curves @ centered_positions
        slope_errors = np.abs(self._error_curves @ centered_positions)
        has_trend = np.abs(slopes) > error * np.quantile(slope_errors, _RESOLVED_QUANTILE, 0)
        return Effects(
            first_order=np.minimum(first_order, total),
            total=total,
            total_low=np.maximum(total - half_widths, 0) * is_resolved,
            total_high=np.minimum(total + half_widths, 1),
            is_resolved=is_resolved,
            trends=np.where(has_trend & is_resolved, np.sign(slopes), 0).astype(int),
            curves=curves,
            curve_errors=error * np.percentile(np.abs(self._error_curves), COVERAGE_PERCENT, 0),
        )

    @cached_property
    def _error_values(self) -> np.ndarray:
        """Draws of unit RMS at the replicates' points, shape (replicate, draw, matrix, row)."""
        return np.array(
            [
                [self._draw_error_field(points) for _ in range(_DRAWS_PER_REPLICATE)]
                for points in self._replicates
            ]
        )

    @cached_property
    def _spurious_variances(self) -> np.ndarray:
        """The total effect that an error of unit RMS rarely exceeds, as a variance (parameter,)."""
        values = np.concatenate(self._error_values).astype(float)
        variances = _compute_indices(values)[1] * values[:, :2].var((1, 2))[:, None]
        return np.quantile(variances, _RESOLVED_QUANTILE, 0)

    @cached_property
    def _error_curves(self) -> np.ndarray:
        """The centered main effects of draws of unit RMS, shape (draw, parameter, position)."""
        draws = range(_REPLICATE_COUNT * _DRAWS_PER_REPLICATE)
        curves = np.array([self._draw_error_field(self._curve_points).mean(-1) for _ in draws])
        return curves - curves.mean(-1, keepdims=True)

    def _draw_error_field(self, points: np.ndarray) -> np.ndarray:
        """Draw a sum of random waves with a variance of 1, at `points` (..., parameter).

        Each wave varies along about two parameters. A model's error tends to follow a few
        parameters, and an isotropic field would spread it too thinly among many.
        """
        generator = self._generator
        low, high = np.log(_ERROR_LENGTHS)
        lengths = np.exp(generator.uniform(low, high, (self._dimension, 1)))
        wave_numbers = generator.standard_normal((self._dimension, _WAVE_COUNT)) / lengths
        wave_numbers *= generator.random(wave_numbers.shape) < 2 / self._dimension
        phases = points @ wave_numbers + generator.uniform(0, 2 * np.pi, _WAVE_COUNT)
        # In single precision, the cosine is many times faster.
        return np.cos(phases.astype(np.float32)).sum(-1) * (2 / _WAVE_COUNT) ** 0.5


def _sample_replicate(dimension: int, seed: int) -> np.ndarray:
    """Return Saltelli's matrices A, B and each AB, shape (matrix, row, parameter)."""
    first, second = np.split(sample_unit_cube(2 * dimension, _BASE_SAMPLE_COUNT, seed), 2, 1)
    return np.array([first, second, *np.where(np.eye(dimension)[:, None], second, first)])


def _compute_indices(values: np.ndarray) -> np.ndarray:
    """Return the first-order and the total indices (2, output, parameter).

    Args:
        values: At the points of `_sample_replicate`, shape (output, matrix, row).
    """
    matrices = values.swapaxes(0, 1)
    outputs = {"f_A": matrices[0], "f_B": matrices[1], "f_AB": matrices[2:]}
    result = sobol_indices(func=outputs, n=_BASE_SAMPLE_COUNT)
    return np.reshape([result.first_order, result.total_order], (2, len(values), -1))
