import numpy as np
import pytest
from numpy.testing import assert_allclose

from mstm_tf.core.errors import InputError
from mstm_tf.framework import keras
from mstm_tf.models.paper import PaperConfig
from mstm_tf.models.residual import ResidualConfig
from mstm_tf.models.surrogate import Surrogate
from tests.synthetic import create_card, perturb_weights, sample_uniform


@pytest.mark.parametrize("config", [ResidualConfig(), PaperConfig(2, 8)], ids=lambda c: c.name)
def test_rollout_is_independent_of_group_size(config, monkeypatch):
    keras.utils.set_random_seed(0)
    surrogate = perturb_weights(Surrogate(create_card(config)))
    seed = 1 + sample_uniform(5, 3, 11, 7, 3)
    expected = surrogate.rollout(seed, 4, [{}] * 5)
    monkeypatch.setattr("mstm_tf.models.surrogate._CELLS_PER_GROUP", 2 * 11 * 7)
    grouped = Surrogate(surrogate.card, surrogate.network.get_weights())
    assert_allclose(grouped.rollout(seed, 4, [{}] * 5), expected, atol=1e-4)


def test_compiled_rollout_matches_graph(monkeypatch):
    keras.utils.set_random_seed(0)
    surrogate = perturb_weights(Surrogate(create_card(ResidualConfig(), frame_count=4)))
    surrogate.compiles = False
    monkeypatch.setattr("mstm_tf.models.surrogate._MIN_COMPILED_CELL_COUNT", 0)
    compiled = Surrogate(surrogate.card, surrogate.network.get_weights())
    seed = 1 + sample_uniform(3, 3, 11, 7, 3)
    # Nine steps fill the buffer twice, and then a part of it.
    actual = compiled.predict_frames(seed, 9, [{}] * 3)
    assert_allclose(actual, surrogate.predict_frames(seed, 9, [{}] * 3), atol=1e-4)
    np.testing.assert_array_equal(compiled.predict_frames(seed[2:], 2, [{}]), actual[2:, :2])

    weights = [array / 2 for array in surrogate.network.get_weights()]
    for model in (surrogate, compiled):
        model.network.set_weights(weights)
    expected = surrogate.predict_frames(seed, 2, [{}] * 3)
    assert_allclose(compiled.predict_frames(seed, 2, [{}] * 3), expected, atol=1e-4)


@pytest.mark.parametrize(
    "config",
    [ResidualConfig(), ResidualConfig(3, 20, 16), ResidualConfig(1, 5, 8, 1), PaperConfig(3, 6)],
    ids=str,
)
def test_count_parameters_matches_built_network(config):
    spec = create_card(config, (13, 30), design=["a", "b"]).network_spec
    assert config.count_parameters(spec) == config.build_network(spec).count_params()


@pytest.mark.parametrize(
    ("seed_shape", "steps", "message"),
    [
        ((1, 3, 7, 11, 3), 1, r"expected shape \(1, 3, 11, 7, 3\)"),
        ((1, 2, 11, 7, 3), 1, "expected shape"),
        ((1, 3, 11, 7, 3), 0, "steps must be at least 1"),
    ],
)
def test_rollout_rejects_invalid_arguments(seed_shape, steps, message):
    surrogate = Surrogate(create_card(PaperConfig(1, 2)))
    with pytest.raises(InputError, match=message):
        surrogate.rollout(np.ones(seed_shape, np.float32), steps, [{}])


def test_rollout_clears_cells_outside_predicted_coverage():
    fields = ("pressure", "coverage")
    card = create_card(ResidualConfig(), fields=fields, minimum=[0.0, 0.0], maximum=[3.0, 1.0])
    seed = np.ones((1, 1, 11, 7, 2), np.float32)
    seed[..., :4, :, 1] = 0
    actual = Surrogate(card).predict_frames(seed, 1, [{}])
    np.testing.assert_allclose(actual[..., 0], seed[..., 1], rtol=1e-6)
