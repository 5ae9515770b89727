"""The scales that all plots share."""

import numpy as np
import pytest
from matplotlib.layout_engine import ConstrainedLayoutEngine
from pytest import approx

from mstm_tf.core.description import Description
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.hydro.problem import UNITS
from mstm_tf.reporting.figures import compute_comparison_scales, compute_field_scale, render_png
from mstm_tf.reporting.line_plots import list_active_columns, plot_profiles

ROUND_OFF = 1e-7 * np.random.default_rng(0).standard_normal((2, 500, 1))
RAMP = np.linspace(0, 1, ROUND_OFF.size).reshape(ROUND_OFF.shape)
FIELDS = {
    "temperature": 300 * (1 + ROUND_OFF),
    "velocity_y": ROUND_OFF,
    "velocity_x": RAMP,
    "pressure": 1e-9 * RAMP,
}
RUN = Trajectory(
    name="planar",
    fields=tuple(FIELDS),
    frames=np.stack(list(FIELDS.values()), -1).astype(np.float32),
    times=np.array([0.0, 1.0]),
)


@pytest.mark.parametrize("name", ["temperature", "velocity_y"])
def test_field_scale_hides_round_off(name):
    assert np.ptp(compute_field_scale(RUN, name).norm(RUN[name])) < 1 / 256


def test_field_scale_spans_small_signal():
    assert np.ptp(compute_field_scale(RUN, "pressure").norm(RUN["pressure"])) == approx(1, abs=0.01)


def test_difference_scale_hides_round_off():
    difference, scale = compute_comparison_scales(RAMP, RAMP + ROUND_OFF)[2]
    assert np.ptp(scale.norm(difference)) < 1 / 256


def test_profile_axes_hide_round_off():
    for axes in plot_profiles(RUN).axes[:2]:
        assert np.ptp(axes.lines[0].get_ydata()) < np.ptp(axes.get_ylim()) / 256


def test_render_png_fits_labels_into_figure(skip_figure_layout, monkeypatch):
    monkeypatch.setattr(ConstrainedLayoutEngine, "execute", skip_figure_layout)
    figure = plot_profiles(RUN)
    figure.axes[0].set_ylabel("\n".join("a tall label"))
    render_png(figure)
    assert figure.get_tightbbox().x0 >= 0


def test_list_active_columns_omits_round_off():
    columns = {
        f"back_{name}": FIELDS[name].ravel() for name in ("velocity_x", "velocity_y", "pressure")
    }
    actual = list_active_columns([GaugeHistories(RAMP.ravel(), columns)], Description(units=UNITS))
    assert actual == ["back_velocity_x", "back_pressure"]
