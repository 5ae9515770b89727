"""Time this checkout beside release 0.3.1, alternating between the two.

python tools/benchmark_release.py WORK OLD_PYTHON OLD_CHECKOUT --simulations LATTICE_RUNS
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import cyclopts
from benchmark_calls import Usage, measure_usage

# Each script defines `call`, and the `unit_count` of frames or windows that one call processes.
DESIGNS = """
import sys
import numpy as np
points = np.random.default_rng(0).uniform((0.2, 5, 0.15), (0.8, 40, 0.35), (int(sys.argv[1]), 3))
designs = [dict(zip(("porosity", "angle", "speed"), point)) for point in points.tolist()]
unit_count = 49 * len(designs)
"""
OLD_PREDICTION = """
from mstm_tf.framework import tf
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card
card = Card.read("saved_models/lattice")
experiment = Experiment(card.description.recipe)
inputs = {
    "initial": tf.constant(np.stack([experiment.initial(design) for design in designs])),
    "design": tf.constant(card.design_matrix([experiment.outline(d).parameters for d in designs])),
    "steps": tf.fill([len(designs)], 49),
}
saved_model = tf.saved_model.load("saved_models/lattice/1")
call = lambda: saved_model.signatures["from_initial"](**inputs)
"""
NEW_PREDICTION = """
import mstm_tf
model = mstm_tf.load_model("saved_models/lattice")
call = lambda: model.predict_runs(designs)
"""
OLD_TRAINING = """
import sys
from mstm_tf.data.dataset import DataSet
from mstm_tf.models.card import Card
from mstm_tf.training.cluster import find_cluster
from mstm_tf.training.trainer import Trainer
card = Card.read(sys.argv[1])
trainer = Trainer(card, DataSet.find(card.provenance.data), find_cluster())
call = lambda: trainer.step(0)
unit_count = trainer.schedule.windows_per_step
"""
NEW_TRAINING = """
import sys
from pathlib import Path
from mstm_tf.core.startup import IS_COMMAND_LINE
from mstm_tf.models.card import Card
from mstm_tf.training.cluster import find_cluster, limit_op_threads
from mstm_tf.training.trainer import Trainer
from mstm_tf.workflows.datasets import find_training_dataset
IS_COMMAND_LINE.set(True)
limit_op_threads()
card = Card.read(sys.argv[1])
trainer = Trainer(card, find_training_dataset(card, Path(sys.argv[1])), find_cluster())
call = lambda: trainer.train_step(0)
unit_count = trainer.sampler.windows_per_step
"""
TIMING = """
import statistics, time, timeit
call(), call()
times = []
while len(times) < 3 or sum(times) < 3:
    times.append(timeit.timeit(call, number=1))
