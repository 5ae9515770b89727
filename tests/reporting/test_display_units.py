"""Conversion to the units that `--units` selects."""

import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.hydro.problem import UNITS
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.measurement_report import write_measurement_report

SELECTED_UNITS = "GPa km/s mm ns"
RUN = Trajectory(
    name="shot",
    fields=("density", "pressure", "velocity_x"),
    frames=np.ones((3, 4, 1, 3), np.float32),
    times=np.array([0.0, 1.0, 2.0]),
    spacing=(0.1, 0.2),
    origin=(1.0, 2.0),
    design={"speed": 0.25, "porosity": 0.5},
    description=Description(units=UNITS | {"speed": "cm/µs"}),
    gauge_histories=GaugeHistories(np.array([0.0, 2.0]), {"back_pressure": np.array([0.3, 0.3])}),
)


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("Mbar", ("GPa", 100)),
        ("cm/µs", ("km/s", 10)),
        ("Mbar·µs", ("GPa·ns", 1e5)),
        ("g/cm³", ("g/cm³", 1)),
        ("J/kg·s", ("J/kg·s", 1)),
        ("degrees", ("degrees", 1)),
        ("code units", ("code units", 1)),
        ("1", ("", 1)),
    ],
)
def test_get_conversion_replaces_units_of_selected_dimensions(unit, expected):
    assert DisplayUnits(SELECTED_UNITS).get_conversion(unit) == expected


@pytest.mark.parametrize(
    ("units", "expected_message"),
    [(["GPaa"], "got GPaa"), (["°C"], "got °C"), (["GPa", "kbar"], "same dimension")],
)
def test_display_units_rejects_invalid_selection(units, expected_message):
    with pytest.raises(InputError, match=expected_message):
        DisplayUnits(units)


def test_convert_run_scales_values_and_labels():
    actual = DisplayUnits(SELECTED_UNITS).convert_run(RUN)
    assert actual.frames[0, 0, 0] == approx([1, 100, 10])
    assert actual.times == approx([0, 1000, 2000])
    assert actual.cell_centers[0] == approx([10.5, 11.5, 12.5, 13.5])
    assert actual.design == approx({"speed": 2.5, "porosity": 0.5})
    assert actual.gauge_histories.columns["back_pressure"] == approx([30, 30])
    assert actual.description.format_label("pressure") == "pressure (GPa)"


def test_measurement_report_converts_page_but_not_table(tmp_path):
    table = write_measurement_report([RUN], tmp_path, DisplayUnits(SELECTED_UNITS))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<small>GPa·ns&nbsp;</small>" in page
    assert "<td>2.5</td><td>0.5</td><td>30</td><td>60,000</td>" in page
    assert table.transmitted_pressure.item() == approx(0.3)
