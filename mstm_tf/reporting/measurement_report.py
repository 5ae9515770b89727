"""The `quantities.csv`, `gauges/RUN.csv` and `report.html` of `measure`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from mstm_tf.analysis.measurement import define_run_quantities, get_histories, measure_quantities
from mstm_tf.core.description import Role
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.tables.gauges import GAUGE_DIRECTORY
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.reporting.display_units import DATA_UNITS, DisplayUnits
from mstm_tf.reporting.figures import get_primary_fields, render_png, select_frame_indices
from mstm_tf.reporting.html import REPORT_FILE, write_page
from mstm_tf.reporting.line_plots import plot_gauge_histories, plot_xt_diagrams
from mstm_tf.reporting.tables import write_csv

if TYPE_CHECKING:
    import pandas

QUANTITIES_FILE = "quantities.csv"
_MAX_PAGE_ROWS = 200
_MAX_PLOTTED_HISTORIES = 32
_MAX_DIAGRAM_RUNS = 6


def get_gauge_path(run_name: str) -> str:
    """Return the path of a run's gauge table, relative to the output directory."""
    return f"{GAUGE_DIRECTORY}/{run_name}.csv"


def write_measurement_report(
    runs: Sequence[Trajectory], output_directory: Path, display_units: DisplayUnits = DATA_UNITS
) -> pandas.DataFrame:
    """Write the tables and the page, holding one run in memory at a time.

    Args:
        display_units: The units of the page. The tables are in the data's units.

    Returns:
        The result of `measure_quantities`.
    """
    history_indices = select_frame_indices(0, len(runs), _MAX_PLOTTED_HISTORIES)
    diagram_indices = select_frame_indices(0, len(runs), _MAX_DIAGRAM_RUNS)
    plotted_histories: dict[str, GaugeHistories] = {}
    diagrams: dict[str, bytes] = {}
    layer_masses: dict[str, dict[str, float]] = {}
    sparse_names: list[str] = []

    def process_runs() -> Iterator[Trajectory]:
        for index, run in enumerate(tqdm(runs, "measure", unit="run", disable=None)):
            if histories := get_histories(run):
                rows = zip(
                    histories.times.tolist(), *(c.tolist() for c in histories.columns.values())
                )
                write_csv(
                    output_directory / get_gauge_path(run.name), ["time", *histories.columns], rows
                )
                if len(histories.times) <= len(run.times):
                    sparse_names.append(run.name)
                if index in history_indices:
                    plotted_histories[run.name] = display_units.convert_histories(
                        histories, run.description
                    )
            if index in diagram_indices:
                figure = plot_xt_diagrams(display_units.convert_run(run), _get_diagram_fields(run))
                diagrams[run.name] = render_png(figure)
            if run.description.recipe and index < _MAX_PAGE_ROWS:
                experiment = Experiment(run.description.recipe)
                # A rollout may lack a parameter that was constant in training.
                if experiment.problem.ranges.keys() <= run.design.keys():
                    design = {name: run.design[name] for name in experiment.problem.ranges}
                    layer_masses[run.name] = experiment.compute_layer_masses(design)
            yield run

    table = measure_quantities(process_runs())
    write_csv(output_directory / QUANTITIES_FILE, ["name", *table.columns], table.itertuples())
    first_run = runs[0]
    description = first_run.description
    units = {name: quantity.units for name, quantity in define_run_quantities(first_run).items()}
    units = description.units | units
    conversions = display_units.get_conversions({name: units.get(name, "") for name in table})
    page_table = table.head(_MAX_PAGE_ROWS) * [factor for _, factor in conversions.values()]
    write_page(
        "measurement.html",
        output_directory / REPORT_FILE,
        run_count=len(runs),
        conversions=conversions,
        rows=list(page_table.itertuples(name=None)),
        sparse_count=len(sparse_names),
        history_count=len(plotted_histories),
        history_plot=plotted_histories
        and render_png(
            plot_gauge_histories(plotted_histories, display_units.convert_description(description))
        ),
        diagrams=diagrams,
        layer_masses=layer_masses,
        mass_conversion=display_units.get_conversion("g/cm²"),
        layer_names=list(
            dict.fromkeys(name for masses in layer_masses.values() for name in masses)
        ),
    )
    return table


def _get_diagram_fields(run: Trajectory) -> list[str]:
    velocity: Role = "velocity_y" if run.description.impact_axis == "y" else "velocity_x"
    return get_primary_fields(run, ("density", "pressure", velocity))
