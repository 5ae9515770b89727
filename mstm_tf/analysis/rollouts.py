"""Rolling out the runs of a data set in batches, so that memory does not grow with their number."""

import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import joblib
import numpy as np

from mstm_tf.analysis.coarse_runs import CoarseReader
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import RunEntry
from mstm_tf.models.normalization import FrameSpec, Normalizer
from mstm_tf.models.predictor import Predictor, TrainedPredictor

_BATCH_BYTES = 2**27
_MAX_BATCH_SIZE = 16


class RunBatch(NamedTuple):
    """Runs, and the true frames (time, x, y, field) of each, with its coarse run if any."""

    runs: Sequence[RunEntry]
    truths: list[np.ndarray]
    coarse_runs: list[Trajectory] | None = None


class Rollout(NamedTuple):
    """A run's true and predicted frames, each of shape (time, x, y, field).

    Attributes:
        prediction: Includes the seed frames. None if the rollout diverged.
    """

    run: RunEntry
    truth: np.ndarray
    prediction: np.ndarray | None


def get_batch_size(frame_spec: FrameSpec, frame_count: int) -> int:
    """Return how many runs of `frame_count` frames to roll out together."""
    run_bytes = 4 * frame_count * math.prod(frame_spec.shape)
    return min(max(_BATCH_BYTES // run_bytes, 1), _MAX_BATCH_SIZE)


def read_batches(
    frame_spec: FrameSpec,
    dataset: Dataset,
    runs: Sequence[RunEntry],
    read_coarse: CoarseReader | None = None,
) -> Iterator[RunBatch]:
    """Yield the fields of `frame_spec` for `runs` in batches, and read one batch ahead."""

    def read_batch(batch_runs: Sequence[RunEntry]) -> RunBatch:
        truths = [dataset.read_frames(run, frame_spec.fields) for run in batch_runs]
        if not read_coarse:
            return RunBatch(batch_runs, truths)
        # The solver releases the GIL.
        parallel = joblib.Parallel(-1, prefer="threads")
        return RunBatch(batch_runs, truths, parallel(map(joblib.delayed(read_coarse), batch_runs)))

    batch_size = get_batch_size(frame_spec, max((run.frame_count for run in runs), default=1))
    batches = itertools.batched(runs, batch_size, strict=False)
    with ThreadPoolExecutor(1) as executor:
        yield from executor.map(read_batch, batches, buffersize=1)


def predict_batch(
    predictor: Predictor, normalizer: Normalizer, seed_length: int, batch: RunBatch
) -> Iterator[Rollout]:
    """Yield each run of `batch`, predicted from its first `seed_length` frames."""
    seeds = np.stack([truth[:seed_length] for truth in batch.truths])
    steps = max(map(len, batch.truths)) - seed_length
    predictions = predictor.predict_frames(seeds, steps, [run.parameters for run in batch.runs])
    for run, truth, seed, frames in zip(batch.runs, batch.truths, seeds, predictions):
        frames = frames[: run.frame_count - seed_length]
        yield Rollout(run, truth, prepend_seed_frames(normalizer, seed, frames))


def predict_from_coarse(
    predictor: TrainedPredictor | None, normalizer: Normalizer, batch: RunBatch
) -> Iterator[Rollout]:
    """Yield each run of `batch` as its coarse run, corrected if there is a `predictor`."""
    for run, truth, coarse in zip(batch.runs, batch.truths, batch.coarse_runs or (), strict=True):
        frames = coarse.frames
        if predictor:
            (frames,) = predictor.correct_frames(frames[None], [run.parameters])
        yield Rollout(run, truth, prepend_seed_frames(normalizer, truth[:1], frames[1:]))


def predict_from_window(predictor: TrainedPredictor, batch: RunBatch) -> Iterator[Rollout]:
    """Yield each run of `batch`, as validation and the scores predict it."""
    card = predictor.card
    if card.architecture.corrects_coarse_runs:
        return predict_from_initial(predictor, batch)
    return predict_batch(predictor, card.frame_spec.normalizer, card.window, batch)


def predict_from_initial(predictor: TrainedPredictor, batch: RunBatch) -> Iterator[Rollout]:
    """Yield each run of `batch`, predicted without any true frame but the first."""
    normalizer = predictor.card.frame_spec.normalizer
    if predictor.card.architecture.corrects_coarse_runs:
        return predict_from_coarse(predictor, normalizer, batch)
    return predict_batch(predictor, normalizer, 1, batch)


def prepend_seed_frames(
    normalizer: Normalizer, seed: np.ndarray, frames: np.ndarray
) -> np.ndarray | None:
    """Concatenate `seed` and the predicted `frames` in time; None if those diverged."""
    return None if normalizer.has_diverged(frames) else np.concatenate([seed, frames])
