"""`python -m mstm_tf.campaign`: find the best design within a budget of hydrocode runs."""

import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from mstm_tf.core.errors import InputError, MstmError
from mstm_tf.core.formatting import format_count
from mstm_tf.core.outputs import OutputDirectory, identify_owner
from mstm_tf.options import (
    MAX_SEED,
    Assignments,
    Units,
    convert_to_list,
    validate_between,
    validate_positive,
)

if TYPE_CHECKING:
    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.workflows.campaign.loop import Campaign
    from mstm_tf.workflows.campaign.setup import CampaignSetup

MAX_RUNS = 1000
MAX_COARSE_RUNS = 200
DEFAULT_BATCH_SIZE = 4
_MIN_TRAINING_RUNS = 3
_TRAINING_LOG = "training.log"
_REPORT_INTERVAL_SECONDS = 120


def campaign(
    problem: str,
    /,
    *,
    runs: int,
    out: Path,
    minimize: list[str] | None = None,
    maximize: list[str] | None = None,
    where: list[str] | None = None,
    fix: Assignments = None,
    cells: int | None = None,
    seed: int = 0,
    start: list[Path] | None = None,
    designs: Path | None = None,
    command: str | None = None,
    timeout: float | None = None,
    ask: int | None = None,
    coarse_command: str | None = None,
    coarse_runs: int | None = None,
    batch: int = DEFAULT_BATCH_SIZE,
    workers: int | None = None,
    slurm: str | None = None,
    sbatch: list[str] | None = None,
    train_minutes: float = 4,
    units: Units = None,
    quantities: Annotated[Mapping[str, Callable[..., float]] | None, Parameter(parse=False)] = None,
) -> list[dict[str, Any]]:
    """Find the best design within a budget of runs. Repeating the command resumes.

    Args:
        problem: A built-in problem or a problem file; or, for your own hydrocode, a file with the
            parameters' ranges, the gauges and the layout.
        runs: The budget of fine runs, beside those in --start. A larger one continues a campaign.
        out: The directory for designs.csv, report.html, the runs and the model.
        minimize: A quantity or parameter to minimize. Several objectives give a Pareto front.
        maximize: One to maximize.
        where: A constraint, such as 'areal_mass<=8.5'. May be given several times.
        fix: Parameters to hold fixed.
        cells: The built-in solver's cell count along x for fine runs. By default the problem's.
        seed: Chooses the designs that the search starts from.
        start: A file or directory of runs that you already have. May be given several times.
        designs: A table of those runs' design parameters, if their files lack them.
        command: Runs your hydrocode, without a shell, in a directory for each design. {NAME} is a
            parameter's value, {parameters} is K=V for each, and {name} is the run's name.
        timeout: The seconds after which a run of --command is stopped, and counts as failed.
        ask: Write this many designs to next.csv and exit, instead of running them.
        coarse_command: As --command, for a cheap approximation such as a coarse grid.
        coarse_runs: The coarse runs for each fine run; 0 for none. By default 16 to 40.
        batch: The fine runs that are chosen together, and may run in parallel.
        workers: The local runs at a time. By default one for each core, or 1 for a command.
        slurm: Submit a job for each run to this Slurm partition, and wait for them.
        sbatch: An option for each job, such as time=60 or account=physics. May be repeated.
        train_minutes: The time to train a model on the runs at the end; 0 skips that.
        units: The units that the report shows, such as GPa km/s mm ns. By default, the data's.
        quantities: In Python, your own by name: functions from a `Trajectory` to a number.

    Returns:
        The rows of designs.csv, best first.

    Raises:
        MstmError: An input is invalid, every run failed, or `out` holds other results.
    """
    out = Path(out)
    validate_between(1, MAX_RUNS, runs=runs, ask=ask, batch=batch, workers=workers)
    validate_between(0, MAX_COARSE_RUNS, coarse_runs=coarse_runs)
    validate_between(0, MAX_SEED, seed=seed)
    validate_positive(timeout=timeout, train_minutes=train_minutes or None)
    if not (minimize or maximize):
        raise InputError("give --minimize Q or --maximize Q")
    if ask and (command is not None or slurm or sbatch):
        raise InputError("--ask runs nothing, so it cannot be combined with --command or --slurm")
    if timeout and not (command or coarse_command):
        raise InputError("--timeout requires --command")
    if designs and not start:
        raise InputError("--designs requires --start")

    from mstm_tf.reporting.campaign_report import NEXT_FILE
    from mstm_tf.reporting.campaign_summary import build_campaign_rows, format_campaign_summary
    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.reporting.html import REPORT_FILE
    from mstm_tf.reporting.search_summary import DESIGNS_FILE
    from mstm_tf.search.objectives import OptimizationProblem
    from mstm_tf.workflows.campaign.problem import read_campaign_problem
    from mstm_tf.workflows.campaign.setup import CampaignOptions, CampaignSetup

    goal = OptimizationProblem.from_options(*map(convert_to_list, (minimize, maximize, where)))
    options = CampaignOptions(
        out=out,
        runs=runs,
        fixed=fix or {},
        seed=seed,
        start=list(map(Path, convert_to_list(start))),
        designs=Path(designs) if designs else None,
        command=command,
        coarse_command=coarse_command,
        coarse_runs=coarse_runs,
        is_manual=bool(ask),
        timeout=timeout,
        workers=workers,
        slurm=slurm,
        sbatch=convert_to_list(sbatch),
        quantities=quantities,
    )
    setup = CampaignSetup(read_campaign_problem(str(problem), cells), goal, options)
    display_units = DisplayUnits(units)
    output = OutputDirectory(out, identify_owner("campaign"))
    output.validate_files([REPORT_FILE, DESIGNS_FILE, NEXT_FILE])
    with setup.open_campaign() as state:
        _run_designs(setup, state, output, display_units, ask, batch)
        result = setup.create_result(state.journal)
        print(*format_campaign_summary(result), sep="\n")
        if result.runs:
            print(f"Report   {out / REPORT_FILE}", f"Designs  {out / DESIGNS_FILE}", sep="\n")
        if state.journal.pending_runs:
            _print_next_step(state)
        elif train_minutes:
            _train_model(state, train_minutes, units)
    return build_campaign_rows(result)


