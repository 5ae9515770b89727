"""Predictions from another tool, read from a directory so that they can be scored."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mstm_tf.analysis.rollouts import Rollout, RunBatch, prepend_seed_frames
from mstm_tf.core.errors import IncompatibleDataError, InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.trajectory import select_fields
from mstm_tf.data.discovery import find_files
from mstm_tf.data.manifest import RunEntry
from mstm_tf.data.readers import read_file
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import validate_compatibility


class ExternalPredictions:
    """A file in `directory` for each of `runs`, under its name, with or without the seed frames.

    Args:
        card: The model whose fields and normalization the scores use.
        axes: The axis order, if the files hold plain arrays.

    Raises:
        InputError: A file is missing, or does not match the model or its run.
    """

    def __init__(
        self, directory: Path, card: Card, runs: Sequence[RunEntry], axes: str | None
    ) -> None:
        self._frame_spec = card.frame_spec
        self._window = card.window
        options = ReadOptions(
            card.read_options.names or card.fields, axes or card.read_options.axes
        )
        self._predictions = {
            prediction.name: prediction
            for path in find_files([directory])
            for prediction in read_file(path, options)
        }
        for run in runs:
            if not (prediction := self._predictions.get(run.name)):
                raise InputError(f"{directory}: holds no prediction for {run.name}")
            validate_compatibility(
                card,
                prediction.source,
                prediction.fields,
                prediction.grid_shape,
                prediction.description,
            )
            step_count = run.frame_count - card.window
            if len(prediction.times) not in (run.frame_count, step_count):
                raise IncompatibleDataError(
                    f"{prediction.source}: has {len(prediction.times)} frames; expected "
                    f"{run.frame_count}, or {step_count} without the seed frames"
                )

    def __call__(self, batch: RunBatch) -> Iterator[Rollout]:
        """Yield the stored prediction for each run of `batch`."""
        for run, truth in zip(batch.runs, batch.truths):
            stored = self._predictions[run.name].load()
            frames = stored.frames[self._window - run.frame_count :]
            frames = select_fields(frames, stored.fields, self._frame_spec.fields)
            seed = truth[: self._window]
            yield Rollout(
                run, truth, prepend_seed_frames(self._frame_spec.normalizer, seed, frames)
            )
