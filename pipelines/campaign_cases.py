"""The problems of the campaign benchmark, and the accounting that all its methods share."""

import time
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np

from mstm_tf.analysis.measurement import define_run_quantities
from mstm_tf.core.description import SolverConfig
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.problem import read_solver_config
from mstm_tf.search.objectives import Constraint, OptimizationProblem, Outcome
from mstm_tf.search.space import DesignSpace

RUN_COUNT = 24
"""The fine runs of a campaign. The peers get a multiple of it."""
# Each limit on the mass opposes the objective, which keeps the optimum off the corners.
CASES = {
    "absorber": ({"transmitted_pressure": 1}, ["areal_mass<=3.0"]),
    "mosaic": ({"transmitted_pressure": 1}, ["areal_mass>=4.6"]),
    "lattice": ({"speed": -1}, ["transmitted_pressure<=2.5", "areal_mass<=8.6"]),
}


class Step(NamedTuple):
    """The state of a method after one fine run. `best_value` is None until one is feasible."""

    cpu_seconds: float
    coarse_count: int
    best_value: float | None


def measure_design(recipe: SolverConfig, design: dict[str, float]) -> tuple[Outcome, float]:
    """Return the outcome of one simulation, and its CPU time in seconds."""
    start_time = time.process_time()
    run = Experiment(recipe).run_simulation(design)
    return Outcome.from_run(run, define_run_quantities(run)), time.process_time() - start_time


class Case:
    """One method's attempt at one problem. It is charged for each run, cached or not.

    Attributes:
        steps: An entry for each fine run so far.
        coarse_designs: The design of each coarse run so far.
    """

    def __init__(self, name: str, seed: int, output_directory: Path) -> None:
        self._fine = Experiment(read_solver_config(name))
        problem = self._fine.problem
        objectives, constraints = CASES[name]
        ((self._objective, self._sign),) = objectives.items()
        self.seed = seed
        self.problem = OptimizationProblem(objectives, [*map(Constraint.parse_text, constraints)])
        self.space = DesignSpace({n: (r.low, r.high) for n, r in problem.ranges.items()}, {})
        self.steps: list[Step] = []
        self.coarse_designs: list[dict[str, float]] = []
        self._directory = output_directory / name
        self._coarse = Experiment(read_solver_config(name, problem.stored_shape[0]))
        self._measure = joblib.Memory(output_directory / "cache", verbose=0).cache(measure_design)
        self._best_value: float | None = None
        # Loading the compiled solver is not charged.
        self._coarse.run_simulation(self.space.sample_designs(1, seed)[0], frames=2)
        self._time_origin = time.process_time()

    def get_result_path(self, method: str) -> Path:
        """Return the file for the steps of `method` on this problem and seed."""
        return self._directory / f"{method}-{self.seed}.json"

    def run_coarse(self, design: dict[str, float]) -> Outcome:
        """Simulate `design` on the stored grid."""
        self.coarse_designs.append(design)
        return self._run_simulation(self._coarse, design)

    def run_fine(self, design: dict[str, float]) -> Outcome:
        """Simulate `design` on the problem's own grid, and append a step."""
        outcome = self._run_simulation(self._fine, design)
        if self.problem.is_feasible(outcome) and self._is_improvement(outcome[self._objective]):
            self._best_value = outcome[self._objective]
        self._append_step()
        return outcome

    def verify_design(self, design: dict[str, float]) -> Outcome | None:
        """Do as `run_fine`, unless the objective is a parameter and `design` cannot improve on it.

        Such a design counts as a fine run, but costs no time and has no outcome.
        """
        if self._objective in design and not self._is_improvement(design[self._objective]):
            self._append_step()
            return None
        return self.run_fine(design)

    def compute_responses(self, outcome: Outcome) -> np.ndarray:
        """Return the cost, and then each constraint's relative excess, which is feasible to 0."""
        excesses = [
            (outcome[c.name] / c.limit - 1) * (1 if c.is_upper_bound else -1)
            for c in self.problem.constraints
        ]
        return np.array([*self.problem.compute_costs(outcome), *excesses])

    def _is_improvement(self, value: float) -> bool:
        return self._best_value is None or self._sign * (value - self._best_value) < 0

    def _append_step(self) -> None:
        cpu_seconds = time.process_time() - self._time_origin
        self.steps.append(Step(cpu_seconds, len(self.coarse_designs), self._best_value))

    def _run_simulation(self, experiment: Experiment, design: dict[str, float]) -> Outcome:
        start_time = time.process_time()
        outcome, seconds = self._measure(experiment.recipe, design)
        self._time_origin += time.process_time() - start_time - seconds
        return outcome
