import msgspec
import numpy as np
import pytest
from pytest import approx

from mstm_tf.analysis.scoring import Scorer
from mstm_tf.models.residual import ResidualConfig
from mstm_tf.training.methods import create_training_method
from tests.synthetic import DESCRIPTION, FIELDS, create_card, sample_uniform

COVERED_ROW_COUNT = 4


@pytest.fixture(scope="module")
def frames():
    truth, prediction = sample_uniform(2, 3, 11, 7, 4)
    truth[..., 3] = np.arange(7) < COVERED_ROW_COUNT
    return truth, prediction


def create_unit_card(grid_shape, fields):
    description = msgspec.structs.replace(DESCRIPTION, material_bounds=(-0.1, 0.5))
    ranges = {"minimum": [0.0] * len(fields), "maximum": [1.0] * len(fields)}
    return create_card(ResidualConfig(), grid_shape, fields, description=description, **ranges)


def create_scorer(grid_shape, fields):
    return Scorer(create_unit_card(grid_shape, fields).frame_spec)


def test_training_loss_excludes_the_masked_cells(frames):
    truth, prediction = frames
    method = create_training_method(create_unit_card((11, 7), (*FIELDS, "coverage")))
    actual = method.compute_squared_errors(prediction, truth).numpy().mean((0, 1, 2))
    squares = (prediction - truth) ** 2
    assert actual[:3] == approx(squares[:, :, :COVERED_ROW_COUNT, :3].mean((0, 1, 2)), rel=1e-5)
    assert actual[3] == approx(squares[..., 3].mean(), rel=1e-5)


def test_scorer_scores_only_the_covered_cells(frames):
    actual = create_scorer((11, 7), (*FIELDS, "coverage")).score_rollout(*frames, 0)
    cropped = [array[:, :, :COVERED_ROW_COUNT, :3] for array in frames]
    expected = create_scorer((11, COVERED_ROW_COUNT), FIELDS).score_rollout(*cropped, 0)
    for name in ("field_mse", "field_ssim", "masked_rmse"):
        assert actual[name][:, :3] == approx(expected[name], abs=1e-5)
    for name in ("iou", "cm", "mass_error", "sfe", "mask_iou"):
        assert actual[name] == approx(expected[name], abs=1e-5)
