"""The predictors that a surrogate must beat to be worth training."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.linalg.blas import saxpy

from mstm_tf.data.dataset import Dataset
from mstm_tf.models.predictor import ParameterBatch, Predictor

DATA_ONLY_BASELINES = ("persistence", "mean_trajectory", "design_interpolation")
_CACHE_BYTES = 2**30


class TrainingRunCache:
    """The training runs of `dataset`. Those that fit in 1 GiB are read only once."""

    def __init__(self, dataset: Dataset, fields: Sequence[str]) -> None:
        self._dataset = dataset
        self._fields = fields
        self.runs = dataset.manifest.get_runs("train")
        self._frames_by_index: dict[int, np.ndarray] = {}
        self._free_bytes = _CACHE_BYTES

    def get_frames(self, index: int) -> np.ndarray:
        """Return the frames of `runs[index]`, shape (time, x, y, field)."""
        if index in self._frames_by_index:
            return self._frames_by_index[index]
        frames = self._dataset.read_frames(self.runs[index], self._fields)
        # Each batch scans the runs in order, so LRU eviction would never produce a hit.
        if frames.nbytes <= self._free_bytes:
            self._frames_by_index[index] = frames
            self._free_bytes -= frames.nbytes
        return frames


class Persistence:
    """Repeats the last seed frame."""

    def predict_frames(self, seed: np.ndarray, steps: int, designs: ParameterBatch) -> np.ndarray:
        return np.broadcast_to(seed[:, -1:], (len(seed), steps, *seed.shape[2:]))


class MeanTrajectory:
    """The mean of the training runs at each frame index, over those that are long enough."""

    def __init__(self, cache: TrainingRunCache) -> None:
        self._cache = cache

    @cached_property
    def _mean_frames(self) -> np.ndarray:
        runs = self._cache.runs
        counts = np.zeros(max(run.frame_count for run in runs), np.float32)
        total = np.zeros((len(counts), *self._cache.get_frames(0).shape[1:]), np.float32)
        for index, run in enumerate(runs):
            counts[: run.frame_count] += 1
            total[: run.frame_count] += self._cache.get_frames(index)
        return total / counts[:, None, None, None]

    def predict_frames(self, seed: np.ndarray, steps: int, designs: ParameterBatch) -> np.ndarray:
        frames = _slice_with_padding(self._mean_frames, seed.shape[1], steps)
        return np.broadcast_to(frames, (len(seed), *frames.shape))


class DesignInterpolation:
    """Radial basis interpolation between the training runs nearest in `parameter_names`."""

    _NEIGHBOR_COUNT = 48

    def __init__(self, cache: TrainingRunCache, parameter_names: Sequence[str]) -> None:
        self._cache = cache
        self._names = parameter_names
        self._points = np.array(
            [[run.parameters[n] for n in parameter_names] for run in cache.runs]
        )
        self._scale = np.ptp(self._points, axis=0)

    def compute_weights(self, point: np.ndarray) -> dict[int, float]:
        """Return the weight of each neighboring training run, by index, at `point` (parameter,)."""
        offsets = (self._points - point) / self._scale
        neighbors = np.argsort(np.linalg.norm(offsets, axis=1), kind="stable")[
            : self._NEIGHBOR_COUNT
        ]
        offsets = offsets[neighbors]
        # A thin-plate spline needs runs that span the design space.
        has_full_rank = np.linalg.matrix_rank(offsets - offsets[0], 1e-6) == len(point)
        kernel = "thin_plate_spline" if has_full_rank else "linear"
        spline = RBFInterpolator(offsets, np.eye(len(neighbors)), kernel=kernel, smoothing=1e-8)
        return dict(zip(neighbors.tolist(), spline(np.zeros((1, len(point))))[0].tolist()))

    def predict_frames(self, seed: np.ndarray, steps: int, designs: ParameterBatch) -> np.ndarray:
        points = np.array([[design[name] for name in self._names] for design in designs])
        weights_by_row = list(map(self.compute_weights, points))
        predictions = np.zeros((len(seed), steps, *seed.shape[2:]), np.float32)
        for index in sorted(set().union(*weights_by_row)):
            frames = _slice_with_padding(self._cache.get_frames(index), seed.shape[1], steps)
            for prediction, weights in zip(predictions, weights_by_row):
                if index in weights:
                    # In place: NumPy would allocate a copy of the run for each product.
                    saxpy(frames.ravel(), prediction.ravel(), a=weights[index])
        return predictions


def create_baselines(
    fields: Sequence[str], training_dataset: Dataset | None, scored_dataset: Dataset
) -> dict[str, Predictor]:
    """Return, by name, each data-only baseline for `fields` that the two data sets support."""
    baselines: dict[str, Predictor] = {"persistence": Persistence()}
    available_names = scored_dataset.manifest.runs[0].design.keys()
    if training_dataset:
        cache = TrainingRunCache(training_dataset, fields)
        baselines["mean_trajectory"] = MeanTrajectory(cache)
        designs = [run.design for run in cache.runs]
        names = [name for name in designs[0] if len({design[name] for design in designs}) > 1]
        if names and set(names) <= available_names:
            baselines["design_interpolation"] = DesignInterpolation(cache, names)
    return baselines


def _slice_with_padding(frames: np.ndarray, start: int, count: int) -> np.ndarray:
    """Return `count` frames from `start`, repeating the last frame past the end."""
    if start + count <= len(frames):
        return frames[start : start + count]
    return frames[np.minimum(np.arange(start, start + count), len(frames) - 1)]
