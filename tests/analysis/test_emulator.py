"""The emulator, on analytic quantities of two parameters."""

import numpy as np
import pytest
from pytest import approx

from mstm_tf.analysis.emulator import Emulator
from mstm_tf.analysis.emulator_fitting import fit_emulator
from mstm_tf.analysis.estimation import Estimator
from mstm_tf.analysis.quantities import Quantity
from mstm_tf.analysis.quantity_errors import QuantityErrors
from mstm_tf.analysis.readings import Sample, Source
from mstm_tf.core.errors import StorageError
from mstm_tf.core.sampling import sample_unit_cube
from mstm_tf.models.card import Calibration

TIMES = np.linspace(0, 1, 5)


def create_samples(count, seed):
    """The coarse run resolves `rough`, which 16 designs do not, and is noisy in `smooth`."""
    generator = np.random.default_rng(seed)
    samples = []
    for index, (a, b) in enumerate(sample_unit_cube(2, count, seed)):
        noise = generator.normal(size=3)
        rough = 3 + np.sin(40 * a + 25 * b)
        truth = {
            "rough": rough,
            "smooth": 2 + a + b**2,
            "signed": a - 0.5,
            "history": rough * TIMES,
            "arrival": 1 + a if a < 0.9 else np.nan,
            "mass": 1 + a * b,
        }
        coarse = truth | {
            "rough": rough * (0.7 + 0.1 * a) * (1 + 0.01 * noise[0]),
            "smooth": truth["smooth"] * (1 + 0.05 * noise[1]),
            "signed": truth["signed"] + 0.1 * noise[2],
            "history": (rough - b) * TIMES,
        }
        readings = {
            Source.INITIAL: {"mass": truth["mass"]},
            Source.DESIGN: {},
            Source.COARSE: coarse,
        }
        samples.append(Sample("", f"{seed}/{index}", {"a": a, "b": b}, TIMES, truth, readings))
    return samples


def create_estimator(emulator):
    intervals = {name: group[0].interval for name, group in emulator.index.regressions.items()}
    return Estimator(emulator, Calibration("", [], intervals, has_emulator=True))


SAMPLES = create_samples(16, seed=0)
FRESH_SAMPLES = create_samples(64, seed=100)


@pytest.fixture(scope="module")
def estimator():
    return create_estimator(fit_emulator(SAMPLES, ["a", "b"]))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rough", Source.COARSE),
        ("history", Source.COARSE),
        ("smooth", Source.DESIGN),
        ("signed", Source.DESIGN),
        ("mass", Source.INITIAL),
    ],
)
def test_emulator_selects_most_accurate_source(estimator, name, expected):
    assert estimator.select_source(name) == expected


@pytest.mark.parametrize("name", ["rough", "smooth", "signed", "history", "mass", "arrival"])
def test_emulator_predicts_fresh_designs(estimator, name):
    actual = [estimator.predict_value(name, s.design, s.readings) for s in FRESH_SAMPLES]
    expected = [sample.truth[name] for sample in FRESH_SAMPLES]
    np.testing.assert_allclose(actual, expected, rtol=0.04, atol=0.01)


def test_emulator_leaves_out_run_with_fingerprint(estimator):
    errors = [
        [
            estimator.predict_value("smooth", s.design, s.readings, fingerprint) - s.truth["smooth"]
            for fingerprint in (None, s.fingerprint)
        ]
        for s in SAMPLES
    ]
    included, left_out = np.abs(errors).mean(0)
    assert included < 0.2 * left_out


def test_intervals_have_nominal_coverage_over_training_sets():
    hits = []
    for seed in range(6):
        samples = [s._replace(truth={"rough": s.truth["rough"]}) for s in create_samples(16, seed)]
        estimator = create_estimator(fit_emulator(samples, ["a", "b"]))
        for sample in FRESH_SAMPLES:
            _, low, high = estimator.estimate_values(["rough"], sample.design, sample.readings)[
                "rough"
            ]
            hits.append(low <= sample.truth["rough"] <= high)
    assert 0.85 <= np.mean(hits) <= 0.98


def test_intervals_widen_away_from_training_designs(estimator):
    nearest = max((sample.design for sample in SAMPLES), key=lambda design: design["a"])
    widths = []
    for offset in (0, 0.2, 0.4):
        design = nearest | {"a": nearest["a"] + offset}
        _, low, high = estimator.estimate_values(["signed"], design, {Source.DESIGN: {}})["signed"]
        widths.append(high - low)
    assert 0 < widths[0] < widths[1] < widths[2]


