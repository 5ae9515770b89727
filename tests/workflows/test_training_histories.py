from pathlib import Path

import numpy as np
from pytest import approx

from mstm_tf.models.card import Card
from mstm_tf.workflows import training_histories

HISTORY = "rear_wall_pressure"


def test_model_without_data_set_gives_same_histories_from_emulator(paired_directory, monkeypatch):
    def read_histories():
        model = paired_directory / "run/export"
        pairs = training_histories.read_training_histories(Card.read(model), model, HISTORY)
        return {design["speed"]: histories for design, histories in pairs}

    recorded = read_histories()
    monkeypatch.setattr(training_histories, "find_training_dataset", lambda *_: None)
    traces = read_histories()
    assert traces.keys() == recorded.keys()
    for speed, actual in traces.items():
        expected = np.interp(actual.times, recorded[speed].times, recorded[speed].columns[HISTORY])
        assert actual.columns[HISTORY] == approx(expected, abs=1e-5)


def test_shipped_model_gives_histories_over_problem_duration():
    model = Path(__file__).parents[2] / "saved_models/flyer"
    card = Card.read(model)
    pairs = list(training_histories.read_training_histories(card, model, "back_velocity_x"))
    assert pairs
    for design, histories in pairs:
        assert histories.times[[0, -1]] == approx([0, 2.2])
        # After a symmetric impact, the free surface reaches the flyer's speed.
        assert histories.columns["back_velocity_x"].max() == approx(design["speed"], rel=0.15)