print(1000 * statistics.median(times) / unit_count)
"""
PREDICTION = (DESIGNS + OLD_PREDICTION + TIMING, DESIGNS + NEW_PREDICTION + TIMING)
FILL_CACHE = "-m mstm_tf.simulate lattice --runs 1 --cells 8 --out {temporary}/runs"


class Row(NamedTuple):
    """A line of the table.

    Attributes:
        arguments: Those of `python`, or of each script.
        scripts: The old and the new script, which time themselves. Otherwise the process is timed.
        preparation: An untimed command. It runs once if it creates `{run}`.
    """

    label: str
    arguments: str
    scripts: tuple[str, str] | None = None
    preparation: str = ""


ROWS = {
    "predict-1": Row("A lattice run from its design, batch 1, ms a frame", "1", PREDICTION),
    "predict-16": Row("The same at batch 16", "16", PREDICTION),
    "training": Row(
        "Training `residual`, ms a window",
        "{run}",
        (OLD_TRAINING + TIMING, NEW_TRAINING + TIMING),
        "-m mstm_tf.fit {simulations} --out {run} --minutes 0.01",
    ),
    "evaluate": Row(
        "`evaluate`, s",
        "-m mstm_tf.evaluate saved_models/lattice {simulations} --out {temporary}/report",
        preparation=FILL_CACHE,
    ),
    "optimize": Row(
        "The README's `optimize`, s",
        "-m mstm_tf.optimize saved_models/lattice --maximize speed --out {temporary}/search "
        "--where transmitted_pressure<=2.5 --where areal_mass<=8.6 --verify 3",
        preparation=FILL_CACHE,
    ),
    "simulate": Row(
        "The first `simulate`, with compilation, s",
        "-m mstm_tf.simulate lattice --runs 20 --cells 60 --out {temporary}/runs",
    ),
}


class Release(NamedTuple):
    """An interpreter, its checkout, and the values of `{run}` and `{simulations}`."""

    python: Path
    checkout: Path
    run: Path
    simulations: Path | None

    def run_python(
        self, arguments: str, script: str = "", is_cold: bool = False
    ) -> tuple[str, Usage]:
        """Run Python in the checkout, with an empty Numba cache if `is_cold`; return its output."""
        with tempfile.TemporaryDirectory() as temporary:
            words = [
                w.format(temporary=temporary, **self._asdict()) for w in shlex.split(arguments)
            ]
            command = [self.python, *(["-c", script] if script else []), *words]
            environment = os.environ | (
                {"NUMBA_CACHE_DIR": f"{temporary}/numba"} if is_cold else {}
            )
            with measure_usage() as usage:
                process = subprocess.run(
                    command, cwd=self.checkout, env=environment, capture_output=True, text=True
                )
        if process.returncode:
            sys.exit(f"{self.checkout}: {' '.join(words)} failed:\n{process.stderr[-2000:]}")
        return process.stdout, usage


def measure_row(row_name: str, releases: tuple[Release, Release], repeats: int) -> list[float]:
    """Return the median value of the row for the old release and for the new one."""
    row = ROWS[row_name]
    for release in releases:
        if row.preparation and not (
            "{run}" in row.preparation and (release.run / "export").exists()
        ):
            release.run_python(row.preparation)
    values: tuple[list[float], list[float]] = ([], [])
    for _ in range(repeats):
        for release, script, results in zip(releases, row.scripts or ("", ""), values):
            output, usage = release.run_python(row.arguments, script, row_name == "simulate")
            results.append(float(output) if script else usage.seconds)
            progress = f"{results[-1]:.3g} ({usage.cpu_seconds:.1f} CPU s)"
            print(f"{row_name}, {release.checkout}: {progress}", file=sys.stderr)
    return list(map(statistics.median, values))


def main(
    work_directory: Path,
    old_python: Path,
    old_checkout: Path,
    /,
    *,
    simulations: Path | None = None,
    rows: tuple[str, ...] = tuple(ROWS),
    repeats: int = 1,
) -> None:
    """Print a Markdown table. Each release uses its own `saved_models/lattice`.

    Args:
        work_directory: Keeps the runs that the training row prepares.
        old_python: The Python of an environment with the dependencies of release 0.3.1.
        old_checkout: A checkout of release 0.3.1.
        simulations: 100 lattice runs that neither model has seen, for training and evaluate.
        rows: Any of predict-1, predict-16, training, evaluate, optimize and simulate.
        repeats: How many times to alternate. The table has the medians.
    """
    if unknown_names := set(rows) - set(ROWS):
        sys.exit(f"--rows: {min(unknown_names)} is not one of {', '.join(ROWS)}")
    if not simulations and {"training", "evaluate"} & set(rows):
        sys.exit("the rows training and evaluate need --simulations")
    # An installed package has bytecode, without which imports take twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    directory = work_directory.resolve()
    simulations = simulations and simulations.resolve()
    releases = (
        Release(old_python.absolute(), old_checkout.resolve(), directory / "old", simulations),
        Release(Path(sys.executable), Path(__file__).parents[1], directory / "new", simulations),
    )
    print("| | 0.3.1 | This checkout | Speed-up |\n|---|---|---|---|")
    for row_name in rows:
        old, new = measure_row(row_name, releases, repeats)
        print(f"| {ROWS[row_name].label} | {old:.3g} | {new:.3g} | {old / new:.2f}× |", flush=True)


if __name__ == "__main__":
    cyclopts.App(
        default_command=main, default_parameter=cyclopts.Parameter(consume_multiple=True)
    )()
