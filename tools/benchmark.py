"""Time every command and Python call on small and large inputs, with its peak memory.

python tools/benchmark.py WORK [--cases 60x60 1d] [--rows fit-residual evaluate] [--minutes 12]

The runs are of a problem that nothing was tuned on. Each row is a new process, and `WORK` keeps its
output and its result: repeating the command resumes, and prints the whole table.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cyclopts
from benchmark_calls import measure_usage

PROBLEM = """\
name = "plate"
height = 1
duration = 0.6
frames = 10
stored_cells = {stored_cells}
cells = {cells}
material_bounds = [0.3, 0.7]
sides = {{ x_low = "open" }}
gauges = {{ rear_wall = {{ side = "x_high" }} }}
ranges = {{ speed = {{ low = 0.15, high = 0.3 }}, porosity = {{ low = 0.05, high = 0.2 }} }}
layers = [
    {{ material = "Cu", thickness = 0.85, speed = "speed" }},
    {{ material = "Al", thickness = 0.15, porosity = "porosity", inserts = [{insert}] }},
]
"""
INSERT = '{ material = "Cu", thickness = 0.05, base = 0.3, height = 0.6, porosity = 0 }'


class Case(NamedTuple):
    """A column of the table: the stored grid, the solver's cells along x, and the run counts."""

    label: str
    stored_cells: list[int]
    cells: int
    run_count: int = 16
    unseen_count: int = 16


CASES = {
    "60x60": Case("60²", [60, 60], 90),
    "1d": Case("1D", [200, 1], 800),
    "256x256": Case("256²", [256, 256], 288),
    "many": Case("60², 2,000 runs", [60, 60], 64, 2000, 200),
}


class Row(NamedTuple):
    """One process, whose output is `WORK/CASE/ROW`.

    Attributes:
        label: Its text in the table. A process that times its own calls has a line for each.
        arguments: Those of `python`. `{ROW}` is the output of another row, which then runs first.
        cases: Those that are measured without `--complete`.
    """

    label: str
    arguments: str
    cases: tuple[str, ...] = ("60x60",)


ALL = tuple(CASES)
SQUARES = ("60x60", "256x256")
GRIDS = (*SQUARES, "1d")
FIT = "-m mstm_tf.fit {ingest} --out {out} --minutes 0.01 --model"
SIMULATE = "-m mstm_tf.simulate {problem} --out {out} --runs"
ROWS = {
    # It is the first row of each case, so it also fills Numba's cache.
    "unseen": Row("", SIMULATE + " {unseen_count} --seed 1", ()),
    "import": Row("importing TensorFlow", "-c 'import tensorflow'"),
    "help": Row("`--help`", "-m mstm_tf.fit --help"),
    "simulate": Row("`simulate`", SIMULATE + " {run_count}", ALL),
    "measure": Row("`measure`", "-m mstm_tf.measure {simulate} --out {out}", ALL),
    "convert": Row(
        "`convert`", "-m mstm_tf.convert {simulate} --out {out} --format vtkhdf", SQUARES
    ),
    "ingest": Row("`ingest`", "-m mstm_tf.ingest {simulate} --out {out}", ALL),
    "calls-runs": Row("", "{calls} runs {simulate}", SQUARES),
    "fit-residual": Row("residual: `fit`", f"{FIT} residual --folds 0", ALL),
    "evaluate": Row(
        "residual: `evaluate`",
        "-m mstm_tf.evaluate {fit-residual} {unseen} --out {out}",
        (*SQUARES, "many"),
    ),
    "calls-residual": Row("residual: ", "{calls} model {fit-residual}", GRIDS),
    "rollout": Row(
        "residual: `rollout`",
        "-m mstm_tf.rollout {fit-residual} --design speed=0.2 porosity=0.1 --out {out}/run.hdf5",
    ),
    "export": Row("residual: `export`", "-m mstm_tf.export {fit-residual} --out {out}"),
    "calibrate": Row("residual: `calibrate`", "-m mstm_tf.calibrate {export} {unseen}"),
    "optimize": Row(
        "residual: `optimize`",
        "-m mstm_tf.optimize {fit-residual} --minimize transmitted_pressure --out {out}",
    ),
    "sensitivity": Row(
        "residual: `sensitivity`", "-m mstm_tf.sensitivity {fit-residual} --out {out}"
    ),
    "fit-corrector": Row("corrector: `fit`", f"{FIT} corrector --folds 0"),
    "evaluate-corrector": Row(
        "corrector: `evaluate`", "-m mstm_tf.evaluate {fit-corrector} {unseen} --out {out}"
    ),
    "calls-corrector": Row("corrector: ", "{calls} model {fit-corrector}"),
    # Table 2's 512 units would be 1.3 billion weights at 256².
    "fit-paper": Row("paper, 32 units: `fit`", f"{FIT} paper --folds 0 --lstm-units 32 --batch 16"),
    "calls-paper": Row("paper, 32 units: ", "{calls} model {fit-paper}"),
    "campaign": Row(
        "`campaign`, 8 runs",
        "-m mstm_tf.campaign {problem} --minimize transmitted_pressure --runs 8 --out {out} "
        "--train-minutes 0",
    ),
    "infer": Row(
        "`infer`",
        "-m mstm_tf.infer {problem} --record {measure}/gauges/plate_0000.csv --out {out} "
        "--column rear_wall_pressure --history rear_wall_pressure",
        ("1d",),
    ),
}


