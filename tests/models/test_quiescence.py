import numpy as np
import pytest

from mstm_tf.core.description import ROLES
from mstm_tf.models.quiescence import measure_reach
from mstm_tf.models.residual import ResidualConfig
from mstm_tf.models.surrogate import Surrogate
from tests.synthetic import create_card, perturb_weights

FIELD_RANGES = {"minimum": [-1.0] * 7, "maximum": [3.0] * 7}
FRAME_SPEC = create_card(ResidualConfig(), (40, 6), ROLES, **FIELD_RANGES).frame_spec


def create_shock(cells_per_frame):
    """Return frames (5, 40, 6, 7) of a step that enters gas at rest under uniform pressure."""
    is_shocked = np.arange(40)[:, None] < 2 + cells_per_frame * np.arange(5)[:, None, None]
    frames = np.where(is_shocked[..., None], [2, 2, 2, 1, 2, 1, 0], [1, 1, 1, 1, 1, 0, 0])
    return frames.repeat(6, 2).astype(np.float32)


@pytest.mark.parametrize("cells_per_frame", [1, 3, 7, 12])
def test_measure_reach_exceeds_fastest_wave_speed_by_one_cell(cells_per_frame):
    actual = measure_reach(FRAME_SPEC, [create_shock(cells_per_frame), create_shock(1)])
    assert actual == cells_per_frame + 1


def test_measure_reach_is_none_for_heated_material():
    heated = create_shock(1)
    heated[..., ROLES.index("temperature")] += 0.1 * np.arange(5)[:, None, None]
    assert measure_reach(FRAME_SPEC, [create_shock(1), heated]) is None


def test_measure_reach_is_none_without_velocities():
    frame_spec = create_card(ResidualConfig(), (40, 6), ROLES[:5]).frame_spec
    assert measure_reach(frame_spec, [create_shock(1)[..., :5]]) is None


def test_rollout_changes_only_cells_within_reach():
    card = create_card(ResidualConfig(lstm_layers=1), (40, 6), ROLES, reach=3, **FIELD_RANGES)
    seed = create_shock(1)[:1]
    frames = perturb_weights(Surrogate(card)).rollout(seed[None], 4, [{}])[0]
    # The pressure jump at the front is a disturbance too.
    for step, changes in enumerate(np.abs(frames - seed[0]), 1):
        assert changes[2 + 3 * step :].max() < 1e-6
        assert changes[:5].min(-1).max() > 1e-4
