import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from mstm_tf.core.description import Description
from mstm_tf.framework import tf
from mstm_tf.models.constraints import Constraints
from mstm_tf.models.residual import ResidualConfig
from tests.synthetic import create_card, sample_uniform

PREVIOUS = 1 + sample_uniform(2, 11, 7, 3)
CHANGED_ROW_COUNT = 6


@pytest.fixture(params=["planar", "axisymmetric"])
def description(request):
    return Description(geometry=request.param, impact_axis="x")


@pytest.fixture
def constrained(description):
    """The correction of a prediction that follows `PREVIOUS` and violates every constraint."""
    card = create_card(
        ResidualConfig(),
        description=description,
        non_negative=["density", "pressure"],
        conserves_mass=True,
    )
    prediction = PREVIOUS.copy()
    changes = 4 * sample_uniform(2, CHANGED_ROW_COUNT, 7, 3, seed=1) - 2.2
    prediction[:, :CHANGED_ROW_COUNT] += changes
    normalizer = card.frame_spec.normalizer
    apply_constraints = Constraints(card.frame_spec, card.network_spec.constraints)
    corrected = apply_constraints(*map(normalizer.normalize_frames, (prediction, PREVIOUS)))
    return normalizer.denormalize_frames(corrected).numpy()


def test_constraints_conserve_mass(constrained, description):
    volumes = description.compute_volume_fractions((11, 7))
    expected = (PREVIOUS[..., 0] * volumes).sum((1, 2))
    assert (constrained[..., 0] * volumes).sum((1, 2)) == approx(expected, rel=1e-6)


def test_constraints_clamp_only_non_negative_fields(constrained):
    assert constrained[..., :2].min() >= 0 > constrained[..., 2].min()


def test_constraints_preserve_unchanged_cells(constrained):
    assert_allclose(constrained[:, CHANGED_ROW_COUNT:], PREVIOUS[:, CHANGED_ROW_COUNT:], rtol=1e-5)


@pytest.mark.parametrize(("depth", "has_gradient"), [(0.1, True), (1, False)])
def test_clamped_density_has_gradient_only_near_zero(description, depth, has_gradient):
    card = create_card(
        ResidualConfig(), description=description, non_negative=["density"], conserves_mass=True
    )
    normalizer = card.frame_spec.normalizer
    previous = normalizer.normalize_frames(PREVIOUS)
    values = np.array(previous)
    values[0, 3, 3, 0] = normalizer.zero[0] - depth
    prediction = tf.Variable(values)
    apply_constraints = Constraints(card.frame_spec, card.network_spec.constraints)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((apply_constraints(prediction.value(), previous) - previous) ** 2)
    gradient = float(tape.gradient(loss, prediction)[0, 3, 3, 0])
    assert gradient < 0 if has_gradient else gradient == 0
