"""Validation by whole rollouts, since the best one-step model is often not the best at those."""

import math
from typing import NamedTuple

import numpy as np

from mstm_tf.analysis.coarse_runs import CoarseReader
from mstm_tf.analysis.rollouts import predict_from_window, read_batches
from mstm_tf.analysis.scoring import Scorer
from mstm_tf.data.dataset import Dataset
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.training.cluster import Cluster


class ValidationResult(NamedTuple):
    """The outcome of one validation.

    Attributes:
        scores: The mean of each metric. If a rollout diverged, `mse` is infinite.
        example: One run's true and predicted frames, each of shape (time, x, y, field).
    """

    scores: dict[str, float]
    example: tuple[np.ndarray, np.ndarray] | None


class Validator:
    """Scores `surrogate` on validation runs, divided among the workers.

    Args:
        read_coarse: Supplies the coarse runs, for a corrector.
    """

    def __init__(
        self, surrogate: Surrogate, cluster: Cluster, read_coarse: CoarseReader | None = None
    ) -> None:
        self._surrogate = surrogate
        self._cluster = cluster
        self._read_coarse = read_coarse
        self._scorer = Scorer(surrogate.frame_spec)

    def __call__(self, dataset: Dataset) -> ValidationResult:
        """Validate the current weights on `dataset`. All workers must call it together."""
        cluster = self._cluster
        runs = dataset.manifest.get_runs("valid")[cluster.worker_index :: cluster.worker_count]
        batches = read_batches(self._surrogate.frame_spec, dataset, runs, self._read_coarse)
        names = list(self._scorer.metrics)
        window = self._surrogate.card.window
        totals = np.zeros(len(names))
        counts = np.zeros(len(names))
        diverged_count = 0
        example = None
        for rollout in (
            r for batch in batches for r in predict_from_window(self._surrogate, batch)
        ):
            if rollout.prediction is None:
                diverged_count += 1
                continue
            frames = (rollout.truth[window:], rollout.prediction[window:])
            example = example or frames
            frame_scores = self._scorer.score_frames(*frames)
            table = np.array([frame_scores[name] for name in names], np.float64)
            totals += np.nansum(table, 1)
            counts += np.isfinite(table).sum(1)
        *sums, diverged_count = self._cluster.all_reduce_sum([*totals, *counts, diverged_count])
        scores = {
            name: float(total / count)
            for name, total, count in zip(names, sums, sums[len(names) :])
            if count
        }
        scores["diverged_runs"] = float(diverged_count)
        return ValidationResult(scores | ({"mse": math.inf} if diverged_count else {}), example)
