"""The methods that the campaign benchmark compares with, each from its own library."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from unittest.mock import patch

import cma
import numpy as np
from bayes_opt import BayesianOptimization
from campaign_cases import RUN_COUNT, Case
from scipy.optimize import NonlinearConstraint, OptimizeResult, minimize
from scipy.special import log_ndtr
from smt.applications import MFK
from smt.surrogate_models.krg_based.hyperparam_optim import HyperparamOptimizer, NoOpOptimizer

from mstm_tf.search.acquisition import Normal, compute_log_improvement
from mstm_tf.search.samples import find_distant_points

_INITIAL_COUNT = 5
"""The default of `BayesianOptimization.maximize`."""
_CMA_STEP_SIZE = 0.25
"""The library recommends a quarter of the range."""
_LIKELIHOOD_POINT_COUNT = 128
"""Kriging fits its hyperparameters to this many coarse runs, as the campaign does."""
_THETA_BOUNDS = (1e-6, 20)
"""SMT's own. It replaces an optimum that round-off puts outside them with a random value."""
_REFIT_INTERVAL = 8
"""It fits them again after this many fine runs, since its multistart search is slow."""


class _Data(NamedTuple):
    points: np.ndarray
    values: np.ndarray


class _Kriging(MFK):
    """Keeps `fixed_thetas` for its lowest levels. SMT's `theta0` takes only one value a level."""

    fixed_thetas: list[np.ndarray]

    def _create_optimizer(self) -> HyperparamOptimizer:
        if self._lvl >= len(self.fixed_thetas):
            return super()._create_optimizer()
        self._theta0 = list(self.fixed_thetas[self._lvl].clip(*_THETA_BOUNDS))
        return NoOpOptimizer()


def run_space_filling(case: Case) -> None:
    """Run SciPy's scrambled Sobol sequence."""
    for design in case.space.sample_designs(2 * RUN_COUNT, case.seed):
        case.verify_design(design)


def _minimize_acquisition(
    acquisition: Callable[[np.ndarray], np.ndarray], start: np.ndarray, **options: object
) -> OptimizeResult:
    """Do as `minimize`, with one call for all finite differences, which is many times faster."""

    def map_points(_: object, points: Iterable[np.ndarray]) -> np.ndarray:
        return acquisition(np.array(list(points)))[:, None]

    return minimize(acquisition, start, options={"workers": map_points}, **options)


@patch("bayes_opt.acquisition.minimize", _minimize_acquisition)
def run_bayesian_optimization(case: Case) -> None:
    """Run `bayesian-optimization` with its default, constrained expected improvement."""
    upper_bounds = np.zeros(len(case.problem.constraints))
    optimizer = BayesianOptimization(
        None,
        dict.fromkeys(case.space.ranges, (0, 1)),
        constraint=NonlinearConstraint(None, upper_bounds - np.inf, upper_bounds),
        random_state=case.seed,
        verbose=0,
        allow_duplicate_points=True,
    )
    designs = case.space.sample_designs(3 * RUN_COUNT, case.seed)
    initial = [case.compute_responses(case.run_fine(d)) for d in designs[:_INITIAL_COUNT]]
    # The library's exploration margin is absolute, so it suits costs of the order of 1.
    scale = np.std(initial, 0)[0]

    def register_run(design: dict[str, float], responses: np.ndarray) -> None:
        cost, *excesses = responses
        optimizer.register(case.space.encode_design(design), -cost / scale, np.squeeze(excesses))

    for design, responses in zip(designs, initial):
        register_run(design, responses)
    for design in designs[_INITIAL_COUNT:]:
        # The acquisition function is undefined until a design is feasible.
        if optimizer.max:
            design = case.space.decode_point(list(optimizer.suggest().values()))
        register_run(design, case.compute_responses(case.run_fine(design)))


