"""Which design parameters the initial state shows, so that the network need not be given them.

A parameter counts as hidden unless there is evidence. Giving a visible one to the network only
invites memorization, whereas withholding a hidden one makes its effect unlearnable.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from mstm_tf.core.errors import InvalidDesignError
from mstm_tf.core.trajectory import select_fields
from mstm_tf.data.dataset import Dataset
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card

_MIN_CHANGE = 0.01
"""The normalized change of some cell, over a parameter's range, that makes it visible."""
_MIN_CORRELATION = 0.95
_SIGNIFICANCE_LEVEL = 1e-3
_MAX_RUNS = 32
_MAX_CELLS_PER_AXIS = 64


def find_visible_parameters(card: Card, dataset: Dataset) -> list[str]:
    """Return the parameters of `card.design` that the first frame of a training run shows."""
    runs = dataset.manifest.get_runs("train")[:_MAX_RUNS]
    names = [name for name in card.design if name in runs[0].design]
    if recipe := card.description.recipe:
        experiment = Experiment(recipe)
        if experiment.problem.ranges.keys() == runs[0].design.keys():
            return [n for n in names if _changes_initial_state(card, experiment, runs[0].design, n)]
    if not names:
        return []
    features = np.stack(
        [_compute_features(dataset.read_frames(run, card.fields, 0, 1)[0]) for run in runs]
    )
    return [n for n in names if _has_correlated_feature(features, [run.design[n] for run in runs])]


def _changes_initial_state(
    card: Card, experiment: Experiment, design: dict[str, float], name: str
) -> bool:
    bounds = card.design_scaling[card.design.index(name)]
    try:
        low, high = (experiment.initial(design | {name: value}) for value in bounds)
    except InvalidDesignError:
        return False
    change = select_fields(high - low, experiment.outline(design).fields, card.fields)
    return bool((np.abs(change) > _MIN_CHANGE * card.frame_spec.normalizer.span).any())


def _compute_features(frame: np.ndarray) -> np.ndarray:
    """Return a sample of the cells of `frame` (x, y, field), and its means along each axis."""
    x_step, y_step = (-(-count // _MAX_CELLS_PER_AXIS) for count in frame.shape[:2])
    parts = (frame[::x_step, ::y_step], frame.mean(0), frame.mean(1), frame.mean((0, 1)))
    return np.concatenate([part.ravel() for part in parts])


def _has_correlated_feature(features: np.ndarray, values: Sequence[float]) -> bool:
    """Return whether a column of `features` (run, feature) is nearly monotonic in `values`."""
    ranks = np.unique(stats.rankdata(features[:, np.ptp(features, axis=0) > 0], axis=0), axis=1)
    if not ranks.size or not np.ptp(values):
        return False
    correlations, p_values = stats.pearsonr(ranks, stats.rankdata(values)[:, None])
    # With few runs, one of many features is monotonic by chance: 2 of n! orders are.
    orders = float(np.prod(np.arange(1.0, len(values) + 1)))
    is_significant = np.maximum(p_values, 2 / orders) * ranks.shape[1] < _SIGNIFICANCE_LEVEL
    return bool((is_significant & (np.abs(correlations) > _MIN_CORRELATION)).any())
