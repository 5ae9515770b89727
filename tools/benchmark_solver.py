"""Time the solver on its own problems, and beside PyClaw at equal error.

The shared problem is Sod's states inside and outside a circle. Its solution depends on the radius
alone, so a fine 1D solution is the reference.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cyclopts
import numpy as np

from mstm_tf.hydro.designs import sample_named_designs
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.materials import create_ideal_gas
from mstm_tf.hydro.physics import Physics
from mstm_tf.hydro.problem import BUILT_IN, read_solver_config
from mstm_tf.hydro.solver import Solver

RADIUS = 0.4
TIME = 0.25
REFERENCE_CELLS = 2000


def compute_cell_averages(
    profile: Callable[[np.ndarray], np.ndarray], cell_count: int
) -> np.ndarray:
    """Compute the cell averages of a function of the radius."""
    x = (np.arange(4 * cell_count) + 0.5) / (4 * cell_count)
    return profile(np.hypot(x[:, None], x)).reshape(cell_count, 4, cell_count, 4).mean((1, 3))


def compute_initial_state(inside_fraction: np.ndarray) -> dict[str, np.ndarray]:
    return {"density": 0.125 + 0.875 * inside_fraction, "energy": 0.25 + 2.25 * inside_fraction}


def solve_gas_flow(density: np.ndarray, energy: np.ndarray, is_radial: bool = False) -> np.ndarray:
    cell_size = 1 / density.shape[1]
    velocity = np.zeros((2, *density.shape))
    options = {
        "energy": energy / density,
        "physics": Physics(is_gas=True),
        "is_axisymmetric": is_radial,
    }
    solver = Solver(
        [create_ideal_gas(1.4)], density[None], velocity, (cell_size, cell_size), **options
    )
    solver.advance_to(TIME)
    return solver.compute_fields()["density"]


def compare_with_pyclaw(pyclaw_python: Path) -> None:
    """Print both solvers' CPU seconds and density errors."""
    r = (np.arange(REFERENCE_CELLS) + 0.5) / REFERENCE_CELLS
    reference = solve_gas_flow(
        **compute_initial_state(np.tile(r < RADIUS, (2, 1))), is_radial=True
    )[0]
    solver_results = []
    pyclaw_results = []
    for cell_count in (100, 200, 400, 600):
        initial_state = compute_initial_state(
            compute_cell_averages(lambda radius: radius < RADIUS, cell_count)
        )
        exact = compute_cell_averages(lambda radius: np.interp(radius, r, reference), cell_count)
        start_time = time.process_time()
        density = solve_gas_flow(**initial_state)
        solver_results.append(
            (cell_count, time.process_time() - start_time, np.abs(density - exact).mean())
        )
        if cell_count < 600:
            with tempfile.TemporaryDirectory() as temp_directory:
                np.savez(f"{temp_directory}/in.npz", time=TIME, **initial_state)
                script_path = Path(__file__).resolve().parent / "peers/pyclaw_gas.py"
                subprocess.run(
                    [pyclaw_python.absolute(), script_path, "in.npz", "out.npz"],
                    cwd=temp_directory,
                    check=True,
                )
                pyclaw_output = np.load(f"{temp_directory}/out.npz")
                errors = np.abs(pyclaw_output["densities"] - exact).mean((1, 2))
                pyclaw_results += zip(
                    [cell_count] * 2, ("split", "unsplit"), pyclaw_output["seconds"], errors
                )
    _, seconds, errors = np.log(solver_results[::-1]).T
    print("mstm-tf:", "; ".join(f"{n}²: {s:.3f} s, error {e:.2e}" for n, s, e in solver_results))
    print("| PyClaw | L1 error | CPU s | mstm-tf's CPU s | Ratio |\n|---|---|---|---|---|")
    for cell_count, setting, pyclaw_seconds, error in pyclaw_results:
        solver_seconds = np.exp(np.interp(np.log(error), errors, seconds, left=np.nan))
        print(
            f"| {cell_count}², {setting} | {error:.2e} | {pyclaw_seconds:.2f} "
            f"| {solver_seconds:.3f} | {pyclaw_seconds / solver_seconds:.1f}× |"
        )


def time_problem(name: str, design_count: int) -> None:
    """Print the CPU seconds of a built-in problem's runs on its default grid, once compiled."""
    experiment = Experiment(read_solver_config(name))
    seconds = []
    for design in sample_named_designs(experiment.problem, design_count, 1, {}).values():
        experiment.run_simulation(design, frames=1)
        start_time = time.process_time()
        experiment.run_simulation(design)
        seconds.append(time.process_time() - start_time)
    nx, ny = experiment.solver_shape
    print(f"{name} at {nx} × {ny}: {min(seconds):.2f} to {max(seconds):.2f} CPU s")


def main(pyclaw_python: Path | None = None, designs: int = 4) -> None:
    """Time each built-in problem, and with `pyclaw_python` compare the solver with PyClaw.

    Args:
        pyclaw_python: The Python of an environment that has clawpack.
        designs: How many designs of each built-in problem to time.
    """
    if pyclaw_python:
        compare_with_pyclaw(pyclaw_python)
    for name in BUILT_IN:
        time_problem(name, designs)


if __name__ == "__main__":
    cyclopts.run(main)
