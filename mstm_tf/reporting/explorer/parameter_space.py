"""What the page needs once: the parameters' ranges, and where the real runs lie."""

from typing import Any

import numpy as np

from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.explorer.catalog import RunCatalog
from mstm_tf.search.space import DesignSpace

_MIN_SLIDER_STEP_COUNT = 60


def describe_parameter_space(catalog: RunCatalog, display_units: DisplayUnits) -> dict[str, Any]:
    """Return the sliders, the real runs and the first design to show, in the data's units."""
    ranges = _get_ranges(catalog)
    points = _list_points(catalog, list(ranges))
    parameters = []
    for name, (low, high) in ranges.items():
        step = _compute_slider_step(high - low)
        conversion = display_units.get_conversion(catalog.description.units.get(name, ""))
        center = float(f"{round((low + high) / 2 / step) * step:.12g}") if high > low else low
        parameters.append(
            {"name": name, "low": low, "high": high, "step": step, "center": center}
            | conversion._asdict()
        )
    return {"parameters": parameters, "points": points}


def _get_ranges(catalog: RunCatalog) -> dict[str, tuple[float, float]]:
    if not catalog.supports_designs:
        designs = [run.design for run in catalog.runs.values()]
        return {n: (min(d[n] for d in designs), max(d[n] for d in designs)) for n in designs[0]}
    model = catalog.get_model()
    space = DesignSpace.from_model(model.card, model.experiment.problem, {}, [])
    bounds = dict(space.ranges) | {name: (value, value) for name, value in space.fixed.items()}
    return {name: bounds[name] for name in model.experiment.problem.ranges}


def _list_points(catalog: RunCatalog, names: list[str]) -> list[dict[str, Any]]:
    """Return the runs on disk, and then the training designs that are not among them."""
    columns = catalog.model.card.training_parameters if catalog.model else {}
    training_rows = list(zip(*(columns.get(name, ()) for name in names)))
    training_designs = np.reshape(training_rows, (len(training_rows), len(names)))
    is_on_disk = np.zeros(len(training_rows), bool)
    points = []
    for run in catalog.runs.values():
        values = [run.design[name] for name in names]
        matches = np.isclose(training_designs, values, atol=0).all(1)
        is_on_disk |= matches
        points.append({"name": run.name, "values": values, "is_training": bool(matches.any())})
    return points + [
        {"name": None, "values": values, "is_training": True}
        for values, is_listed in zip(training_rows, is_on_disk)
        if catalog.supports_designs and not is_listed
    ]


def _compute_slider_step(span: float) -> float:
    """Return 1, 2 or 5 times a power of ten, which gives 60 to 150 steps."""
    if not span:
        return 1.0
    mantissa, exponent = f"{span / _MIN_SLIDER_STEP_COUNT:.6e}".split("e")
    return float(f"{max(digit for digit in (1, 2, 5) if digit <= float(mantissa))}e{exponent}")
