"""The workflow of `sensitivity`: predict space-filling designs, and analyze each quantity."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mstm_tf.analysis.quantities import list_scalar_names
from mstm_tf.analysis.readings import Source
from mstm_tf.analysis.response_surface import compute_interval_error, fit_response_surface
from mstm_tf.analysis.sensitivity import SensitivityResult, SobolAnalysis
from mstm_tf.core.errors import InputError
from mstm_tf.prediction.model import Model
from mstm_tf.workflows.calibration import validate_quantity_support
from mstm_tf.workflows.design_spaces import create_trained_space

_BATCH_SIZE = 32
_MAX_DESIGN_ONLY_ERROR = 0.1
"""As a fraction of a quantity's standard deviation. Such an error is 1% of its variance."""
_MIN_DEFINED_FRACTION = 0.9
_ROUND_OFF = 1e-5
"""A quantity that varies by less than this fraction of its size is constant."""


def analyze_sensitivity(
    model: Model, fixed: Mapping[str, float], design_count: int, seed: int
) -> SensitivityResult:
    """Compute the effect of each parameter that is not `fixed` on each scalar quantity.

    Raises:
        InputError: `fixed` is invalid, or the model cannot predict quantities from a design.
        DivergenceError: A rollout diverged.
    """
    validate_quantity_support(model)
    if not (model.emulator or model.card.description.recipe):
        raise InputError(
            f"{model.path}: was trained on another hydrocode's runs and has no emulator, so it "
            "cannot predict from a design; train it again, on 12 runs or more"
        )
    space = create_trained_space(model.card, model.path, fixed)
    designs = space.sample_designs(design_count, seed)
    points = np.array([space.encode_design(design) for design in designs])
    table = _predict_quantities(model, designs)

    units = model.card.description.units | {k: q.units for k, q in model.quantities.items()}
    result = SensitivityResult(space.ranges, space.fixed, units, {}, {}, {})
    analysis = SobolAnalysis(len(space.ranges), seed)
    for name in tqdm(list_scalar_names(model.quantities), "analyze", unit="quantity", disable=None):
        is_defined = np.isfinite(table[name].to_numpy())
        values, lows, highs = table.loc[is_defined, [name, f"{name}_low", f"{name}_high"]].values.T
        if is_defined.mean() < _MIN_DEFINED_FRACTION:
            result.omitted[name] = "undefined"
        elif np.ptp(values) <= _ROUND_OFF * np.abs(values).max():
            result.omitted[name] = "constant"
        else:
            # The matrices are small, so BLAS threads would only wait for each other.
            with threadpool_limits(1, "blas"):
                surface = fit_response_surface(points[is_defined], values, highs - lows)
                result.effects[name] = analysis.compute_effects(
                    surface.predict_values, surface.error
                )
            result.relative_errors[name] = surface.error / values.std()
    return result


def _predict_quantities(model: Model, designs: Sequence[dict[str, float]]) -> pandas.DataFrame:
    """Predict from the parameters alone, unless the error of that could change the indices."""
    if model.emulator:
        table = model.predict_quantities(designs, design_only=True)
        if all(
            model.estimator.select_source(name) == Source.DESIGN
            or compute_interval_error((table[f"{name}_high"] - table[f"{name}_low"]).to_numpy())
            <= _MAX_DESIGN_ONLY_ERROR * table[name].std()
            for name in list_scalar_names(model.quantities)
        ):
            return table
    batches = list(itertools.batched(designs, _BATCH_SIZE, strict=False))
    progress = tqdm(batches, "predict", unit="batch", disable=None)
    return pandas.concat(map(model.predict_quantities, progress))
