"""Gaussian process regression on the unit cube, for tens of runs."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cho_solve
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Kernel, Matern, WhiteKernel

_COMPONENT_COUNT = 3
"""The principal components of a history that its hyperparameters are fitted to."""
_FOLD_COUNT = 4
_MAX_LIKELIHOOD_POINTS = 128
"""The hyperparameters are fitted to this many points. The regression uses all."""
# The prior's standard deviations of the hyperparameters' logarithms.
_AMPLITUDE_DEVIATION = 2.0
_LENGTH_DEVIATION = 0.4
"""At one run for each parameter. It grows as the root of that ratio, up to 1."""
_NOISE_DEVIATION = 2.5


class GaussianProcess:
    """A Matérn 5/2 process with noise, and a length scale for each parameter.

    The hyperparameters have a log-normal prior. Maximum likelihood alone overfits 16 runs, which
    doubles the error and makes leave-one-out errors too small.

    Args:
        points: Scaled to about [0, 1], shape (run, parameter). There may be no parameters.
        values: Shape (run,), or (run, output) for outputs that share their units and a kernel.
        hyperparameters: Those of an earlier fit; by default they are fitted.
        fold_hyperparameters: The result of `fit_fold_hyperparameters`, for `predict_leave_one_out`.

    Attributes:
        hyperparameters: The logarithms of the amplitude, the length scales and the noise variance.
    """

    def __init__(
        self,
        points: np.ndarray,
        values: np.ndarray,
        hyperparameters: np.ndarray | None = None,
        fold_hyperparameters: Sequence[Sequence[float]] = (),
    ) -> None:
        self._fold_hyperparameters = fold_hyperparameters
        points = _ensure_column(points)
        self._values = np.asarray(values, float)
        self._mean = self._values.mean(0)
        self._scale = float(np.sqrt(np.mean((self._values - self._mean) ** 2)))
        standardized = (self._values - self._mean) / (self._scale or 1)
        kernel = _create_kernel(points.shape[1])
        if hyperparameters is None:
            hyperparameters = _fit_hyperparameters(kernel, points, standardized)
        self.hyperparameters = hyperparameters
        kernel = kernel.clone_with_theta(hyperparameters)
        self._regressor = GaussianProcessRegressor(kernel, optimizer=None).fit(points, standardized)

    def predict_values(self, points: np.ndarray) -> np.ndarray:
        """Return the posterior mean at `points` (row, parameter); shape (row,) or (row, output)."""
        regressor = self._regressor
        # For a few points, the input validation of `regressor.predict` would take most of the time.
        covariances = regressor.kernel_(_ensure_column(points), regressor.X_train_)
        return self._mean + self._scale * (covariances @ regressor.alpha_)

    def predict_deviations(self, points: np.ndarray) -> np.ndarray:
        """Return the posterior standard deviation, with noise, in the shape of `predict_values`."""
        _, deviations = self._regressor.predict(_ensure_column(points), return_std=True)
        return self._scale * deviations

    def predict_covariances(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return the posterior covariance (row,) of `points` with `point`, without noise."""
        regressor = self._regressor
        others = _ensure_column(np.vstack([points, point]))
        priors = regressor.kernel_(others, regressor.X_train_)
        explained = priors[:-1] @ cho_solve((regressor.L_, True), priors[-1])
        return self._scale**2 * (regressor.kernel_(others[:-1], others[-1:])[:, 0] - explained)

    def predict_leave_one_out(self) -> np.ndarray:
        """Return each training value as predicted from the others, in the shape of `values`."""
        return self._leave_one_out

    def fit_fold_hyperparameters(self) -> list[list[float]]:
        """Return the hyperparameters that result without each fold, which is every fourth run.

        With few runs, hyperparameters that were fitted to a run understate its leave-one-out error.
        """
        points = self._regressor.X_train_
        folds = np.arange(len(points)) % _FOLD_COUNT
        masks = (folds != fold for fold in range(_FOLD_COUNT))
        return [GaussianProcess(points[m], self._values[m]).hyperparameters.tolist() for m in masks]

    @cached_property
    def _leave_one_out(self) -> np.ndarray:
        regressor = self._regressor
        if not self._fold_hyperparameters:
            precisions = np.diag(cho_solve((regressor.L_, True), np.eye(len(self._values))))
            return self._values - self._scale * (regressor.alpha_.T / precisions).T
        predictions = np.empty_like(self._values)
        for fold, hyperparameters in enumerate(self._fold_hyperparameters):
            process = GaussianProcess(regressor.X_train_, self._values, np.array(hyperparameters))
            rows = slice(fold, None, len(self._fold_hyperparameters))
            predictions[rows] = process.predict_leave_one_out()[rows]
        return predictions


def _ensure_column(points: np.ndarray) -> np.ndarray:
    """Give points without parameters a constant one, so that the process is a constant."""
    return points if points.shape[1] else np.zeros((len(points), 1))


def _create_kernel(dimension: int) -> Kernel:
    """Return the kernel at the prior's mode. Distances in a cube grow as √dimension."""
    matern = Matern(np.full(dimension, math.sqrt(dimension)), (0.03, 1e3), nu=2.5)
    # The fixed constant is the uncertainty of the mean.
    return (
        ConstantKernel(1, (1e-2, 1e3)) * matern
        + WhiteKernel(0.02, (1e-8, 2))
        + ConstantKernel(1, "fixed")
    )


def _fit_hyperparameters(kernel: Kernel, points: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not values.any():
        return kernel.theta
    if values.ndim > 1:
        left, singular_values, _ = np.linalg.svd(values, full_matrices=False)
        values = (left * singular_values)[:, :_COMPONENT_COUNT]
        values /= values.std()
    run_count, dimension = points.shape
    length_deviation = min(_LENGTH_DEVIATION * math.sqrt(run_count / dimension), 1)
    deviations = [_AMPLITUDE_DEVIATION, *[length_deviation] * dimension, _NOISE_DEVIATION]
    optimizer = partial(_maximize_posterior, prior_deviations=np.array(deviations))
    rows = np.random.default_rng(0).permutation(run_count)[:_MAX_LIKELIHOOD_POINTS]
    # Noise at its lower bound is the right result for a smooth function.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor = GaussianProcessRegressor(kernel, optimizer=optimizer)
        return regressor.fit(points[rows], values[rows]).kernel_.theta


def _maximize_posterior(
    compute_loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    prior_mean: np.ndarray,
    bounds: np.ndarray,
    prior_deviations: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Minimize scikit-learn's negative log likelihood `compute_loss`, plus that of the prior."""

    def compute_total_loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = compute_loss(theta)
        scores = (theta - prior_mean) / prior_deviations
        return loss + scores @ scores / 2, gradient + scores / prior_deviations

    result = minimize(compute_total_loss, prior_mean, jac=True, bounds=bounds, tol=1e-4)
    return result.x, result.fun
