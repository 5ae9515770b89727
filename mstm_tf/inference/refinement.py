"""Inference that adds solver runs around the posterior, until the emulator's error is small."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from mstm_tf.analysis.gauges import Reading
from mstm_tf.core.sampling import sample_unit_cube
from mstm_tf.data.tables.records import Record
from mstm_tf.inference.emulator import HistoryEmulator
from mstm_tf.inference.likelihood import Instrument, Likelihood
from mstm_tf.inference.posterior import Posterior
from mstm_tf.inference.sampling import MAX_STEPS, sample_posterior
from mstm_tf.inference.space import ParameterBox

_MAX_EMULATOR_FRACTION = 0.25
"""Refinement stops when the emulator causes less than this fraction of each variance."""
_SURVEY_STEPS = 100
"""A chain that only locates the next runs need not converge."""
_NEIGHBOR_MARGIN = 0.25
"""A local emulator also uses the runs that are this fraction of its box outside it."""


class GaugeRun(NamedTuple):
    """The design of a run, and its history at the gauge."""

    design: dict[str, float]
    history: Reading


type Simulator = Callable[[list[dict[str, float]]], list[GaugeRun]]
"""Runs designs, and omits those that fail."""


class InferenceSettings(NamedTuple):
    """The options of `infer_parameters`.

    Attributes:
        tolerance: The largest misfit that counts as a fit.
    """

    instrument: Instrument
    tolerance: float
    seed: int


def sample_designs(box: ParameterBox, count: int, seed: int) -> list[dict[str, float]]:
    """Return `count` space-filling designs in `box`."""
    values = box.decode_points(sample_unit_cube(len(box.free_names), count, seed))
    return [{**dict(zip(box.free_names, row)), **box.fixed} for row in values.tolist()]


def infer_parameters(
    record: Record,
    prior: ParameterBox,
    initial_runs: Sequence[GaugeRun],
    simulate: Simulator,
    run_budget: int,
    settings: InferenceSettings,
) -> Posterior:
    """Compute the posterior of the free parameters of `prior`, given `record`.

    Args:
        initial_runs: Runs that cover the ranges.
        simulate: Makes further runs.
        run_budget: The most designs that `simulate` is given.

    Raises:
        InputError: The record and the simulations hardly overlap in time.
    """

    def sample_likelihood(likelihood: Likelihood, max_steps: int) -> Posterior:
        modes = [(mode, likelihood.approximate_covariance(mode)) for mode in likelihood.modes]
        chain = sample_posterior(likelihood.compute_log_densities, modes, settings.seed, max_steps)
        return Posterior(prior, likelihood, chain, settings.tolerance)

    runs = list(initial_runs)
    remaining_count = run_budget
    box = prior
    # The matrices are small, so BLAS threads would only wait for each other.
    with threadpool_limits(1, "blas"):
        while True:
            likelihood = Likelihood(record, settings.instrument, *_fit_emulator(runs, prior, box))
            has_fit = likelihood.compute_misfit() <= settings.tolerance
            is_accurate = likelihood.compute_emulator_fraction() < _MAX_EMULATOR_FRACTION
            # One round always runs, since distant runs say little about the error at the fit.
            is_last = not remaining_count or (box is not prior and (is_accurate or not has_fit))
            max_steps = MAX_STEPS if is_last and has_fit else _SURVEY_STEPS
            posterior = sample_likelihood(likelihood, max_steps)
            if is_last and not (remaining_count and posterior.is_truncated):
                return posterior
            box = prior.narrow_to(posterior.samples)
            count = min(box.local_run_count, remaining_count)
            runs += simulate(sample_designs(box, count, settings.seed + len(runs)))
            remaining_count -= count


def _fit_emulator(
    runs: Sequence[GaugeRun], prior: ParameterBox, box: ParameterBox
) -> tuple[HistoryEmulator, ParameterBox]:
    """Return the emulator of all runs, or that of the runs near `box` if it is better there."""
    designs, histories = zip(*runs)
    emulator = HistoryEmulator(prior.encode_designs(designs), histories)
    points = box.encode_designs(designs)
    indices = np.flatnonzero((np.abs(points - 0.5) <= 0.5 + _NEIGHBOR_MARGIN).all(1))
    if not box.min_run_count <= len(indices) < len(runs):
        return emulator, prior
    local_emulator = HistoryEmulator(points[indices], [histories[index] for index in indices])
    is_better = local_emulator.run_errors.mean() < emulator.run_errors[indices].mean()
    return (local_emulator, box) if is_better else (emulator, prior)
