"""`load_model`, and the predictions of the model that it returns."""

from dataclasses import replace

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import mstm_tf
from mstm_tf.analysis.estimation import Estimator
from mstm_tf.core.errors import InputError, OutOfRangeError
from mstm_tf.rollout import rollout
from tests.searches import LATTICE, read_design_rows

DESIGNS = [
    {"porosity": 0.45, "angle": 12, "speed": 0.27},
    {"porosity": 0.2, "angle": 30, "speed": 0.15},
]
TOO_FAST = DESIGNS[0] | {"speed": 0.7}


@pytest.fixture(scope="module")
def model():
    return mstm_tf.load_model(str(LATTICE))


@pytest.fixture(scope="module")
def runs(model):
    return model.predict_runs(DESIGNS)


@pytest.fixture(scope="module")
def table(model):
    return model.predict_quantities(DESIGNS)


def test_load_model_rejects_directory_without_model(tmp_path):
    with pytest.raises(mstm_tf.MstmError, match="not a run directory or an export"):
        mstm_tf.load_model(tmp_path)


def test_predict_runs_returns_whole_run_for_each_design(runs):
    assert [run.design for run in runs] == DESIGNS
    assert [run.frames.shape for run in runs] == [(50, 60, 60, 7)] * 2
    assert [run.times[-1] for run in runs] == approx([0.3175 / d["speed"] + 1.2 for d in DESIGNS])


def test_predict_runs_matches_rollout_command(runs, tmp_path):
    expected = rollout(LATTICE, design=DESIGNS[1], out=tmp_path / "out.hdf5")
    scale = np.abs(expected.frames).max((0, 1, 2))
    assert_allclose(runs[1].frames / scale, expected.frames / scale, atol=1e-3)
    assert runs[1].times == approx(expected.times)


def test_predict_quantities_lists_parameters_and_then_intervals(table):
    suffixes = ("", "_low", "_high")
    expected = [*DESIGNS[0], *(f"transmitted_pressure{suffix}" for suffix in suffixes)]
    assert list(table.columns[:6]) == expected
    assert table[list(DESIGNS[0])].to_dict("records") == DESIGNS
    assert ((table.impulse_low < table.impulse) & (table.impulse < table.impulse_high)).all()


def test_predict_quantities_matches_measured_predictions_without_emulator(model):
    model = replace(model, estimator=Estimator())
    expected = mstm_tf.measure_quantities(model.predict_runs(DESIGNS))
    assert_allclose(model.predict_quantities(DESIGNS)[expected.columns], expected, rtol=1e-5)


def test_predicted_run_has_peak_inside_interval(table, runs):
    actual = mstm_tf.measure_quantities(runs).transmitted_pressure.to_numpy()
    assert (table.transmitted_pressure_low < actual).all()
    assert (actual < table.transmitted_pressure_high).all()


@pytest.mark.parametrize("index", [0, -1])
def test_predict_quantities_matches_row_of_optimize_command(model, constrained_search, index):
    row = read_design_rows(constrained_search)[index]
    actual = model.predict_quantities({name: float(row[name]) for name in model.ranges}).iloc[0]
    assert dict(actual) == approx({name: float(row[name]) for name in actual.index})


def test_predict_quantities_from_design_only_has_wider_interval(model, table):
    actual = model.predict_quantities(DESIGNS, design_only=True)
    assert list(actual.columns) == list(table.columns)
    assert_allclose(actual.impulse, table.impulse, rtol=0.01)
    assert (actual.impulse_high - actual.impulse_low > table.impulse_high - table.impulse_low).all()


def test_predict_quantities_from_design_only_requires_emulator(model):
    with pytest.raises(InputError, match="has no emulator"):
        replace(model, estimator=Estimator()).predict_quantities(DESIGNS, design_only=True)


def test_predict_quantities_keeps_index_of_dataframe(model, table):
    actual = model.predict_quantities(pandas.DataFrame(DESIGNS, index=["b", "a"]))
    pandas.testing.assert_frame_equal(actual, table.set_axis(["b", "a"]))


def test_predict_quantities_omits_intervals_when_extrapolating(model):
    actual = model.predict_quantities(DESIGNS[0] | {"speed": 0.42}, extrapolate=True).iloc[0]
    assert actual.impulse > 0
    assert np.isnan([actual.impulse_low, actual.impulse_high]).all()


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("predict_runs", {}),
        ("predict_quantities", {}),
        ("predict_quantities", {"design_only": True}),
    ],
)
@pytest.mark.parametrize(
    ("designs", "message"),
    [
        ([DESIGNS[0], TOO_FAST], "speed is 0.7, outside the trained range"),
        ({"speed": 0.2}, "needs a value for porosity, angle"),
        (DESIGNS[0] | {"dt": 0.08}, "no parameter 'dt'"),
        (DESIGNS[0] | {"speed": "fast"}, "expected a dict, a list of dicts or a DataFrame"),
        (DESIGNS[0] | {"angle": np.nan}, "angle"),
    ],
)
def test_prediction_rejects_invalid_design(model, method, options, designs, message):
    with pytest.raises(InputError, match=message):
        getattr(model, method)(designs, **options)


def test_surrogate_rollout_rejects_design_outside_trained_range(model, runs):
    parameters = runs[0].parameters | {"speed": 0.7}
    with pytest.raises(OutOfRangeError, match=r"speed is 0\.7, outside the trained range"):
        model.predictor.rollout(runs[0].frames[None, :1], 1, [parameters])
