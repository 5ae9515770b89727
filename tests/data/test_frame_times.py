import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.data.frame_times import plan_frames, restore_rounded_times
from tests.data.reading import load_runs, read_notes

UNEVEN_TIMES = np.array([0, 0.01, 0.1, 0.4, 1.0, 1.9, 3.0])


def write_ramp(directory, times):
    values = times[:, None, None] + np.zeros((4, 3))
    ids = np.arange(len(times))[:, None, None] + np.zeros((4, 3))
    np.savez(directory / "run.npz", time=times, ramp=values, ids=ids)


def test_plan_frames_handles_jitter_restarts_and_a_short_last_step():
    times = np.array([0, 1.03, 1.98, 3.04, 2.01, 3, 4.02, 4.97, 5.3])
    assert plan_frames(times, "run").indices.tolist() == [0, 1, 4, 5, 6, 7]


def test_plan_frames_resamples_accumulated_drift():
    times = np.cumsum([0] + [1] * 10 + [0.85] * 10)
    assert plan_frames(times, "run").times == approx(0.925 * np.arange(21))


def test_plan_frames_prefers_a_restart_at_other_times():
    plan = plan_frames(np.array([0, 1, 2, 3, 1.5, 2.5, 3.5, 4.5]), "run")
    assert {*plan.indices, *plan.next_indices}.isdisjoint([2, 3])


def test_plan_frames_rejects_a_missing_frame():
    with pytest.raises(InputError, match=r"gap in time from 2 to 4.*reading\.dt = 1"):
        plan_frames(np.array([0, 1, 2, 4, 5.0]), "run")


def test_plan_frames_interpolates_a_missing_frame_for_a_given_step():
    assert plan_frames(np.array([0, 1, 2, 4, 5.0]), "run", 1).fractions.tolist() == [
        0,
        0,
        0,
        0.5,
        0,
        0,
    ]


def test_uneven_times_reproduce_a_linear_history(tmp_path):
    write_ramp(tmp_path, UNEVEN_TIMES)
    (actual,) = load_runs(tmp_path, axes="TXY")
    assert actual.times == approx(0.5 * np.arange(7))
    assert actual["ramp"][:, 0, 0] == approx(actual.times)
    assert "resampled in time" in read_notes(tmp_path, axes="TXY")


def test_uneven_times_take_labels_from_the_nearer_frame(tmp_path):
    write_ramp(tmp_path, UNEVEN_TIMES)
    (actual,) = load_runs(tmp_path, axes="TXY", description=Description(labels=["ids"]))
    assert actual["ids"][:, 0, 0].tolist() == [0, 3, 4, 5, 5, 6, 6]


def test_restore_rounded_times_finds_the_step():
    expected = 3e-7 * np.arange(40)
    actual = restore_rounded_times(expected.round(6), 1e-6, np.full(40, np.nan))
    assert actual == approx(expected, abs=1e-7)