def list_required_rows(row_name: str) -> Iterator[str]:
    """Yield the rows whose outputs `row_name` needs, in order, and then `row_name` itself."""
    for name in re.findall(r"{(.+?)}", ROWS[row_name].arguments):
        if name in ROWS:
            yield from list_required_rows(name)
    yield row_name


def measure_row(row_name: str, case: Case, directory: Path) -> dict[str, str] | None:
    """Run one row in a case's `directory`; return its cells by label, or None if it failed."""
    problem = directory / "plate.toml"
    insert = INSERT if case.stored_cells[1] > 1 else ""
    problem.write_text(PROBLEM.format(**case._asdict(), insert=insert), "utf-8")
    # An interrupted command would resume, and seem faster.
    shutil.rmtree(directory / row_name, ignore_errors=True)
    values = {name: directory / name for name in ROWS} | case._asdict()
    values |= {"out": directory / row_name, "problem": problem}
    values["calls"] = Path(__file__).with_name("benchmark_calls.py")
    row = ROWS[row_name]
    command = [sys.executable, *(word.format_map(values) for word in shlex.split(row.arguments))]
    with (directory / f"{row_name}.log").open("w") as log, measure_usage(of_children=True) as usage:
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, text=True)
    print(
        f"{case.label}, {row_name}: {usage.seconds:.1f} s, {usage.cpu_seconds:.1f} CPU s",
        *([f"FAILED, see {log.name}"] if process.returncode else []),
        file=sys.stderr,
    )
    if process.returncode:
        return None
    if row.arguments.startswith("{calls}"):
        return {row.label + label: cell for label, cell in json.loads(process.stdout).items()}
    return {row.label: f"{usage.seconds:.1f} s, {usage.gigabytes:.1f} GB"} if row.label else {}


def print_table(work_directory: Path) -> None:
    """Print every result in `work_directory`, as Markdown."""
    table: dict[str, dict[str, str]] = {}
    for row_name in ROWS:
        for path in work_directory.glob(f"*/{row_name}.json"):
            for label, cell in json.loads(path.read_bytes()).items():
                table.setdefault(label, {})[path.parent.name] = cell
    print("| |", *(f"{case.label} |" for case in CASES.values()), "\n|---|" + "---|" * len(CASES))
    for label, cells in table.items():
        print(f"| {label} |", *(f"{cells.get(name, '')} |" for name in CASES))


def main(
    work_directory: Path,
    /,
    *,
    cases: tuple[str, ...] = ALL,
    rows: tuple[str, ...] = (),
    complete: bool = False,
    repeat: bool = False,
    minutes: float = float("inf"),
) -> None:
    """Measure the cells that are missing, and print the table. `fit` trains for under a second.

    Args:
        work_directory: Keeps each row's output, log and result.
        cases: In this order, any of 60x60, 1d and 256x256, with 16 runs; and many, with 2,000.
        rows: The keys of `ROWS` to measure in each case. By default, a selection for each case.
        complete: Measure every row in each case.
        repeat: Measure the selected rows even if they have a result.
        minutes: Start no process after this time.
    """
    if unknown_names := {*cases, *rows} - {*CASES, *ROWS}:
        sys.exit(f"{min(unknown_names)} is not one of {', '.join([*CASES, *ROWS])}")
    # An installed package has bytecode, without which imports take twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    deadline = time.monotonic() + 60 * minutes
    has_failed = False
    for case_name in cases:
        directory = work_directory.resolve() / case_name
        directory.mkdir(parents=True, exist_ok=True)
        selected = rows or [name for name in ROWS if complete or case_name in ROWS[name].cases]
        required = [name for row_name in selected for name in list_required_rows(row_name)]
        for row_name in dict.fromkeys(["unseen", *required]):
            result_path = directory / f"{row_name}.json"
            is_due = not result_path.exists() or (repeat and row_name in selected)
            if is_due and time.monotonic() < deadline:
                result_path.unlink(missing_ok=True)
                cells = measure_row(row_name, CASES[case_name], directory)
                has_failed |= cells is None
                if cells is not None:
                    result_path.write_text(json.dumps(cells))
    print_table(work_directory)
    sys.exit(has_failed)


if __name__ == "__main__":
    cyclopts.App(
        default_command=main, default_parameter=cyclopts.Parameter(consume_multiple=True)
    )()
