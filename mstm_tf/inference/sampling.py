"""Sampling a posterior on the unit cube with emcee, and checking that the chains converged."""

from collections.abc import Callable
from typing import NamedTuple

import emcee
import numpy as np

MAX_STEPS = 8000
MAX_R_HAT = 1.05
MIN_AUTOCORRELATION_TIMES = 30
_BLOCK_STEPS = 250
_BURN_IN_STEPS = 100
_MIN_WALKERS = 32
_CANDIDATES_PER_WALKER = 32
_TRAP_LOG_DENSITY = 10
"""With the dimension added, how far below the median walker a walker counts as trapped."""
_MAX_SAMPLES = 4000


class Chain(NamedTuple):
    """Posterior samples, and the diagnostics of their worst coordinate.

    Attributes:
        states: Thinned samples, shape (sample, state).
        step_count: The steps of each walker after burn-in.
        autocorrelation_time: In steps.
        r_hat: The split Gelman–Rubin statistic across the walkers.
    """

    states: np.ndarray
    walker_count: int
    step_count: int
    autocorrelation_time: float
    r_hat: float

    @property
    def effective_sample_count(self) -> int:
        """The number of independent samples that the whole chain is worth."""
        return round(self.walker_count * self.step_count / self.autocorrelation_time)

    @property
    def has_converged(self) -> bool:
        """Whether the chain is long enough, and its walkers agree."""
        is_long = self.step_count >= MIN_AUTOCORRELATION_TIMES * self.autocorrelation_time
        return is_long and self.r_hat <= MAX_R_HAT


def sample_posterior(
    compute_log_densities: Callable[[np.ndarray], np.ndarray],
    modes: list[tuple[np.ndarray, np.ndarray]],
    seed: int,
    max_steps: int = MAX_STEPS,
) -> Chain:
    """Run differential-evolution walkers until they converge, or for `max_steps`.

    Args:
        compute_log_densities: Maps states (row, state) to their log densities (row,).
        modes: The position and the approximate covariance of each known mode.
    """
    generator = np.random.default_rng(seed)
    dimension = len(modes[0][0])
    walker_count = max(_MIN_WALKERS, 6 * dimension)
    # A full-length step carries a walker from one mode to another.
    moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.DEMove(gamma0=1.0), 0.1)]
    sampler = emcee.EnsembleSampler(
        walker_count, dimension, compute_log_densities, moves=moves, vectorize=True
    )
    sampler.random_state = np.random.RandomState(seed).get_state()
    states = _draw_walkers(compute_log_densities, modes, walker_count, generator)
    for _ in range(2):
        states, log_densities, _ = sampler.run_mcmc(
            states, _BURN_IN_STEPS, store=False, skip_initial_state_check=True
        )
        is_trapped = log_densities < np.median(log_densities) - _TRAP_LOG_DENSITY - dimension
        states[is_trapped] = generator.choice(states[~is_trapped], is_trapped.sum(), replace=False)
    while True:
        step_count = min(max(_BLOCK_STEPS, sampler.iteration // 2), max_steps - sampler.iteration)
        states = sampler.run_mcmc(states, step_count, skip_initial_state_check=True)
        chain = _summarize_chain(sampler.get_chain())
        if chain.has_converged or sampler.iteration >= max_steps:
            return chain


def compute_r_hat(states: np.ndarray) -> np.ndarray:
    """Return the split Gelman–Rubin statistic of each coordinate of (step, walker, state)."""
    length = len(states) // 2
    halves = np.concatenate([states[:length], states[-length:]], 1)
    within = halves.var(0, ddof=1).mean(0)
    return np.sqrt((length - 1) / length + halves.mean(0).var(0, ddof=1) / within)


def _draw_walkers(
    compute_log_densities: Callable[[np.ndarray], np.ndarray],
    modes: list[tuple[np.ndarray, np.ndarray]],
    walker_count: int,
    generator: np.random.Generator,
) -> np.ndarray:
    """Draw distinct states around `modes`, in proportion to the square root of their density."""
    count = _CANDIDATES_PER_WALKER * walker_count // len(modes)
    candidates = np.concatenate([generator.multivariate_normal(*mode, count) for mode in modes])
    candidates = np.clip(1 - np.abs(1 - np.abs(candidates)), 0, 1)
    keys = compute_log_densities(candidates) / 2 + generator.gumbel(size=len(candidates))
    return candidates[np.argsort(-keys)[:walker_count]]


def _summarize_chain(states: np.ndarray) -> Chain:
    step_count, walker_count, dimension = states.shape
    # A walker that never moves has no autocorrelation time.
    with np.errstate(invalid="ignore", divide="ignore"):
        times = np.nan_to_num(emcee.autocorr.integrated_time(states, tol=0), nan=step_count)
        r_hat = float(compute_r_hat(states).max())
    thinned = states[:: -(-step_count * walker_count // _MAX_SAMPLES)].reshape(-1, dimension)
    return Chain(thinned, walker_count, step_count, max(float(times.max()), 1), r_hat)
