"""The paper's appendix B, as Keras metrics on normalized frames (..., x, y, field)."""

import math
from typing import Any

import numpy as np

from mstm_tf.analysis.masking import apply_weights, compute_cell_weights
from mstm_tf.framework import keras, tf
from mstm_tf.models.normalization import FrameSpec


class FrameMetric(keras.metrics.Metric):
    """The mean of a score over frames. Frames to which it does not apply are excluded.

    Attributes:
        frame_spec: If it has a coverage field, MSE, SSIM and IoU exclude the masked cells.
    """

    frame_spec: FrameSpec | None = None

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name=name, **options)
        self.total = self.add_variable((), "zeros", dtype="float64", name="total")
        self.count = self.add_variable((), "zeros", dtype="float64", name="count")

    def score_frames(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        """Return the score of each frame, shape (...); NaN for an excluded frame."""
        raise NotImplementedError

    def get_exclusion_mask(self, truth: tf.Tensor) -> tf.Tensor:
        """Return whether each frame is excluded from the score, shape (...)."""
        return tf.zeros(tf.shape(truth)[:-3], tf.bool)

    def _compute_weights(self, truth: tf.Tensor) -> tf.Tensor | None:
        return compute_cell_weights(self.frame_spec, truth) if self.frame_spec else None

    def update_state(
        self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None
    ) -> None:
        truth = tf.cast(y_true, tf.float32)
        prediction = tf.cast(y_pred, tf.float32)
        weight = tf.cast(~self.get_exclusion_mask(truth), tf.float64)
        if sample_weight is not None:
            weight *= tf.cast(sample_weight, tf.float64)
        scores = tf.cast(self.score_frames(truth, prediction), tf.float64)
        self.total.assign_add(tf.reduce_sum(tf.math.multiply_no_nan(scores, weight)))
        self.count.assign_add(tf.reduce_sum(weight))

    def result(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.total) / tf.convert_to_tensor(self.count)


class MeanSquaredError(FrameMetric):
    """Equation 1, averaged over fields."""

    def __init__(self, name: str = "mse") -> None:
        super().__init__(name)

    def score_fields(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        """Return the score of each field of each frame, shape (..., field)."""
        squares = tf.math.squared_difference(prediction, truth)
        return _compute_grid_mean(squares, self._compute_weights(truth))

    def score_frames(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(self.score_fields(truth, prediction), -1)


class StructuralSimilarity(FrameMetric):
    """Equation 5, from whole-frame population moments, averaged over fields."""

    C1 = 0.01**2
    C2 = 0.03**2

    def __init__(self, name: str = "ssim") -> None:
        super().__init__(name)

    def score_fields(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        """Return the score of each field of each frame, shape (..., field)."""
        weights = self._compute_weights(truth)
        true_mean = _compute_grid_mean(truth, weights)
        predicted_mean = _compute_grid_mean(prediction, weights)
        luminance = (2 * predicted_mean * true_mean + self.C1) / (
            predicted_mean**2 + true_mean**2 + self.C1
        )
        # Twice the covariance equals the sum of the variances minus the variance of the error.
        error_variance = (
            _compute_grid_mean(tf.math.squared_difference(prediction, truth), weights)
            - (predicted_mean - true_mean) ** 2
        )
        variances = [compute_grid_variance(frames, weights) for frames in (prediction, truth)]
        return luminance * (1 - error_variance / (variances[0] + variances[1] + self.C2))

    def score_frames(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(self.score_fields(truth, prediction), -1)


class SoftIoU(FrameMetric):
    """Equations 2–4: the overlap of regions where `field` is within the normalized `bounds`."""

    SOFTNESS = 0.05

    def __init__(self, field: int, bounds: tuple[float, float], name: str = "iou") -> None:
        super().__init__(name)
        self.field = field
        self.bounds = bounds

    def _compute_membership(self, frames: tf.Tensor) -> tf.Tensor:
        """Return σ(a)·σ(b) for the distances a and b to the bounds, with one exponential."""
        low, high = self.bounds
        # Far from the bounds, the membership underflows in float32.
        values = tf.cast(frames[..., self.field], tf.float64)
        sharpness = 1 / self.SOFTNESS
        low_term = tf.exp((low - values) * (sharpness / (high - low)))
        # The product of the two exponentials is constant, because a + b is.
        product = math.exp(-sharpness)
        return 1 / (1 + product + low_term + product / low_term)

    def score_frames(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        memberships = [self._compute_membership(frames) for frames in (truth, prediction)]
        if (weights := self._compute_weights(truth)) is not None:
            memberships = [apply_weights(m, weights[..., self.field]) for m in memberships]
        intersection = tf.reduce_sum(tf.minimum(*memberships), [-2, -1]) + 1e-300
        union = tf.reduce_sum(tf.maximum(*memberships), [-2, -1]) + 1e-300
        return tf.cast(intersection / union, tf.float32)


class MassError(FrameMetric):
    """Equations 6 and 7: the relative error in the sum of `field`.

    By default that is the paper's CM. With the cell `volumes` (x, y), and the normalized value
    `zero` of zero density, it is the error in physical mass.
    """

    def __init__(
        self, field: int, volumes: np.ndarray | float = 1.0, zero: float = 0.0, name: str = "cm"
    ) -> None:
        super().__init__(name)
        self.field = field
        self.volumes = np.float32(volumes)
        self.zero = zero

    def _compute_mass(self, frames: tf.Tensor, zero: float) -> tf.Tensor:
        return tf.reduce_sum((frames[..., self.field] - zero) * self.volumes, [-2, -1])

    def get_exclusion_mask(self, truth: tf.Tensor) -> tf.Tensor:
        return self._compute_mass(truth, self.zero) <= 0

    def score_frames(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        error = tf.abs(self._compute_mass(prediction - truth, 0.0)) / self._compute_mass(
            truth, self.zero
        )
        return tf.where(self.get_exclusion_mask(truth), np.nan, error)


class ShockFrontError(FrameMetric):
    """Equations 8–12, along `axis` (0 for x), as a fraction of the domain's length.

    Searching from the impact side, as the paper does, finds the rear of the loaded zone; `leading`
    searches from the far side. A front that the prediction lacks counts as at the last cell.
    """

    MIN_PROFILE_RANGE = 1e-6

    def __init__(self, field: int, axis: int = 0, leading: bool = False, name: str = "sfe") -> None:
        super().__init__(name)
        self.field = field
        self.axis = axis
        self.leading = leading

    def _compute_profile(self, frames: tf.Tensor) -> tf.Tensor:
        profile = tf.reduce_mean(frames[..., self.field], -1 - self.axis)
        padded = tf.concat([profile[..., :1], profile, profile[..., -1:]], -1)
        smooth = (padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]) / 3
        return smooth[..., ::-1] if self.leading else smooth

    def _compute_levels(self, truth: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the true profile's 5th percentile and its maximum."""
        profile = self._compute_profile(truth)
        # In descending order. Tracing `tf.sort` takes many times longer.
        ordered = tf.math.top_k(profile, profile.shape[-1]).values
        index, fraction = divmod(0.05 * (profile.shape[-1] - 1), 1)
        lower = ordered[..., -1 - int(index)]
        upper = ordered[..., -2 - int(index)]
        return lower + fraction * (upper - lower), ordered[..., 0]

    def _locate_fronts(self, truth: tf.Tensor, *runs: tf.Tensor) -> list[tf.Tensor]:
        """Return the exclusion mask, then the index of the first loaded cell in each of `runs`.

        Each has shape (...). The index is infinite where no cell is loaded.
        """
        low, high = self._compute_levels(truth)
        threshold = (low + 0.5 * (high - low))[..., None]
        indices = np.arange(truth.shape[self.axis - 3], dtype=np.float32)
        fronts = [
            tf.reduce_min(tf.where(self._compute_profile(frames) >= threshold, indices, np.inf), -1)
            for frames in runs
        ]
        return [high - low < self.MIN_PROFILE_RANGE, *fronts]

    def get_exclusion_mask(self, truth: tf.Tensor) -> tf.Tensor:
        return self._locate_fronts(truth)[0]

    def get_missing_mask(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        """Return whether each frame has a true front but no predicted one, shape (...)."""
        is_excluded, front = self._locate_fronts(truth, prediction)
        return tf.math.is_inf(front) & ~is_excluded

    def score_frames(self, truth: tf.Tensor, prediction: tf.Tensor) -> tf.Tensor:
        cell_count = truth.shape[self.axis - 3]
        is_excluded, *fronts = self._locate_fronts(truth, truth, prediction)
        true_front, predicted_front = (tf.minimum(front, cell_count - 1.0) for front in fronts)
        return tf.where(is_excluded, np.nan, tf.abs(predicted_front - true_front) / cell_count)


def _compute_grid_mean(frames: tf.Tensor, weights: tf.Tensor | None) -> tf.Tensor:
    return tf.reduce_mean(tf.reduce_mean(apply_weights(frames, weights), -3), -2)


def compute_grid_variance(frames: tf.Tensor, weights: tf.Tensor | None = None) -> tf.Tensor:
    """Return the population variance (..., field) of `frames` (..., x, y, field).

    Args:
        weights: The result of `compute_cell_weights`.
    """
    # Whole rows broadcast many times faster than single cells.
    row = tf.zeros(tf.shape(frames)[-2:]) + _compute_grid_mean(frames, weights)[..., None, None, :]
    return _compute_grid_mean(tf.math.squared_difference(frames, row), weights)


def create_metrics(frame_spec: FrameSpec) -> dict[str, FrameMetric]:
    """Return, by name, each metric whose fields and description `frame_spec` supplies."""
    description = frame_spec.description
    normalizer = frame_spec.normalizer
    material = frame_spec.get_field_index("material")
    density = frame_spec.get_field_index("density")
    pressure = frame_spec.get_field_index("pressure")

    def normalize_value(value: float, field: int) -> float:
        return float((value - normalizer.minimum[field]) / normalizer.span[field])

    metrics: list[FrameMetric] = [MeanSquaredError()]
    if material is not None and description.material_bounds:
        low, high = (normalize_value(bound, material) for bound in description.material_bounds)
        metrics.append(SoftIoU(material, (low, high)))
    metrics.append(StructuralSimilarity())
    if density is not None:
        metrics.append(MassError(density))
    if pressure is not None and description.impact_axis:
        axis = "xy".index(description.impact_axis)
        metrics.append(ShockFrontError(pressure, axis))
        metrics.append(ShockFrontError(pressure, axis, leading=True, name="leading_front_error"))
    if density is not None and (volumes := frame_spec.volume_fractions) is not None:
        metrics.append(MassError(density, volumes, normalize_value(0, density), "mass_error"))
    for metric in metrics:
        metric.frame_spec = frame_spec
    return {metric.name: metric for metric in metrics}