def _run_designs(
    setup: CampaignSetup,
    state: Campaign,
    output: OutputDirectory,
    units: DisplayUnits,
    ask: int | None,
    batch: int,
) -> None:
    """Print each fine run as it ends, and update the report at intervals and at the end."""
    from mstm_tf.reporting.campaign_report import (
        NEXT_FILE,
        write_campaign_report,
        write_next_designs,
    )
    from mstm_tf.reporting.campaign_summary import format_run_progress

    def update_report() -> float:
        result = setup.create_result(state.journal)
        with output.stage_files() as staging:
            write_campaign_report(result, staging, units)
            if ask or (output.path / NEXT_FILE).exists():
                write_next_designs(result, ask or 0, staging)
        return time.monotonic()

    report_time = time.monotonic()
    try:
        for run in state.collect_runs() if ask else state.run_batches(batch):
            result = setup.create_result(state.journal)
            print(format_run_progress(result, run, state.planner.run_count), flush=True)
            if time.monotonic() - report_time > _REPORT_INTERVAL_SECONDS:
                report_time = update_report()
        if ask:
            state.request_runs(ask)
    except MstmError:
        update_report()
        raise
    update_report()


def _print_next_step(state: Campaign) -> None:
    from mstm_tf.reporting.campaign_report import NEXT_FILE
    from mstm_tf.workflows.campaign.setup import HYDROCODE_DIRECTORY
    from mstm_tf.workflows.campaign.simulators import is_run_file, list_simulation_files

    directory = state.directory / HYDROCODE_DIRECTORY
    names = [run.name for run in state.journal.own_runs]
    if paths := [p for p in list_simulation_files(directory) if not is_run_file(p, names)]:
        print(
            f"Ignored {format_count(len(paths), 'file')} without the name of a requested run, such "
            f"as {paths[0]}. Runs of other designs belong in --start."
        )
    print(
        f"Next     {state.directory / NEXT_FILE}",
        f"Put each finished run in {directory}, as a file or directory with its name, or as "
        "NAME.failed. Then repeat this command.",
        sep="\n",
    )


def _train_model(state: Campaign, minutes: float, units: list[str] | None) -> None:
    from mstm_tf.fit import fit
    from mstm_tf.search.journal import RUN_DIRECTORY
    from mstm_tf.workflows.campaign.simulators import SolverSimulator

    if len(state.journal.successful_runs) < _MIN_TRAINING_RUNS:
        print(f"No model is trained on fewer than {_MIN_TRAINING_RUNS} runs.")
        return
    directory = state.prepare_model_directory()
    log_path = state.directory / _TRAINING_LOG
    print(f"Training a model for at most {minutes:g} minutes; see {log_path}.", flush=True)
    # A corrector is the most accurate with few runs, and the solver can make its coarse runs.
    is_solver = all(isinstance(source, SolverSimulator) for source in (state.fine, state.coarse))
    # The output of fit would push the campaign's result off the screen.
    with log_path.open("a", buffering=1, encoding="utf-8") as log, redirect_stdout(log):
        fit(
            str(state.directory / RUN_DIRECTORY),
            out=directory,
            model="corrector" if is_solver else None,
            minutes=minutes,
            size=state.find_training_size(),
            units=units,
        )
    print(f"Model    {directory}")


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(campaign)