def test_estimate_without_best_source_has_wider_interval(estimator):
    best = estimator.get_interval("rough")
    assert estimator.get_interval("rough", [Source.DESIGN]).width > 5 * best.width


@pytest.mark.parametrize(
    ("name", "expected"),
    [("rough", False), ("smooth", True), ("arrival", False), ("unknown", False)],
)
def test_supports_design_only_where_interval_is_nearly_as_narrow(estimator, name, expected):
    assert estimator.supports_design_only(name) == expected


def test_estimate_from_designs_matches_single_estimates(estimator):
    names = ["rough", "signed", "arrival"]
    designs = [sample.design for sample in FRESH_SAMPLES[:3]]
    has_intervals = [True, False, True]
    actual = estimator.estimate_from_designs(names, designs, has_intervals)
    for row, design, has_interval in zip(actual, designs, has_intervals, strict=True):
        expected = estimator.estimate_values(names, design, {Source.DESIGN: {}}, has_interval)
        np.testing.assert_allclose(list(row.values()), list(expected.values()), rtol=1e-9)


def test_network_correction_is_validated_with_other_weights():
    """The final network is 10% low, and the folds' networks were 20% low."""

    def scale_truth(sample, factor):
        return {"rough": factor * sample.truth["rough"]}

    samples = [
        s._replace(
            truth=scale_truth(s, 1),
            readings={Source.DESIGN: {}, Source.NETWORK: scale_truth(s, 0.8)},
        )
        for s in SAMPLES
    ]
    final_values = {sample.fingerprint: scale_truth(sample, 0.9) for sample in SAMPLES}
    estimator = create_estimator(fit_emulator(samples, [], final_values))
    value, low, _ = estimator.estimate_values(["rough"], {}, {Source.NETWORK: {"rough": 0.9}})[
        "rough"
    ]
    assert (value, low) == approx((1, 0.8 / 0.9), rel=1e-4)


def test_emulator_skips_histories_of_unequal_length():
    samples = [s._replace(truth={"history": TIMES[i % 2 :]}) for i, s in enumerate(SAMPLES)]
    assert fit_emulator(samples, ["a", "b"]).index.regressions == {}


@pytest.mark.parametrize(
    ("frame_count", "expected"), [(3, False), (4, True), (5, True), (6, False)]
)
def test_emulator_supports_durations_of_its_runs(frame_count, expected):
    samples = [s._replace(truth={}, times=TIMES[: 4 + i % 2]) for i, s in enumerate(SAMPLES)]
    assert fit_emulator(samples, ["a"]).supports_times(np.arange(frame_count) / 4) == expected


def test_errors_of_other_duration_come_from_network(estimator):
    values = {"history": TIMES[:4]}
    sample = SAMPLES[0]._replace(times=TIMES[:4], truth=values, readings={Source.NETWORK: values})
    errors = QuantityErrors({"history": Quantity(None)}, [sample]).with_estimator(estimator)
    assert errors.summarize_errors()["quantities"]["history"]["source"] == "network"


def test_emulator_ignores_constant_parameter():
    samples = [s._replace(truth={}, design=s.design | {"c": 0.3}) for s in SAMPLES]
    assert fit_emulator(samples, ["a", "c"]).designs.names == ["a"]


def test_source_of_few_runs_ranks_last():
    samples = [s._replace(truth={"rough": s.truth["rough"]}) for s in FRESH_SAMPLES]
    samples[:10] = [
        s._replace(readings=s.readings | {Source.NETWORK: s.truth}) for s in samples[:10]
    ]
    actual = [r.source for r in fit_emulator(samples, ["a", "b"]).index.regressions["rough"]]
    assert actual == [Source.COARSE, Source.DESIGN, Source.NETWORK]


def test_stored_emulator_gives_same_prediction(estimator, tmp_path):
    estimator.emulator.write_file(tmp_path)
    arguments = (["rough", "smooth"], FRESH_SAMPLES[0].design, FRESH_SAMPLES[0].readings)
    actual = create_estimator(Emulator.read(tmp_path)).estimate_values(*arguments)
    assert actual == estimator.estimate_values(*arguments)


def test_missing_emulator_file_is_an_error(tmp_path):
    with pytest.raises(StorageError, match=r"emulator\.npz: is missing"):
        Emulator.read(tmp_path)
