"""The true gauge histories of the runs that a model was trained on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mstm_tf.analysis.emulator import Emulator
from mstm_tf.analysis.measurement import get_histories
from mstm_tf.analysis.readings import TRACE_SUFFIX, Source
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card
from mstm_tf.models.model_directory import resolve_model_directory
from mstm_tf.workflows.datasets import find_training_dataset
from mstm_tf.workflows.design_spaces import create_trained_space

MAX_RUNS = 1000
"""The cost of a Gaussian process grows as the cube of its runs."""


def read_training_histories(
    card: Card, model: Path, history: str
) -> Iterator[tuple[dict[str, float], GaugeHistories | None]]:
    """Yield each run's design and histories: from the data set, or else the model's emulator.

    The emulator's traces are coarser in time, and are yielded only if it has `history`.
    """
    if dataset := find_training_dataset(card, model):
        for entry in dataset.manifest.runs[:MAX_RUNS]:
            histories = dataset.get_metadata(entry).gauge_histories
            if not (histories and history in histories.columns):
                histories = get_histories(dataset.read_trajectory(entry))
            yield entry.design, histories
    elif card.calibration and card.calibration.has_emulator:
        yield from _read_traces(card, model, history)


def _read_traces(
    card: Card, model: Path, history: str
) -> Iterator[tuple[dict[str, float], GaugeHistories]]:
    emulator = Emulator.read(resolve_model_directory(model))
    index = emulator.index
    regression = emulator.select_regression(history + TRACE_SUFFIX, [Source.DESIGN])
    recipe = card.description.recipe
    # The emulator does not store each run's duration.
    if not regression or ("dt" in card.design and not recipe):
        return
    # A trace has a regression only if all runs have the same frame count.
    step_count = index.frame_counts[0] - 1
    constants = create_trained_space(card, model, {}).fixed
    experiment = Experiment(recipe) if recipe else None
    for row, trace in zip(regression.rows, emulator.targets[regression.key]):
        design = {**constants, **dict(zip(index.parameter_names, index.designs[row]))}
        dt = (
            experiment.outline(design).parameters["dt"]
            if experiment
            else np.mean(card.ranges["dt"])
        )
        times = index.start_time + np.linspace(0, dt * step_count, len(trace))
        yield design, GaugeHistories(times, {history: trace.astype(float)})