def run_multifidelity_kriging(case: Case, coarse_designs: list[dict[str, float]]) -> None:
    """Run SMT's `MFK` on the campaign's coarse runs, with constrained expected improvement."""
    space = case.space
    generator = np.random.default_rng(case.seed)
    coarse = _Data(
        np.array(list(map(space.encode_design, coarse_designs))),
        np.array([case.compute_responses(case.run_coarse(design)) for design in coarse_designs]),
    )
    subset = generator.permutation(len(coarse_designs))[:_LIKELIHOOD_POINT_COUNT]
    # The campaign's first coarse designs are space-filling.
    values = [case.compute_responses(case.run_fine(d)) for d in coarse_designs[:_INITIAL_COUNT]]
    fine = _Data(coarse.points[:_INITIAL_COUNT], np.array(values))
    sample = _Data(coarse.points[subset], coarse.values[subset])
    thetas: list[list[np.ndarray]] = [[] for _ in fine.values.T]
    for index in range(2 * RUN_COUNT - _INITIAL_COUNT):
        if index % _REFIT_INTERVAL == 0:
            # The coarse level's data, and so its hyperparameters, do not change.
            thetas = [
                _train_kriging(sample, fine, column, theta[:1]).optimal_theta
                for column, theta in enumerate(thetas)
            ]
        models = [_train_kriging(coarse, fine, *pair) for pair in enumerate(thetas)]
        design = space.decode_point(_maximize_improvement(models, coarse, fine, generator))
        fine = _Data(
            np.vstack([fine.points, space.encode_design(design)]),
            np.vstack([fine.values, case.compute_responses(case.run_fine(design))]),
        )


def _train_kriging(coarse: _Data, fine: _Data, column: int, thetas: list[np.ndarray]) -> MFK:
    # The default nugget is too small for coarse runs that cluster around the optimum.
    model = _Kriging(print_global=False, nugget=1e-6)
    model.fixed_thetas = thetas
    model.set_training_values(coarse.points, coarse.values[:, column], name=0)
    model.set_training_values(fine.points, fine.values[:, column])
    model.train()
    return model


def _maximize_improvement(
    models: list[MFK], coarse: _Data, fine: _Data, generator: np.random.Generator
) -> np.ndarray:
    """Return the best of the coarse designs, points near them, and random points."""
    nearby = (coarse.points + generator.normal(0, 0.02, coarse.points.shape)).clip(0, 1)
    points = np.vstack([coarse.points, nearby, generator.random(nearby.shape)])
    points = points[find_distant_points(points, fine.points)]
    cost, *excesses = (
        Normal(m.predict_values(points)[:, 0], m.predict_variances(points)[:, 0].clip(1e-18) ** 0.5)
        for m in models
    )
    costs = fine.values[:, 0]
    incumbent = costs[(fine.values[:, 1:] <= 0).all(1)].min(initial=costs.max())
    log_feasibility = sum(log_ndtr(-mean / deviation) for mean, deviation in excesses)
    return points[(compute_log_improvement(cost, incumbent) + log_feasibility).argmax()]


def run_coarse_cma(case: Case, coarse_count: int) -> None:
    """Run `cma` with its augmented Lagrangian on the coarse solver, and verify its best designs."""
    evaluations = {}

    def compute_responses(point: np.ndarray) -> np.ndarray:
        design = case.space.decode_point(point)
        key = tuple(design.values())
        if key not in evaluations:
            evaluations[key] = (design, case.compute_responses(case.run_coarse(design)))
        return evaluations[key][1]

    cma.fmin_con2(
        lambda point: compute_responses(point)[0],
        np.full(len(case.space.ranges), 0.5),
        _CMA_STEP_SIZE,
        lambda point: list(compute_responses(point)[1:]),
        # The library takes seed 0 from the clock.
        options={"bounds": [0, 1], "maxfevals": coarse_count, "seed": case.seed + 1, "verbose": -9},
    )
    designs, responses = zip(*evaluations.values())
    _verify_best_designs(case, designs, np.array(responses))


def _verify_best_designs(
    case: Case, designs: Sequence[dict[str, float]], responses: np.ndarray
) -> None:
    """Verify the best of `designs` in turn, by their coarse `responses` (design, response).

    The best ones lie on the coarse solver's limits, so they could all be infeasible. The
    constraints are therefore shifted by their mean error in the verified runs.
    """
    points = np.array(list(map(case.space.encode_design, designs)))
    rows: list[int] = []
    errors: list[np.ndarray] = []
    for _ in range(2 * RUN_COUNT):
        shifted = responses + (np.mean(errors, 0) if errors else 0)
        is_verified = ~find_distant_points(points, points[rows])
        row = np.lexsort([responses[:, 0], shifted[:, 1:].clip(0).sum(1), is_verified])[0]
        rows.append(row)
        if outcome := case.verify_design(designs[row]):
            errors.append(case.compute_responses(outcome) - responses[row])
