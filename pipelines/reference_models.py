"""Train `residual` and `corrector` on the reference sets, and give their accuracy and cost.

python pipelines/reference_models.py WORK [--problems lattice] [--minutes 60]
"""

import itertools
import time
from pathlib import Path
from typing import Any

import cyclopts
from reference_data import RUN_COUNT
from scored_runs import Choices, train_and_score

from mstm_tf import load_model
from mstm_tf.simulate import simulate

MINUTES = 60
TIMED_RUN_COUNT = 5


def train_reference_model(
    work: Path, problem: str, model: str, minutes: float = MINUTES
) -> tuple[Path, dict[str, Any]]:
    """Return the run directory of `model` on a reference set, and its scores on fresh runs."""
    simulate(problem, out=work / problem, runs=RUN_COUNT)
    run_directory = work / f"{problem}-{model}-{minutes:g}min"
    metrics = train_and_score(problem, work / problem, run_directory, model=model, minutes=minutes)
    return run_directory, metrics["model"]


def measure_run_seconds(run_directory: Path) -> float:
    """Return the CPU time of predicting one run from its design, with any coarse run."""
    model = load_model(run_directory)
    design = {name: (low + high) / 2 for name, (low, high) in model.ranges.items()}
    model.predict_runs(design)
    start_time = time.process_time()
    for _ in range(TIMED_RUN_COUNT):
        model.predict_runs(design)
    return (time.process_time() - start_time) / TIMED_RUN_COUNT


def main(
    work: Path,
    *,
    problems: Choices = ("lattice", "porous"),
    models: Choices = ("residual", "corrector"),
    minutes: float = MINUTES,
) -> None:
    """Print each model's scores on fresh runs. Repeating the command resumes.

    Args:
        work: The directory for simulations and runs. It may hold the reference sets.
        problems: The built-in problems.
        models: The networks.
        minutes: The budget of each model.
    """
    lines = []
    for problem, model in itertools.product(problems, models):
        run_directory, scores = train_reference_model(work, problem, model, minutes)
        lines.append(
            f"{problem} {model}: MSE {scores['mse']['mean']:.2e}, IoU {scores['iou']['mean']:.3f} "
            f"on {scores['scored_runs']} runs; {measure_run_seconds(run_directory):.2f} CPU s a run"
        )
    print("", *lines, sep="\n")


if __name__ == "__main__":
    cyclopts.run(main)
