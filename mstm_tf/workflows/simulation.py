"""Running many simulations into one directory, in parallel and resumably."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from mstm_tf.core.description import SolverConfig
from mstm_tf.core.errors import InputError, OutputConflictError, SimulationError
from mstm_tf.core.formatting import format_design
from mstm_tf.data.readers import read_file
from mstm_tf.data.tables.designs import read_design_rows
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.physics import Physics
from mstm_tf.hydro.problem import Problem
from mstm_tf.workflows.scheduling import LocalScheduler, Scheduler


class SimulationResult(NamedTuple):
    """The result of `run_simulations`.

    Attributes:
        paths: The file of each run that succeeded, by name.
        new_count: How many of them this call computed.
        failures: A message for each run that failed.
    """

    paths: dict[str, Path]
    new_count: int
    failures: list[str]


def read_named_designs(
    problem: Problem, table: Path, fixed: Mapping[str, float]
) -> dict[str, dict[str, float]]:
    """Return the design in each row of `table`, completed by `fixed`, by run name.

    Raises:
        InputError: The table is invalid, or a parameter is missing or given twice.
    """
    problem.validate_parameter_names(fixed)
    units = {name: bounds.units for name, bounds in problem.ranges.items()}
    rows = read_design_rows(table, list(problem.ranges), units)
    columns = next(iter(rows.values()))
    for name in problem.ranges:
        if name in columns and name in fixed:
            raise InputError(f"{table}: has a column {name}, which --design also gives")
        if name not in columns and name not in fixed:
            raise InputError(
                f"{table}: has no column {name}; add it, or give --design {name}=VALUE"
            )
    return {run_name: row | dict(fixed) for run_name, row in rows.items()}


def run_simulations(
    experiment: Experiment,
    designs: Mapping[str, Mapping[str, float]],
    output_directory: Path,
    scheduler: Scheduler | None = None,
) -> SimulationResult:
    """Simulate each of the named `designs` that `output_directory` does not hold yet.

    Args:
        scheduler: Runs the simulations; by default, on all local cores.

    Raises:
        InvalidDesignError: The problem cannot be built for a design. Nothing was run.
        OutputConflictError: A run's file exists, and holds another simulation.
    """
    scheduler = scheduler or LocalScheduler()
    scheduler.wait_for_earlier_jobs()
    paths = {name: output_directory / f"{name}.hdf5" for name in designs}
    for name, design in designs.items():
        experiment.build_geometry(design)
        if paths[name].exists():
            _validate_existing_run(paths[name], experiment.recipe, design)
    # A reused worker keeps the working directory that it started in.
    tasks = {
        name: partial(write_simulation, experiment.recipe, designs[name], path.absolute())
        for name, path in paths.items()
        if not path.exists()
    }
    failures = []
    if tasks:
        output_directory.mkdir(parents=True, exist_ok=True)
        compile_solver(experiment, designs[next(iter(tasks))], scheduler, len(tasks))
        results = tqdm(
            scheduler.run_tasks(tasks),
            "simulate",
            len(designs),
            initial=len(designs) - len(tasks),
            unit="run",
            disable=None,
        )
        failures = sorted(
            f"{paths[name]}: not written, because {result} ({format_design(designs[name])})"
            for name, result in results
            if isinstance(result, SimulationError)
        )
    written_paths = {name: path for name, path in paths.items() if path.exists()}
    return SimulationResult(written_paths, len(tasks) - len(failures), failures)


def compile_solver(
    experiment: Experiment,
    design: Mapping[str, float],
    scheduler: Scheduler | None = None,
    task_count: int = 1,
) -> None:
    """Fill Numba's cache once, which each worker would otherwise do.

    While this process compiles the sweep, the workers that a local `scheduler` needs for
    `task_count` tasks start, and the first one compiles the other kernels.
    """
    if isinstance(scheduler, LocalScheduler):
        worker_count = scheduler.count_workers(task_count)
        tasks = {
            str(index): partial(_prepare_worker, experiment.recipe, design, index == 0)
            for index in range(worker_count if worker_count > 1 else 0)
        }
        with ThreadPoolExecutor(1) as executor:
            preparation = executor.submit(list, scheduler.run_tasks(tasks))
            experiment.create_solver(design)
            preparation.result()
    experiment.run_simulation(design, frames=1)


def _prepare_worker(
    config: SolverConfig, design: Mapping[str, float], compiles_kernels: bool
) -> None:
    """Import the solver, and with `compiles_kernels` compile every entry point but the sweep."""
    from mstm_tf.hydro.kernels.transposition import transpose_state

    if compiles_kernels:
        transpose_state(*np.zeros((2, 1, 1, 1), np.float32), Physics())
        Experiment(config).create_recorder(design).record_sample(0, 0.0, 0.0, False)


def write_simulation(config: SolverConfig, design: Mapping[str, float], path: Path) -> None:
    """Simulate `design` into the file `path`, or raise `SimulationError`."""
    write_trajectory(Experiment(config).run_simulation(design, path.stem), path)


def _validate_existing_run(path: Path, config: SolverConfig, design: Mapping[str, float]) -> None:
    runs = [(run.description.recipe, run.design, run.predicted) for run in read_file(path)]
    if runs != [(config, design, False)]:
        raise OutputConflictError(
            f"{path}: was made with another problem, design, grid or strength; use another --out"
        )
