"""Evolutionary search of a design space, with pymoo."""

from collections.abc import Sequence
from typing import override

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.config import Config
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from mstm_tf.search.objectives import OptimizationProblem, Trial
from mstm_tf.search.space import DesignSpace, EvaluateDesigns

Config.warnings["not_compiled"] = False

_POPULATION_SIZE = 32


def run_evolutionary_search(
    space: DesignSpace,
    problem: OptimizationProblem,
    evaluate_designs: EvaluateDesigns,
    budget: int,
    seed: int,
) -> list[Trial]:
    """Evaluate about `budget` designs: a sweep with a quarter, and then evolution from its best.

    One objective uses differential evolution, and several use NSGA-II.
    """
    sweep_size = max(budget // 4, min(budget, _POPULATION_SIZE))
    trials = evaluate_designs(space.sample_designs(sweep_size, seed))
    generation_count = (budget - len(trials)) // _POPULATION_SIZE
    if not space.ranges or not generation_count:
        return trials

    def compute_fitness(batch: Sequence[Trial]) -> dict[str, np.ndarray]:
        return {
            "F": np.array([problem.compute_costs(trial.predicted) for trial in batch]),
            "G": np.array([[problem.sum_violations(trial.predicted)] for trial in batch]),
        }

    class UnitCubeProblem(Problem):
        @override
        def _evaluate(self, points: np.ndarray, out: dict[str, np.ndarray], **_: object) -> None:
            batch = evaluate_designs(list(map(space.decode_point, points)))
            trials.extend(batch)
            out.update(compute_fitness(batch))

    best_trials = problem.rank_trials(trials)[:_POPULATION_SIZE]
    points = np.array([space.encode_design(trial.design) for trial in best_trials])
    parents = Population.new(X=points, **compute_fitness(best_trials))
    for parent in parents:
        parent.evaluated.update(("F", "G", "H"))
    algorithm = (
        DE(_POPULATION_SIZE, sampling=parents, variant="DE/best/1/bin", CR=0.9, F=0.6)
        if len(problem.objectives) == 1
        else NSGA2(_POPULATION_SIZE, sampling=parents)
    )
    unit_cube = UnitCubeProblem(
        len(space.ranges), len(problem.objectives), n_ieq_constr=1, xl=0.0, xu=1.0
    )
    minimize(unit_cube, algorithm, ("n_gen", generation_count + 1), seed=seed)
    return trials
