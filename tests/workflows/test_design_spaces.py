from pathlib import Path

import pytest
from msgspec.structs import replace

from mstm_tf.models.card import Card
from mstm_tf.workflows.design_spaces import create_trained_space


@pytest.mark.parametrize(
    ("speeds", "expected"),
    [([0.03, 0.1], (0.029, 0.1)), ([0.07, 0.1], (0.069, 0.1)), ([0.015, 0.06], (0.015, 0.06))],
)
def test_trained_space_exceeds_problem_range_only_up_to_training_designs(speeds, expected):
    """The problem's range of `speed` is 0.015 to 0.06."""
    card = Card.read(Path(__file__).parents[2] / "saved_models/flyer")
    card = replace(
        card,
        ranges=card.ranges | {"speed": (speeds[0] - 0.001, speeds[1] + 0.001)},
        training_parameters={"speed": speeds},
    )
    actual = create_trained_space(card, "model", {}).ranges["speed"]
    assert actual == pytest.approx(expected)
