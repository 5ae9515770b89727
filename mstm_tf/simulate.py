"""`python -m mstm_tf.simulate`: make training runs with the built-in solver."""

from pathlib import Path

from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.core.formatting import format_count
from mstm_tf.options import (
    MAX_SEED,
    Assignments,
    convert_to_list,
    validate_between,
    validate_positive,
)

DEFAULT_RUN_COUNT = 64


def simulate(
    problem: str,
    /,
    *,
    out: Path,
    runs: int | None = None,
    designs: Path | None = None,
    cells: int | None = None,
    seed: int = 0,
    design: Assignments = None,
    no_strength: bool = False,
    shard: str = "0/1",
    slurm: str | None = None,
    sbatch: list[str] | None = None,
) -> list[Path]:
    """Simulate a problem over its design ranges, on all cores. Finished runs are skipped.

    Args:
        problem: porous, lattice, flyer, absorber, mosaic, or the path of a problem file.
        out: The directory for the runs, one HDF5 file each.
        runs: How many space-filling designs; by default 64. A larger count keeps the first ones.
        designs: A table with a design in each row, to run instead. Its `name` column, if it has
            one, names the runs.
        cells: The solver's cell count along x. By default the problem's, or 240.
        seed: Chooses the designs.
        design: Parameters to hold fixed. With all of them, that one run is made.
        no_strength: Treat the solids as fluids.
        shard: I/N makes every Nth run only, from the Ith. I may count from 0 or from 1.
        slurm: Submit a job for each run to this Slurm partition, and wait for them.
        sbatch: An option for each job, such as time=60 or account=physics. May be repeated.

    Returns:
        The paths of the runs.

    Raises:
        InputError: An option or the problem file is invalid, or `out` holds other runs.
        SimulationError: A run failed. The others were written.
    """
    validate_positive(runs=runs)
    validate_between(0, MAX_SEED, seed=seed)
    if runs and designs:
        raise InputError("give --runs or --designs, not both")
    shard_slice = _parse_shard(shard)

    from mstm_tf.hydro.designs import sample_named_designs
    from mstm_tf.hydro.experiment import Experiment
    from mstm_tf.hydro.problem import read_solver_config
    from mstm_tf.workflows.scheduling import create_scheduler
    from mstm_tf.workflows.simulation import read_named_designs, run_simulations

    scheduler = create_scheduler(slurm, convert_to_list(sbatch), Path(out))
    experiment = Experiment(read_solver_config(problem, cells, strength=not no_strength))
    if designs:
        named_designs = read_named_designs(experiment.problem, Path(designs), design or {})
    else:
        named_designs = sample_named_designs(
            experiment.problem, runs or DEFAULT_RUN_COUNT, seed, design or {}
        )
    shard_designs = dict(list(named_designs.items())[shard_slice])
    result = run_simulations(experiment, shard_designs, Path(out), scheduler)
    if result.failures:
        raise SimulationError("\n".join(result.failures))
    run_count = format_count(len(result.paths), "requested run")
    print(f"{out} holds the {run_count} ({result.new_count} new).")
    return list(result.paths.values())


def _parse_shard(shard: str) -> slice:
    index, _, count = shard.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) <= int(count) > 0):
        raise InputError(f"--shard must be I/N with I from 0 to N, got {shard!r}")
    return slice(int(index) % int(count), None, int(count))


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(simulate)
