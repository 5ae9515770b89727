import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.errors import InputError
from mstm_tf.inference.likelihood import Instrument, Likelihood
from tests.inference.waves import PRIOR, TIME_OFFSET, TRUTH, create_emulator, create_record


@pytest.fixture(scope="module")
def emulator():
    return create_emulator()


def compute_height_deviation(emulator, record, **instrument):
    likelihood = Likelihood(record, Instrument(**instrument), emulator, PRIOR)
    return 2 * likelihood.approximate_covariance(likelihood.modes[0])[0, 0] ** 0.5


def test_likelihood_gains_no_certainty_from_resampling_correlated_noise(emulator):
    sparse, dense = (
        compute_height_deviation(emulator, create_record(count, correlation_time=0.05))
        for count in (200, 10_000)
    )
    # That of the mean of an exponentially correlated process, over the 1.3 of the plateau.
    expected = 0.03 * (2 * 0.05 / 1.3) ** 0.5
    assert dense == approx(sparse, rel=0.25)
    assert 0.7 * expected < dense < 2 * expected


def test_likelihood_includes_gain_error(emulator):
    actual = compute_height_deviation(emulator, create_record(), gain_error=0.02)
    assert actual == approx(0.02 * TRUTH["height"], rel=0.15)


def test_likelihood_takes_height_from_arrival_if_offset_is_known(emulator):
    options = {"gain_error": 0.02, "time_offset": TIME_OFFSET}
    assert compute_height_deviation(emulator, create_record(), **options) < 0.01 * TRUTH["height"]


def test_misfit_excludes_noise(emulator):
    record = create_record(200, noise=0.2)
    assert Likelihood(record, Instrument(), emulator, PRIOR).compute_misfit() < 0.04


def test_likelihood_ignores_record_beyond_simulation(emulator):
    record = create_record()
    tail = record.times[-1] + np.linspace(0.1, 5, 500)
    record = record._replace(
        times=np.append(record.times, tail), values=np.append(record.values, np.ones(500))
    )
    likelihood = Likelihood(record, Instrument(), emulator, PRIOR)
    assert PRIOR.decode_points(likelihood.modes[0, :-1])[0] == approx(TRUTH["height"], rel=0.01)


@pytest.mark.parametrize("factor", [1e-6, 1e3])
def test_likelihood_rejects_times_in_another_unit(emulator, factor):
    record = create_record()
    with pytest.raises(InputError, match="check the time's unit"):
        Likelihood(record._replace(times=factor * record.times), Instrument(), emulator, PRIOR)
