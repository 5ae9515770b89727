"""Grids of predictions over pairs of design parameters."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mstm_tf.search.objectives import OptimizationProblem, Trial
from mstm_tf.search.space import DesignSpace, EvaluateDesigns

_MAX_DESIGNS = 256
_MAX_PARAMETERS = 3
_SIDE_BOUNDS = (6, 32)


@dataclass(frozen=True)
class ResponseMap:
    """Trials on a grid over one or two parameters. The last of `axes` varies fastest."""

    axes: dict[str, list[float]]
    trials: list[Trial]


def select_map_parameters(
    space: DesignSpace, problem: OptimizationProblem, trials: Sequence[Trial]
) -> list[str]:
    """Return the three free parameters with the steepest linear effect on the first objective."""
    names = list(space.ranges)
    if len(names) > _MAX_PARAMETERS and problem.names:
        values = np.array([trial.predicted[problem.names[0]] for trial in trials])
        points = np.array([[*space.encode_design(trial.design), 1] for trial in trials])
        is_defined = np.isfinite(values)
        slopes = dict(zip(names, np.linalg.lstsq(points[is_defined], values[is_defined])[0]))
        names.sort(key=lambda name: -abs(slopes[name]))
    return names[:_MAX_PARAMETERS]


def compute_response_maps(
    space: DesignSpace,
    names: Sequence[str],
    center: Mapping[str, float],
    evaluate_designs: EvaluateDesigns,
    budget: int,
) -> list[ResponseMap]:
    """Evaluate a grid through `center` over the whole ranges of each pair of `names`.

    The grids have up to `budget` designs in all, but at least 6 values along each axis.
    """
    groups = list(itertools.combinations(names, min(len(names), 2))) if names else []
    maps = []
    for group in groups:
        side = (min(budget, _MAX_DESIGNS) / len(groups)) ** (1 / len(group))
        count = int(np.clip(side, *_SIDE_BOUNDS))
        axes = {name: _create_axis(*space.ranges[name], center[name], count) for name in group}
        grid = [
            {**center, **dict(zip(group, values))} for values in itertools.product(*axes.values())
        ]
        maps.append(ResponseMap(axes, evaluate_designs(grid)))
    return maps


def _create_axis(low: float, high: float, center: float, count: int) -> list[float]:
    """Return `count` values from `low` to `high`, of which the nearest inner one is `center`."""
    values = np.linspace(low, high, count)
    if low < center < high:
        values[1 + np.abs(values[1:-1] - center).argmin()] = center
    return values.tolist()
