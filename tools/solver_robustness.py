"""Run the corners of each problem's ranges and many sampled designs; count failures and drift."""

from collections.abc import Mapping

import cyclopts
import joblib
import numpy as np

from mstm_tf.core.description import SolverConfig
from mstm_tf.core.errors import SimulationError
from mstm_tf.core.formatting import format_design
from mstm_tf.hydro.designs import sample_named_designs
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.problem import BUILT_IN, read_solver_config
from mstm_tf.hydro.recorder import GaugeRecorder
from mstm_tf.hydro.solver import Solver


class InspectedExperiment(Experiment):
    """An experiment that keeps the solver of its last run."""

    def create_solver(
        self, design: Mapping[str, float], recorder: GaugeRecorder | None = None
    ) -> Solver:
        self.solver = super().create_solver(design, recorder)
        return self.solver


def inspect_run(recipe: SolverConfig, design: dict[str, float]) -> list[float]:
    """Simulate `design`.

    Returns:
        The final errors in mass and energy, and the fraction of the duration at which the first
        gauge reaches 99.5% of its peak. All are NaN if the run fails.
    """
    experiment = InspectedExperiment(recipe)
    try:
        histories = experiment.run_simulation(design).gauge_histories
    except SimulationError as error:
        print(f"{format_design(design)}: {error}")
        return [np.nan] * 3
    peak_time = 0.0
    for name, zone in list(experiment.problem.gauges.items())[:1]:
        signal = histories.columns[f"{name}_{'pressure' if zone.follows is None else 'velocity_x'}"]
        peak_time = histories.times[np.argmax(signal >= 0.995 * signal.max())]
    return [
        *np.abs(experiment.solver.compute_conservation_errors()),
        peak_time / histories.times[-1],
    ]


def main(
    *problems: str, runs: int = 200, cells: int = 60, seed: int = 1, strength: bool = True
) -> None:
    """Print one line for each problem.

    Args:
        problems: Built-in problems or problem files; by default, every built-in problem.
        runs: The number of sampled designs of each problem.
        cells: The solver's cell count along x for 2D problems. 1D problems use their default.
        seed: The random seed of the designs.
        strength: Whether solids resist shear.
    """
    for name in problems or BUILT_IN:
        is_1d = Experiment(read_solver_config(name)).problem.is_1d
        recipe = read_solver_config(name, None if is_1d else cells, strength)
        experiment = Experiment(recipe)
        designs = [
            *experiment.list_corners(),
            *sample_named_designs(experiment.problem, runs, seed, {}).values(),
        ]
        results = np.array(
            joblib.Parallel(-1)(joblib.delayed(inspect_run)(recipe, design) for design in designs)
        )
        mass, energy, peak_time = np.nanmax(results, axis=0)
        failure_count = np.isnan(results[:, 0]).sum()
        print(
            f"{name}: {failure_count} of {len(designs)} failed; mass within {mass:.0e}, "
            f"energy {energy:.0e}; latest peak at {peak_time:.0%} of the duration",
            flush=True,
        )


if __name__ == "__main__":
    cyclopts.run(main)
