"""`python -m mstm_tf.optimize`: search for designs with a trained model."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from mstm_tf.core.errors import InputError
from mstm_tf.core.outputs import OutputDirectory, identify_owner
from mstm_tf.options import (
    MAX_SEED,
    Assignments,
    Units,
    convert_to_list,
    validate_between,
    validate_directories,
)

MAX_DESIGNS = 20_000
DEFAULT_VERIFY_COUNT = 3


def optimize(
    model: Path,
    /,
    *,
    out: Path,
    minimize: list[str] | None = None,
    maximize: list[str] | None = None,
    where: list[str] | None = None,
    fix: Assignments = None,
    verify: int | None = None,
    sweep: int | None = None,
    candidates: Path | None = None,
    designs: Path | None = None,
    compare: str | None = None,
    budget: int = 512,
    seed: int = 0,
    extrapolate: bool = False,
    calibrate_on: str | None = None,
    units: Units = None,
    quantities: Annotated[Mapping[str, Callable[..., float]] | None, Parameter(parse=False)] = None,
) -> list[dict[str, Any]]:
    """Search for the best designs with a model, and verify them in the solver.

    Args:
        model: A run directory or an export.
        out: The directory for report.html and designs.csv.
        minimize: A quantity or parameter to minimize. Several objectives give a Pareto front.
        maximize: One to maximize.
        where: A constraint, such as 'areal_mass<=8.5'. May be given several times.
        fix: Parameters to hold fixed. With --candidates, those that the files do not hold.
        verify: Run the best N in the built-in solver. By default 3, if there is an objective.
        sweep: Map the ranges with N evenly spread designs, instead of searching.
        candidates: Rank these initial states, a file or directory each, instead of searching.
        designs: A CSV table of the candidates' design parameters.
        compare: Compare the best design with these runs. By default, the model's own data set.
        budget: About how many designs a search evaluates.
        seed: Chooses the designs that a search or sweep starts from.
        extrapolate: Allow designs outside the trained ranges. They get no intervals.
        calibrate_on: Compute the intervals from these unseen runs, instead of using the model's.
        units: The units that the report shows, such as GPa km/s mm ns. By default, the data's.
        quantities: In Python, your own by name: functions from a `Trajectory` to a number.

    Returns:
        The rows of designs.csv, best first.

    Raises:
        MstmError: An input does not match the model, no design is feasible, or `out` holds
            another report.
    """
    out = Path(out)
    minimize, maximize, where = map(convert_to_list, (minimize, maximize, where))
    validate_between(1, MAX_DESIGNS, sweep=sweep, budget=budget)
    validate_between(0, MAX_DESIGNS, verify=verify)
    validate_between(0, MAX_SEED, seed=seed)
    validate_directories(model, candidates)
    if not (minimize or maximize or sweep or candidates):
        raise InputError("give --minimize Q or --maximize Q, or else --sweep N or --candidates DIR")
    if designs and not candidates:
        raise InputError("--designs requires --candidates")
    if candidates and sweep:
        raise InputError("give --sweep or --candidates, not both")
    if candidates and verify:
        raise InputError(
            "--verify cannot run --candidates; run the top of designs.csv in your hydrocode"
        )

    from mstm_tf.prediction.model import load_model
    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.reporting.html import REPORT_FILE
    from mstm_tf.reporting.search_report import write_search_report
    from mstm_tf.reporting.search_summary import (
        DESIGNS_FILE,
        build_design_rows,
        format_search_summary,
    )
    from mstm_tf.search.objectives import OptimizationProblem
    from mstm_tf.workflows.calibration import compute_calibration, validate_quantity_support
    from mstm_tf.workflows.optimization import SearchOptions, rank_candidates, search_design_space

    problem = OptimizationProblem.from_options(minimize, maximize, where)
    display_units = DisplayUnits(units)
    output = OutputDirectory(out, identify_owner("optimize", model, candidates))
    output.validate_files([REPORT_FILE, DESIGNS_FILE])
    default_verify_count = DEFAULT_VERIFY_COUNT if problem.objectives else 0
    options = SearchOptions(
        fixed=fix or {},
        extrapolate=extrapolate,
        sweep=sweep,
        budget=budget,
        seed=seed,
        verify_count=default_verify_count if verify is None else verify,
        solver_directory=out / "solver",
        existing_data=str(compare) if compare else None,
    )
    loaded = load_model(model).with_quantities(quantities)
    # A search that needs no network rolls out only its previews, which do not repay a compilation.
    loaded.predictor.compiles = bool(candidates or calibrate_on or loaded.needs_network)
    validate_quantity_support(loaded)
    if calibrate_on:
        calibration = compute_calibration(loaded, calibrate_on, None, None, out)
        loaded = replace(loaded, estimator=replace(loaded.estimator, calibration=calibration))
    if candidates:
        result = rank_candidates(
            loaded, problem, options, Path(candidates), Path(designs) if designs else None
        )
    else:
        result = search_design_space(loaded, problem, options)
    with output.stage_files() as staging:
        write_search_report(result, staging, display_units)
    for failure in result.solver_failures:
        print(failure, file=sys.stderr)
    paths = [f"Report   {out / REPORT_FILE}", f"Designs  {out / DESIGNS_FILE}"]
    print(*format_search_summary(result), *paths, sep="\n")
    return build_design_rows(result)


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(optimize)
