"""Simulate one design in pyro: a blast crosses a layer of dense gas, and strikes a wall.

It writes pyro's own frames, and the wall's pressure at every step, into the working directory.
docs/tutorial.md uses it as the example of a user's hydrocode.
"""

from pathlib import Path
from typing import Any

import cyclopts
import h5py
import numpy as np
from pyro import Pyro

DRIVER_LENGTH = 0.15
DRIVER_PRESSURE = 10.0
LAYER_START = 0.35
DURATION = 1.2


def main(*, layer_density: float, layer_width: float, cells: int = 64, frames: int = 21) -> None:
    """Run the design on `cells` cells along x. The ambient density and pressure are 1."""

    def set_initial_state(state: Any, parameters: Any) -> None:
        def compute_overlap(low: float, high: float) -> np.ndarray:
            edges = (state.grid.x2d + side * state.grid.dx / 2 for side in (-1, 1))
            left, right = (np.clip(edge, low, high) for edge in edges)
            return (right - left) / state.grid.dx

        layer = compute_overlap(LAYER_START, LAYER_START + layer_width)
        pressure = 1 + (DRIVER_PRESSURE - 1) * compute_overlap(-1, DRIVER_LENGTH)
        state.get_var("density")[:] = 1 + (layer_density - 1) * layer
        state.get_var("energy")[:] = pressure / (parameters.get_param("eos.gamma") - 1)

    solver = Pyro("compressible")
    solver.add_problem("blast", set_initial_state)
    settings = {"mesh.nx": cells, "mesh.ny": 4, "mesh.ymax": 0.25, "driver.init_tstep_factor": 0.5}
    solver.initialize_problem("blast", inputs_dict=settings)
    simulation = solver.sim
    readings = [(0.0, 1.0)]
    for index, time in enumerate(np.linspace(0, DURATION, frames)):
        simulation.tmax = time
        while not simulation.finished():
            solver.single_step()
            readings.append((simulation.cc_data.t, solver.get_var("pressure").v()[-1].mean()))
        simulation.write(f"blast_{index:04d}")
        # pyro stores only the conserved variables.
        with h5py.File(f"blast_{index:04d}.h5", "a") as frame:
            frame["state/pressure/data"] = solver.get_var("pressure").v()
    table = Path("gauges", f"{Path.cwd().name}.csv")
    table.parent.mkdir()
    np.savetxt(table, readings, delimiter=",", header="time,wall_pressure", comments="")


if __name__ == "__main__":
    cyclopts.run(main)
