"""Training a model on a built-in problem and scoring it on fresh runs, for the other pipelines."""

import json
from pathlib import Path
from typing import Annotated, Any

import cyclopts

from mstm_tf.evaluate import evaluate
from mstm_tf.fit import fit
from mstm_tf.simulate import simulate

TEST_RUN_COUNT = 40
TEST_SEED = 2

Choices = Annotated[tuple[str, ...], cyclopts.Parameter(consume_multiple=True)]


def train_and_score(
    problem: str, training_runs: Path, run_directory: Path, **options: Any
) -> dict[str, Any]:
    """Return the `metrics.json` of a model on fresh runs, which are stored beside `run_directory`.

    A model that already has its report is not trained again, so other `options` need another
    `run_directory`.

    Args:
        options: Those of `fit`.
    """
    report_directory = run_directory.with_name(f"{run_directory.name}-report")
    if not (report_directory / "metrics.json").exists():
        test_runs = run_directory.with_name(f"{problem}-test")
        simulate(problem, out=test_runs, runs=TEST_RUN_COUNT, seed=TEST_SEED)
        fit(str(training_runs), out=run_directory, **options)
        evaluate(run_directory, str(test_runs), out=report_directory)
    return json.loads((report_directory / "metrics.json").read_text())
