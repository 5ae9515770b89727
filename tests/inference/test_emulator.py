import numpy as np
from pytest import approx

from mstm_tf.inference.emulator import find_arrival
from tests.inference.waves import PRIOR, TRUTH, compute_wave, create_emulator


def test_find_arrival_is_middle_of_ramp():
    times = np.linspace(0, 10, 1001)
    assert find_arrival(times, np.interp(times, [2, 4], [5, -1])) == approx(3)


def test_emulator_keeps_moving_front_sharp():
    emulator = create_emulator()
    point = PRIOR.encode_designs([TRUTH])
    times = np.linspace(0.1, 1.9, 500)
    delays = times - emulator.predict_arrivals(point)
    actual = emulator.predict_means(point, np.array([[delays, delays]]))[0]
    assert actual == approx(compute_wave(TRUTH, times), abs=0.03)


def test_emulator_averages_over_interval():
    actual = create_emulator().predict_means(
        PRIOR.encode_designs([TRUTH]), np.array([[[-0.1], [0.3]]])
    )
    assert actual.item() == approx(0.75 * TRUTH["height"], rel=0.005)
