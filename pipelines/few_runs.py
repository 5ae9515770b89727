"""Train on 16 fine runs, and score on 40 fresh ones: fields, transmitted pressure and coverage.

python pipelines/few_runs.py WORK [--problems mosaic] [--models corrector] [--seeds 3] [--minutes 5]
"""

import itertools
from pathlib import Path
from typing import Any

import cyclopts
import pandas
from scored_runs import Choices, train_and_score

from mstm_tf.simulate import simulate

TRAINING_RUN_COUNT = 16
REFERENCES = {"corrector": "coarse_solver", "residual": "design_interpolation"}
"""The baseline that each model's MSE is divided by."""


def score_model(work: Path, problem: str, model: str, seed: int, minutes: float) -> dict[str, Any]:
    """Return the `metrics.json` of one training seed on the fresh runs."""
    runs = work / f"{problem}-{TRAINING_RUN_COUNT}"
    simulate(problem, out=runs, runs=TRAINING_RUN_COUNT)
    run_directory = work / f"{problem}-{model}-{minutes:g}min-seed{seed}"
    return train_and_score(problem, runs, run_directory, model=model, seed=seed, minutes=minutes)


def summarize_metrics(metrics: dict[str, Any], model: str) -> dict[str, float]:
    """Return one row of the table."""
    mse = metrics["model"]["mse"]["mean"]
    pressure = metrics["quantities"]["transmitted_pressure"]
    return {
        "MSE": mse,
        "ratio": mse / metrics["baselines"][REFERENCES[model]]["mse"]["mean"],
        "pressure error": pressure["median_relative_error"],
        "Gaussian process": pressure["baselines"]["gaussian_process"],
        "coarse solver": pressure["baselines"]["coarse_solver"],
        "pressure coverage": pressure["coverage"],
        "coverage": metrics["coverage"],
    }


def main(
    work: Path,
    *,
    problems: Choices = ("absorber", "mosaic", "porous"),
    models: Choices = tuple(REFERENCES),
    seeds: int = 3,
    minutes: float = 5,
) -> None:
    """Print each seed's figures, and their means. Repeating the command resumes.

    Args:
        work: The directory for simulations, runs and reports.
        problems: The built-in problems.
        models: The networks.
        seeds: The number of training seeds.
        minutes: The budget of each `fit`, including its cross-validation.
    """
    rows = {
        (model, problem, seed): summarize_metrics(
            score_model(work, problem, model, seed, minutes), model
        )
        for seed, model, problem in itertools.product(range(seeds), models, problems)
    }
    table = pandas.DataFrame.from_dict(rows, orient="index").sort_index()
    for result in (table, table.groupby(level=[0, 1]).mean()):
        print(f"\n{result.to_string(float_format='{:.3g}'.format)}")


if __name__ == "__main__":
    cyclopts.run(main)
