"""Compare `campaign` with four peers, and with itself less one part at a time.

pip install bayesian-optimization cma smt
python pipelines/campaign_benchmark.py OUT [--problems absorber] [--seeds 5] [--methods campaign]
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import campaign_peers as peers
import cyclopts
import msgspec
from campaign_cases import CASES, RUN_COUNT, Case, Step
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from mstm_tf.campaign import DEFAULT_BATCH_SIZE
from mstm_tf.core.files import write_json
from mstm_tf.search.planner import Planner, get_default_coarse_ratio
from mstm_tf.search.records import RunRecord


def run_campaign(case: Case, **overrides: object) -> None:
    """Run the planner of `campaign` with its defaults, except for `overrides`."""
    options = {"coarse_ratio": get_default_coarse_ratio(case.space)} | overrides
    planner = Planner(case.space, case.problem, RUN_COUNT, case.seed, **options)
    fine: list[RunRecord] = []
    coarse: list[RunRecord] = []
    while len(fine) < RUN_COUNT:
        batch = planner.plan_batch(fine, coarse, min(DEFAULT_BATCH_SIZE, RUN_COUNT - len(fine)))
        for run in batch.runs:
            run.store_outcome((case.run_coarse if batch.is_coarse else case.run_fine)(run.design))
        (coarse if batch.is_coarse else fine).extend(batch.runs)


def run_kriging(case: Case) -> None:
    """Give multi-fidelity kriging the coarse runs of the campaign with the same seed."""
    path = case.get_result_path("campaign").with_suffix(".coarse")
    peers.run_multifidelity_kriging(case, msgspec.json.decode(path.read_bytes()))


def run_cma(case: Case) -> None:
    """Give CMA-ES as many coarse runs as the campaign has."""
    peers.run_coarse_cma(case, RUN_COUNT * get_default_coarse_ratio(case.space))


METHODS: dict[str, Callable[[Case], None]] = {
    "campaign": run_campaign,
    "sobol": peers.run_space_filling,
    "bayesian": peers.run_bayesian_optimization,
    "kriging": run_kriging,
    "cma": run_cma,
    "no-coarse": partial(run_campaign, coarse_ratio=0),
    "no-correction": partial(run_campaign, has_correction=False),
    "no-gradients": partial(run_campaign, has_gradients=False),
    "no-trust-regions": partial(run_campaign, has_trust_regions=False),
}


def read_median_steps(directory: Path, method: str, sign: int) -> tuple[list[Step], int]:
    """Return the median of each step over the finished seeds, and the number of those."""
    paths = directory.glob(f"{method}-[0-9]*.json")
    seeds = [msgspec.json.decode(path.read_bytes(), type=list[Step]) for path in paths]
    worst = sign * math.inf
    steps = [
        Step(
            median(step.cpu_seconds for step in steps),
            round(median(step.coarse_count for step in steps)),
            median(worst if step.best_value is None else step.best_value for step in steps),
        )
        for steps in zip(*seeds)
    ]
    return steps, len(seeds)


def report_problem(directory: Path) -> None:
    """Print the medians of one problem, and plot them in `directory`/medians.png."""
    ((objective, sign),) = CASES[directory.name][0].items()
    print(f"\n{directory.name}: median best verified {objective}")
    print("| Method | Seeds | At 24 fine runs | At 48 | At 72 | Coarse runs | CPU s |")
    figure = Figure((11, 4), layout="constrained")
    by_runs, by_time = figure.subplots(1, 2, sharey=True)
    for method in METHODS:
        steps, seed_count = read_median_steps(directory, method, sign)
        if not steps:
            continue
        seconds, coarse_counts, values = zip(*steps)
        cells = [f"{value:.4f}" for value in values[RUN_COUNT - 1 :: RUN_COUNT]]
        cells += [""] * (3 - len(cells)) + [str(coarse_counts[-1]), f"{seconds[-1]:.0f}"]
        print(f"| {method} | {seed_count} | {' | '.join(cells)} |")
        by_runs.step(range(1, len(steps) + 1), values, where="post", label=method)
        by_time.step(seconds, values, where="post")
    by_runs.set(xlabel="fine runs", ylabel=f"best verified {objective}", title=directory.name)
    by_time.set(xlabel="CPU time (s)")
    by_runs.legend(frameon=False)
    figure.savefig(directory / "medians.png")


def main(
    out: Path,
    *,
    problems: tuple[str, ...] = tuple(CASES),
    methods: tuple[str, ...] = tuple(METHODS),
    seeds: int = 5,
    first_seed: int = 0,
) -> None:
    """Run each method on each problem, and print the medians. Repeating the command resumes.

    Args:
        out: The directory for the results, and for a cache of runs that all methods share.
        problems: The problems to run.
        methods: The methods to run; kriging needs campaign's result. The tables have all in `out`.
        seeds: How many random seeds.
        first_seed: The first of them, so that several processes can share `out`.
    """
    for problem in problems:
        for seed in range(first_seed, first_seed + seeds):
            for method in methods:
                case = Case(problem, seed, out)
                if not (path := case.get_result_path(method)).exists():
                    with threadpool_limits(1):
                        METHODS[method](case)
                    write_json(path.with_suffix(".coarse"), case.coarse_designs)
                    write_json(path, case.steps)
                    print(f"{path}: {case.steps[-1]}", flush=True)
        report_problem(out / problem)


if __name__ == "__main__":
    cyclopts.App(
        default_command=main, default_parameter=cyclopts.Parameter(consume_multiple=True)
    )()
