import numpy as np
import pytest
from pytest import approx

from mstm_tf.analysis.response_surface import fit_response_surface
from mstm_tf.analysis.sensitivity import CURVE_POSITIONS, SobolAnalysis
from mstm_tf.core.sampling import sample_unit_cube

ISHIGAMI_FIRST_ORDER = [0.3139, 0.4424, 0]
ISHIGAMI_TOTAL = [0.5576, 0.4424, 0.2437]


def compute_ishigami(points):
    x, y, z = np.pi * (2 * points.T - 1)
    return np.sin(x) * (1 + 0.1 * z**4) + 7 * np.sin(y) ** 2


@pytest.fixture(scope="module")
def analysis():
    return SobolAnalysis(3, seed=0)


def test_effects_match_ishigami_indices(analysis):
    effects = analysis.compute_effects(compute_ishigami, error=0)
    assert effects.first_order == approx(ISHIGAMI_FIRST_ORDER, abs=0.01)
    assert effects.total == approx(ISHIGAMI_TOTAL, abs=0.01)
    assert (effects.total_low < ISHIGAMI_TOTAL).all() and (
        effects.total_high > ISHIGAMI_TOTAL
    ).all()


def test_effects_match_ishigami_main_effect(analysis):
    expected = 7 * np.sin(2 * np.pi * CURVE_POSITIONS) ** 2
    assert analysis.compute_effects(compute_ishigami, 0).curves[1] == approx(expected, abs=0.1)


def test_response_surface_keeps_ishigami_indices(analysis):
    points = sample_unit_cube(3, 256, seed=0)
    surface = fit_response_surface(points, compute_ishigami(points), np.zeros(256))
    actual = analysis.compute_effects(surface.predict_values, surface.error).total
    assert actual == approx(ISHIGAMI_TOTAL, abs=0.02)


def test_response_surface_error_is_deviation_of_intervals():
    points = sample_unit_cube(2, 32, seed=0)
    surface = fit_response_surface(points, points.sum(1), np.full(32, 2 * 1.645 * 0.1))
    assert surface.error == approx(0.1, rel=0.01)


def test_slope_of_wrong_sign_is_unresolved(analysis):
    true_slopes = np.array([-3, 0.6, -0.58])
    slopes = np.array([-3, 0.6, 0.33])
    effects = analysis.compute_effects(lambda points: points @ slopes, error=0.91 / 12**0.5)
    expected = true_slopes**2 / (true_slopes**2).sum()
    assert effects.is_resolved.tolist() == [True, False, False]
    assert effects.trends.tolist() == [-1, 0, 0]
    assert (effects.total_low <= expected).all() and (expected <= effects.total_high).all()


def test_same_slope_is_resolved_by_accurate_model(analysis):
    effects = analysis.compute_effects(lambda points: points @ [-3, 0.6, 0.33], error=0.02)
    assert effects.trends.tolist() == [-1, 1, 1]


def test_unknown_error_resolves_nothing(analysis):
    effects = analysis.compute_effects(compute_ishigami, np.nan)
    assert not effects.is_resolved.any()
    assert (effects.total_low == 0).all() and (effects.total_high == 1).all()


def test_single_parameter_has_all_variance():
    effects = SobolAnalysis(1, seed=0).compute_effects(lambda points: points[:, 0] ** 2, 0.01)
    assert [*effects.first_order, *effects.total] == approx([1, 1], abs=0.01)
