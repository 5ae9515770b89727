"""The summary, `report.html` and `metrics.json` of an evaluation."""

from collections.abc import Sequence
from pathlib import Path

from mstm_tf.analysis.baselines import DATA_ONLY_BASELINES
from mstm_tf.analysis.conformal import COVERAGE_PERCENT
from mstm_tf.analysis.evaluation import COARSE_SOLVER, Evaluation
from mstm_tf.analysis.physical_metrics import PHYSICAL_CHECKS
from mstm_tf.analysis.quantity_errors import MODEL
from mstm_tf.core.files import write_json
from mstm_tf.core.formatting import format_count
from mstm_tf.reporting.display_units import DATA_UNITS, DisplayUnits
from mstm_tf.reporting.field_plots import render_comparisons
from mstm_tf.reporting.figures import render_png
from mstm_tf.reporting.html import REPORT_FILE, write_page
from mstm_tf.reporting.labels import (
    METRIC_TITLES,
    SOURCE_LABELS,
    format_interval,
    format_predictor_name,
)
from mstm_tf.reporting.line_plots import render_xt_comparisons
from mstm_tf.reporting.metric_plots import plot_masked_histories, plot_metric_histories
from mstm_tf.reporting.quantity_plots import list_plotted_names, plot_quantity_parity

METRICS_FILE = "metrics.json"


def format_evaluation_summary(evaluation: Evaluation) -> list[str]:
    """Return a few sentences on whether the model is worth using."""
    results = evaluation.results
    scores = results[MODEL]
    errors = evaluation.baseline_errors
    best_name = min(
        (name for name in errors if name in DATA_ONLY_BASELINES), key=errors.__getitem__
    )
    runs = format_count(scores["scored_runs"], "unseen run")
    if evaluation.fold_count:
        runs = f"{scores['scored_runs']} runs, cross-validated over {evaluation.fold_count} folds,"
    coarse_error = errors.get(COARSE_SOLVER)
    lines = [
        *_format_main_quantity(evaluation),
        f"Rollout MSE on {runs} is {scores['mse']['mean']:.2e}; the best data-only baseline, "
        f"{format_predictor_name(best_name)}, has {errors[best_name]:.2e}"
        + (f", and the coarse solver {coarse_error:.2e}." if coarse_error else "."),
    ]
    if unbeaten := ", ".join(map(format_predictor_name, evaluation.unbeaten_baselines)):
        subject = "The folds' networks do" if evaluation.fold_count else "The model does"
        lines.append(f"{subject} not beat these baselines: {unbeaten}.")
    for name, external in results["predictions"].items():
        run_count = format_count(external["scored_runs"], "run")
        lines.append(
            f"{name} has {external['mse']['mean']:.2e} on {run_count}."
            if "mse" in external
            else f"{name} diverged on every run."
        )
    if results["coverage"] is not None:
        lines.append(
            f"The {COVERAGE_PERCENT}% intervals have a coverage of {results['coverage']:.0%}."
        )
    if diverged := ", ".join(scores["failed_runs"]):
        lines.append(f"Excluded from every average, because the rollout diverged: {diverged}.")
    if "mean_trajectory" not in evaluation.scores:
        lines.append(
            "The training data were not found, so the baselines that need them are omitted."
        )
    return lines


def _format_main_quantity(evaluation: Evaluation) -> list[str]:
    """Return a sentence on the first quantity that has an error, if there is one."""
    for name in list_plotted_names(evaluation.quantity_errors):
        summary = evaluation.results["quantities"][name]
        if (error := summary["median_relative_error"]) is None:
            continue
        sentence = f"The median error of {name} is {error:.1%}"
        if interval := evaluation.quantity_errors.estimator.get_interval(name):
            width = format_interval(interval, summary["units"])
            sentence += f", and its {COVERAGE_PERCENT}% interval {width}"
        if (baseline_error := summary["baselines"].get("gaussian_process")) is not None:
            sentence += f"; a Gaussian process on the design alone has {baseline_error:.1%}"
        return [f"{sentence}."]
    return []


def write_evaluation_report(
    evaluation: Evaluation,
    output_directory: Path,
    advice: Sequence[str] = (),
    units: DisplayUnits = DATA_UNITS,
) -> None:
    """Write a self-contained page, and its numbers, into `output_directory`.

    Args:
        advice: Sentences that follow the summary.
        units: The units of the page's quantities and fields. `metrics.json` keeps the data's.
    """
    scores = evaluation.results[MODEL]
    checks = [name for name in PHYSICAL_CHECKS if name in scores]
    metric_names = [name for name in evaluation.metric_names if name not in checks]
    truth, prediction = map(units.convert_run, (evaluation.truth, evaluation.prediction))
    if truth.is_1d:
        comparisons = render_xt_comparisons(truth, prediction)
    else:
        comparisons = render_comparisons(truth, prediction, evaluation.card.window)
    errors = evaluation.quantity_errors
    summaries = evaluation.results["quantities"].values()
    write_json(output_directory / METRICS_FILE, evaluation.results)
    write_page(
        "evaluation.html",
        output_directory / REPORT_FILE,
        evaluation=evaluation,
        card=evaluation.card,
        model=scores,
        summary=format_evaluation_summary(evaluation),
        advice=advice,
        units=units,
        truth=truth,
        estimator=errors.estimator,
        quantity_baselines=list(dict.fromkeys(k for row in summaries for k in row["baselines"])),
        parity_plot=list_plotted_names(errors) and render_png(plot_quantity_parity(errors, units)),
        checks=checks,
        titles=METRIC_TITLES,
        coverage_percent=COVERAGE_PERCENT,
        format_interval=format_interval,
        source_labels=SOURCE_LABELS,
        format_predictor_name=format_predictor_name,
        metric_plot=render_png(plot_metric_histories(evaluation, metric_names)),
        check_plot=checks and render_png(plot_metric_histories(evaluation, checks)),
        masked_plot="mask_iou" in scores and render_png(plot_masked_histories(evaluation)),
        comparisons=comparisons,
    )
