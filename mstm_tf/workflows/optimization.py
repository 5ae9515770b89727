"""The workflow of `optimize`: search, verify the best designs in the solver, and rank them."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib
from threadpoolctl import threadpool_limits

from mstm_tf.analysis.quantities import list_scalar_names
from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.core.files import compute_digest
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.readers import read_file
from mstm_tf.models.compatibility import find_out_of_range, validate_ranges
from mstm_tf.prediction.batches import Prediction
from mstm_tf.prediction.initial_conditions import create_from_design, read_candidates
from mstm_tf.prediction.model import Model
from mstm_tf.reporting.search_summary import format_violation
from mstm_tf.search.evaluator import TrialEvaluator
from mstm_tf.search.evolution import run_evolutionary_search
from mstm_tf.search.objectives import OptimizationProblem, Outcome, Trial
from mstm_tf.search.response_maps import compute_response_maps, select_map_parameters
from mstm_tf.search.results import DesignPreview, SearchResult
from mstm_tf.search.screening import refine_trials
from mstm_tf.search.selection import select_reported_trials, select_verification_designs
from mstm_tf.search.space import DesignSpace
from mstm_tf.workflows.datasets import find_training_dataset, open_dataset
from mstm_tf.workflows.scheduling import LocalScheduler, Tasks
from mstm_tf.workflows.simulation import run_simulations

_PREVIEW_COUNT = 3
_MAX_PREVIEW_COUNT = 6


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """The options of `optimize` that control a search, which documents them."""

    fixed: Mapping[str, float]
    extrapolate: bool
    sweep: int | None
    budget: int
    seed: int
    verify_count: int
    solver_directory: Path
    existing_data: str | None


class _Search(NamedTuple):
    """The trials of a search.

    Attributes:
        candidates: The `trials` that have the model's most accurate predictions.
        is_screened: Whether the other trials, and the response maps, come from the design alone.
    """

    trials: Sequence[Trial]
    candidates: Sequence[Trial]
    is_screened: bool = False


class _ThreadScheduler:
    """A `Scheduler` for a few simulations, which release the GIL and share the loaded solver."""

    def wait_for_earlier_jobs(self) -> None:
        """Return at once."""

    def run_tasks[T](self, tasks: Tasks[T]) -> Iterator[tuple[str, T | SimulationError]]:
        """See `Scheduler`."""
        with joblib.parallel_config("threading"):
            # With one thread for each core, three runs on two cores would take as long as four.
            yield from LocalScheduler(2 * joblib.cpu_count()).run_tasks(tasks)


# Idle BLAS threads would spin on the cores that the solver needs.
@threadpool_limits.wrap(limits=1, user_api="blas")
def search_design_space(
    model: Model, problem: OptimizationProblem, options: SearchOptions
) -> SearchResult:
    """Search or sweep the trained ranges, and verify the best designs in the solver.

    Raises:
        InputError: `problem` or `options` do not fit the model, or no design is feasible.
    """
    start_time = time.monotonic()
    _validate_names(model, problem, list(model.experiment.problem.ranges))
    if not options.extrapolate:
        validate_ranges(model.card, "--fix", options.fixed)
    space = DesignSpace.from_model(
        model.card, model.experiment.problem, options.fixed, problem.constraints
    )
    existing_trials = _measure_existing_runs(model, problem, options)
    with closing(TrialEvaluator(model)) as evaluator:
        search = _run_search(model, space, problem, options, evaluator)
    ranking = candidates = _rank_feasible_first(problem, search, model.path)
    if not options.sweep:
        candidates = problem.rank_feasible_trials(candidates)
        ranking = select_reported_trials(space, problem, candidates)

    selected = select_verification_designs(space, problem, candidates, options.verify_count)
    with ThreadPoolExecutor(1) as executor:
        # Tracing the network takes one core, so it overlaps with the simulations.
        early_predictions = executor.submit(_predict_designs, model, selected[:_MAX_PREVIEW_COUNT])
        solver_runs, failures = _verify_trials(model, selected, options.solver_directory)
    # Verified feasible designs come first, and those that the solver finds infeasible come last.
    verified_designs = [trial.design for trial in solver_runs]
    unverified = [trial for trial in ranking if trial.design not in verified_designs]
    ranking = problem.rank_trials(list(solver_runs)) + unverified
    ranking.sort(key=lambda trial: not problem.is_feasible(trial.outcome))

    middle = space.decode_point([0.5] * len(space.ranges))
    with closing(TrialEvaluator(model)) as evaluator:
        maps = compute_response_maps(
            space,
            select_map_parameters(space, problem, search.trials),
            ranking[0].design if problem.objectives else middle,
            evaluator.screen_designs if search.is_screened else evaluator.evaluate_designs,
            options.sweep or options.budget // 2,
        )

    previewed = ranking[:_PREVIEW_COUNT]
    if solver_runs:
        previewed = [ranking[0], *(t for t in ranking[1:] if t.simulated)][:_MAX_PREVIEW_COUNT]
    predictions = early_predictions.result()
    predictions |= _predict_designs(model, [t for t in previewed if t.label not in predictions])
    return SearchResult(
        model=model,
        problem=problem,
        trials=search.trials,
        ranking=ranking,
        previews=[
            DesignPreview(trial, prediction, solver_runs.get(trial))
            for trial in previewed
            if (prediction := predictions.get(trial.label))
        ],
        seconds=time.monotonic() - start_time,
        maps=maps,
        is_screened=search.is_screened,
        solver_failures=failures,
        existing_trials=existing_trials,
    )


def rank_candidates(
    model: Model,
    problem: OptimizationProblem,
    options: SearchOptions,
    directory: Path,
    design_table: Path | None,
) -> SearchResult:
    """Rank the initial states in `directory`, whose parameters may be in `design_table`.

    Raises:
        InputError: A candidate or `problem` does not fit the model, or no candidate is feasible.
    """
    start_time = time.monotonic()
    conditions = read_candidates(model.card, directory, design_table, options.fixed)
    if not options.extrapolate:
        model.validate_conditions(conditions)
    _validate_names(model, problem, list(conditions[0].metadata.design))
    with closing(TrialEvaluator(model)) as evaluator:
        trials = evaluator.evaluate_conditions(conditions)
    ranking = _rank_feasible_first(problem, _Search(trials, trials), model.path)
    previewed = ranking[:_PREVIEW_COUNT]
    predictions = model.map_estimates(
        lambda _, prediction: prediction, [conditions[trials.index(t)] for t in previewed]
    )
    return SearchResult(
        model=model,
        problem=problem,
        trials=trials,
        ranking=ranking,
        previews=[DesignPreview(t, p, None) for t, p in zip(previewed, predictions) if p],
        seconds=time.monotonic() - start_time,
        existing_trials=_measure_existing_runs(model, problem, options),
    )


def _run_search(
    model: Model,
    space: DesignSpace,
    problem: OptimizationProblem,
    options: SearchOptions,
    evaluator: TrialEvaluator,
) -> _Search:
    """Sweep or search `space`. A search screens its designs, where that is accurate enough."""
    names = [name for name in problem.names if name in model.quantities]
    is_in_range = not find_out_of_range(model.card, space.fixed)
    can_screen = is_in_range and model.supports_design_only(names)
    if options.sweep:
        trials = evaluator.evaluate_designs(space.sample_designs(options.sweep, options.seed))
        return _Search(trials, trials, can_screen)
    search = partial(
        run_evolutionary_search, space, problem, budget=options.budget, seed=options.seed
    )
    if can_screen:
        trials = search(evaluator.screen_designs)
        if refined := refine_trials(
            space, problem, trials, evaluator.evaluate_designs, options.verify_count
        ):
            return _Search([refined.get(t, t) for t in trials], list(refined.values()), True)
    trials = search(evaluator.evaluate_designs)
    return _Search(trials, trials)


def _validate_names(
    model: Model, problem: OptimizationProblem, parameter_names: Sequence[str]
) -> None:
    problem.validate_names([*list_scalar_names(model.quantities), *parameter_names], model.path)


def _measure_existing_runs(
    model: Model, problem: OptimizationProblem, options: SearchOptions
) -> list[Trial] | None:
    """Return a trial for each run of `--compare`, or else of the model's data set if it is found.

    A run with another value of a fixed parameter has a `failure`.
    """
    if not problem.objectives:
        return None
    card = model.card
    quantities = {
        name: model.quantities[name] for name in problem.names if name in model.quantities
    }
    with (
        open_dataset(card, options.existing_data, None, options.solver_directory)
        if options.existing_data
        else nullcontext(find_training_dataset(card, model.path))
    ) as dataset:
        if not dataset:
            return None
        trials = []
        for entry in dataset.manifest.runs:
            run = dataset.read_trajectory(entry)
            outcome = Outcome.from_run(replace(run, description=card.description), quantities)
            for name, value in options.fixed.items():
                if not math.isclose(run.parameters.get(name, value), value, rel_tol=1e-6):
                    outcome = replace(outcome, failure=f"has another {name}")
            trials.append(Trial(entry.name, run.design, True, outcome, outcome))
        return trials


def _rank_feasible_first(
    problem: OptimizationProblem, search: _Search, source: Path
) -> list[Trial]:
    """Rank the candidates, or raise `InputError` that describes the closest if none is feasible."""
    ranking = problem.rank_trials(search.candidates)
    closest = ranking[0]
    if closest.predicted.failure:
        raise InputError(f"{source}: no design can be evaluated; {closest.predicted.failure}")
    if violations := problem.get_violations(closest.predicted):
        values = ", ".join(f"{name}={closest.predicted[name]:.4g}" for name in problem.names)
        raise InputError(
            f"{source}: no design satisfies the constraints; the closest of "
            f"{len(search.trials)}, {closest.label}, "
            f"{' and '.join(map(format_violation, violations))} (it has {values})"
        )
    return ranking


def _verify_trials(
    model: Model, trials: Sequence[Trial], output_directory: Path
) -> tuple[dict[Trial, Trajectory], list[str]]:
    """Simulate `trials` on the training grid.

    Returns:
        The run of each trial that succeeded, keyed by a copy that has its `simulated` outcome; and
        a message for each that failed.
    """
    experiment = model.experiment
    trials_by_name = {
        f"{experiment.problem.name}_{compute_digest([experiment.recipe, trial.design])[:8]}": trial
        for trial in trials
    }
    designs = {name: trial.design for name, trial in trials_by_name.items()}
    result = run_simulations(experiment, designs, output_directory, _ThreadScheduler())
    runs = {}
    for name, path in result.paths.items():
        description = model.card.description
        run = replace(
            read_file(path)[0].load().drop_stale_histories(description), description=description
        )
        runs[replace(trials_by_name[name], simulated=Outcome.from_run(run, model.quantities))] = run
    return runs, result.failures


def _predict_designs(model: Model, trials: Sequence[Trial]) -> dict[str, Prediction | None]:
    """Predict the run and every quantity of each trial that has no `failure`, by its label."""
    conditions = {
        trial.label: create_from_design(model.card, model.experiment, trial.design)
        for trial in trials
        if not trial.predicted.failure
    }
    predictions = model.map_estimates(lambda _, prediction: prediction, list(conditions.values()))
    return dict(zip(conditions, predictions))
