import numpy as np
from pytest import approx
from scipy.stats import multivariate_normal

from mstm_tf.inference.sampling import compute_r_hat, sample_posterior

COVARIANCE = 1e-4 * np.array([[1, 0.9], [0.9, 1]])


def test_sample_posterior_matches_correlated_gaussian():
    target = multivariate_normal([0.3, 0.6], COVARIANCE)
    chain = sample_posterior(target.logpdf, [(np.array([0.31, 0.6]), 1e-4 * np.eye(2))], seed=0)
    assert chain.has_converged
    assert chain.states.mean(0) == approx([0.3, 0.6], abs=1e-3)
    assert np.cov(chain.states.T) == approx(COVARIANCE, rel=0.15)


def test_sample_posterior_weighs_separate_modes():
    centers = np.array([[0.2, 0.2], [0.8, 0.7]])
    first, second = (multivariate_normal(center, COVARIANCE) for center in centers)

    def compute_log_densities(states):
        return np.logaddexp(np.log(3) + first.logpdf(states), second.logpdf(states))

    modes = [(center, COVARIANCE) for center in centers]
    chain = sample_posterior(compute_log_densities, modes, seed=0, max_steps=500)
    assert np.mean(chain.states[:, 0] < 0.5) == approx(0.75, abs=0.1)


def test_sample_posterior_reports_short_chain_as_not_converged():
    target = multivariate_normal([0.3, 0.6], COVARIANCE)
    assert not sample_posterior(target.logpdf, [(target.mean, COVARIANCE)], 0, 30).has_converged


def test_compute_r_hat_detects_walkers_that_disagree():
    states = np.random.default_rng(0).standard_normal((500, 8, 2))
    states[:, :4, 1] += 2
    assert compute_r_hat(states) == approx([1, 2**0.5], abs=0.05)
