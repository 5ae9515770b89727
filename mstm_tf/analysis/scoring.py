"""Scoring whole rollouts. The model, the baselines and validation share one scorer."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mstm_tf.analysis.masking import clear_masked_cells, compute_cell_weights
from mstm_tf.analysis.metrics import compute_grid_variance, create_metrics
from mstm_tf.analysis.physical_metrics import (
    PHYSICAL_CHECKS,
    compute_drifts,
    compute_history_error,
    compute_masked_statistics,
)
from mstm_tf.data.manifest import RunEntry
from mstm_tf.framework import tf
from mstm_tf.models.normalization import FrameSpec

_VRMSE_EPSILON = 1e-7


class Scorer:
    """Computes every score of each frame of a rollout.

    Attributes:
        metrics: The paper's metrics that apply to `frame_spec`, by name.
    """

    def __init__(self, frame_spec: FrameSpec) -> None:
        self._frame_spec = frame_spec
        self.metrics = create_metrics(frame_spec)
        spec = tf.TensorSpec([None, *frame_spec.shape])
        function = tf.function(self._compute_scores, autograph=False)
        self._graph = function.get_concrete_function(spec, spec)

    def score_frames(self, truth: np.ndarray, prediction: np.ndarray) -> dict[str, np.ndarray]:
        """Compute the metrics of physical frames (time, x, y, field).

        Returns:
            Arrays (time,) or (time, field); NaN where a metric does not apply.
        """
        scores = self._graph(*map(tf.constant, self._clear_masked_cells(truth, prediction)))
        return {name: values.numpy() for name, values in scores.items()}

    def score_rollout(
        self, truth: np.ndarray, prediction: np.ndarray, first_frame: int
    ) -> dict[str, np.ndarray]:
        """Compute the metrics and the physical errors of a whole run, from `first_frame` on."""
        truth, prediction = self._clear_masked_cells(truth, prediction)
        scored_frames = (truth[first_frame:], prediction[first_frame:])
        drifts = compute_drifts(self._frame_spec, truth, prediction)
        return (
            self.score_frames(*scored_frames)
            | compute_masked_statistics(self._frame_spec, *scored_frames)
            | {name: values[first_frame:] for name, values in drifts.items()}
        )

    def _clear_masked_cells(self, truth: np.ndarray, prediction: np.ndarray) -> list[np.ndarray]:
        return [clear_masked_cells(self._frame_spec, truth, f) for f in (truth, prediction)]

    def _compute_scores(self, truth: tf.Tensor, prediction: tf.Tensor) -> dict[str, tf.Tensor]:
        normalizer = self._frame_spec.normalizer
        frames = [normalizer.normalize_frames(tensor) for tensor in (truth, prediction)]
        scores = {name: metric.score_frames(*frames) for name, metric in self.metrics.items()}
        for name in ("mse", "ssim"):
            scores[f"field_{name}"] = self.metrics[name].score_fields(*frames)
        if "sfe" in self.metrics:
            scores["front_missing"] = self.metrics["sfe"].get_missing_mask(*frames)
        # The Well's VRMSE uses physical values and the sample variance.
        cell_count = math.prod(self._frame_spec.grid_shape)
        weights = compute_cell_weights(self._frame_spec, frames[0])
        variance = compute_grid_variance(frames[0], weights) * cell_count / (cell_count - 1)
        squared_span = normalizer.span.astype(np.float64) ** 2
        mse = tf.cast(scores["field_mse"], tf.float64) * squared_span
        variance = tf.cast(variance, tf.float64) * squared_span
        return scores | {"field_vrmse": tf.sqrt(mse / (variance + _VRMSE_EPSILON))}


@dataclass
class ScoreTable:
    """One predictor's scores.

    Attributes:
        diverged_runs: The names of the runs that have no scores.
        values: For each score, an array (time,) or (time, field) for each of `runs`.
    """

    runs: list[RunEntry] = field(default_factory=list)
    diverged_runs: list[str] = field(default_factory=list)
    values: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))

    def add_run(self, run: RunEntry, scores: Mapping[str, np.ndarray]) -> None:
        """Append the result of `Scorer.score_rollout` for `run`."""
        self.runs.append(run)
        for name, array in scores.items():
            self.values[name].append(array)

    def stack_scores(self, name: str) -> np.ndarray:
        """Return one score as (run, time) or (run, time, field), padding short runs with NaN."""
        rows = self.values[name]
        table = np.full((len(rows), *max(row.shape for row in rows)), np.nan)
        for padded_row, row in zip(table, rows):
            padded_row[: len(row)] = row
        return table

    def summarize_scores(
        self, frame_spec: FrameSpec, metric_names: Sequence[str]
    ) -> dict[str, Any]:
        """Return this predictor's part of `metrics.json`; see docs/reference/outputs.md."""
        summary: dict[str, Any] = {"scored_runs": len(self.runs), "failed_runs": self.diverged_runs}
        if not self.runs:
            return summary
        for name in metric_names:
            excluded_count = int(sum(np.isnan(row).sum() for row in self.values[name]))
            summary[name] = _summarize_values(self.stack_scores(name))
            summary[name]["frames_left_out"] = excluded_count
        for name in PHYSICAL_CHECKS:
            if name in self.values:
                table = self.stack_scores(name)
                summary.setdefault(name, _summarize_values(table))
                summary[name]["max"] = float(np.fmax.reduce(table, None))
        for name, key in (("front_missing", "fronts_missing"), ("mask_empty", "empty_masks")):
            if name in self.values:
                summary[key] = int(np.nansum(self.stack_scores(name)))
        if "mask_iou" in self.values:
            summary["mask_iou"] = _summarize_values(self.stack_scores("mask_iou"))
        return summary | {
            "fields": {
                name: self._summarize_field(frame_spec, index)
                for index, name in enumerate(frame_spec.fields)
            },
            "per_frame": {
                name: _summarize_values(self.stack_scores(name), 0) for name in metric_names
            },
            "per_run_mse": {
                run.name: float(row.mean()) for run, row in zip(self.runs, self.values["mse"])
            },
        }

    def _summarize_field(self, frame_spec: FrameSpec, index: int) -> dict[str, Any]:
        def get_table(name: str) -> np.ndarray:
            return self.stack_scores(name)[..., index]

        summary: dict[str, Any] = {
            name: _summarize_values(get_table(f"field_{name}")) for name in ("mse", "ssim", "vrmse")
        }
        span = float(frame_spec.normalizer.span[index])
        deviation = frame_spec.normalizer.deviation[index]
        rmse = math.sqrt(summary["mse"]["mean"]) * span
        mse_by_frame, _ = compute_moments(get_table("field_mse"), 0)
        per_frame = {"mse": mse_by_frame.tolist(), "rmse": (np.sqrt(mse_by_frame) * span).tolist()}
        summary |= {
            "units": frame_spec.description.units.get(frame_spec.fields[index]),
            "rmse": rmse,
            "nrmse": rmse / deviation if deviation else None,
            "per_frame": per_frame,
        }
        for name in ("masked_difference", "masked_rmse", "masked_relative_rmse", "masked_r2"):
            if name in self.values:
                summary[name] = _summarize_values(get_table(name))
        for name in ("masked_mean", "masked_std", "mass_average"):
            keys = (f"{name}_true", f"{name}_predicted")
            if keys[0] in self.values:
                errors = map(compute_history_error, *(self.values[key] for key in keys))
                summary[f"{name}_error"] = _summarize_values(np.array([e[index] for e in errors]))
                per_frame |= {key: compute_moments(get_table(key), 0)[0].tolist() for key in keys}
        return summary


def compute_moments(values: np.ndarray, axis: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation along `axis`, ignoring NaN; NaN if all are."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmean(values, axis), np.nanstd(values, axis)


def _summarize_values(values: np.ndarray, axis: int | None = None) -> dict[str, Any]:
    mean, deviation = compute_moments(values, axis)
    return {"mean": mean.tolist(), "std": deviation.tolist()}
