"""Measuring finished runs, and a network's rollouts of them, for the emulator and the reports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from mstm_tf.analysis.coarse_runs import CoarseReader
from mstm_tf.analysis.gauges import create_predicted_run
from mstm_tf.analysis.quantities import CustomQuantities, Quantity, define_quantities
from mstm_tf.analysis.readings import Sample, Source, Values, measure_values
from mstm_tf.analysis.rollouts import RunBatch, predict_from_initial, read_batches
from mstm_tf.core.errors import IncompatibleDataError
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import RunEntry
from mstm_tf.models.card import Card
from mstm_tf.models.predictor import TrainedPredictor


def define_model_quantities(
    card: Card, custom: CustomQuantities | None = None
) -> dict[str, Quantity]:
    """Return the quantities that the model of `card` predicts, then `custom`."""
    return define_quantities(card.description, card.fields, custom, card.recorded_gauges)


def lacks_gauge_histories(card: Card, coarse: Trajectory) -> bool:
    """Return whether `coarse` has no recorded histories, although a corrector's own runs had."""
    return bool(card.coarse and card.coarse.has_gauge_histories and not coarse.gauge_histories)


def measure_coarse_run(
    card: Card, quantities: Mapping[str, Quantity], coarse: Trajectory
) -> Values:
    """Return the readings of `coarse`, taken as in training: from its histories or its frames.

    Raises:
        IncompatibleDataError: It `lacks_gauge_histories`. The emulator's corrections of recorded
            peaks do not apply to the peaks of frames.
    """
    if lacks_gauge_histories(card, coarse):
        raise IncompatibleDataError(
            f"{coarse.name}: the coarse run has no gauge histories, but the model predicts its "
            "quantities from them; add its gauge table"
        )
    if not coarse.gauge_histories or (card.coarse and not card.coarse.has_gauge_histories):
        coarse = create_predicted_run(coarse, coarse.frames, card.has_true_peaks)
    return measure_values(quantities, coarse)


def measure_batch(
    card: Card,
    quantities: Mapping[str, Quantity],
    dataset: Dataset,
    batch: RunBatch,
    predictions: Sequence[np.ndarray | None],
) -> Iterator[Sample]:
    """Yield a sample for each run of `batch`, which is from `dataset`.

    Args:
        predictions: The network's frames for each run, from its initial state; None if it
            diverged. It is empty if the network has not run.
    """
    rows = zip_longest(batch.runs, batch.truths, batch.coarse_runs or (), predictions)
    for run, frames, coarse, prediction in rows:
        metadata = dataset.get_metadata(run, card.fields).drop_stale_histories(card.description)
        metadata = replace(metadata, description=card.description)
        truth = measure_values(quantities, metadata.with_frames(frames))
        readings: dict[Source, Values] = {
            Source.INITIAL: {name: truth[name] for name, q in quantities.items() if q.is_initial},
            Source.DESIGN: {},
        }
        if coarse:
            readings[Source.COARSE] = measure_coarse_run(card, quantities, coarse)
        if prediction is not None:
            predicted_run = create_predicted_run(metadata, prediction, card.has_true_peaks)
            readings[Source.NETWORK] = measure_values(quantities, predicted_run)
        fingerprint = run.compute_fingerprint(card.fields)
        yield Sample(run.name, fingerprint, run.design, metadata.times, truth, readings)


def collect_samples(
    card: Card,
    quantities: Mapping[str, Quantity],
    dataset: Dataset,
    runs: Sequence[RunEntry],
    read_coarse: CoarseReader | None,
    predictor: TrainedPredictor | None = None,
) -> Iterator[Sample]:
    """Yield a sample for each of `runs`, with the readings of `predictor` if it is given."""
    for batch in read_batches(card.frame_spec, dataset, runs, read_coarse):
        predictions: list[np.ndarray | None] = []
        if predictor:
            predictions = [rollout.prediction for rollout in predict_from_initial(predictor, batch)]
        yield from measure_batch(card, quantities, dataset, batch, predictions)
