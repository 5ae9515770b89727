"""The data that the explorer sends to its page."""

import threading
from concurrent.futures import CancelledError
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.reporting.display_units import DATA_UNITS, DisplayUnits
from mstm_tf.reporting.explorer.checks import SolverChecks
from mstm_tf.reporting.explorer.views import (
    build_preview,
    build_setup,
    build_view,
    compute_difference,
)
from mstm_tf.workflows.exploration import open_catalog
from tests.synthetic import SHIPPED, create_pulse

DESIGN = {"porosity": 0.5, "angle": 20.0, "speed": 0.3}
KEY = "model:porosity=0.5,angle=20,speed=0.3"
UNITS = DisplayUnits("GPa ns")


@pytest.fixture(scope="module")
def catalog():
    return open_catalog(SHIPPED / "lattice")


@pytest.fixture(scope="module")
def prediction(catalog):
    return catalog.model.predict_designs(DESIGN)[0]


@pytest.fixture(scope="module")
def view_run(catalog):
    return build_view(catalog, UNITS, [KEY], "pressure")["runs"][0]


def test_view_has_predicted_field_in_display_units(view_run, prediction):
    expected = 100 * prediction.run["pressure"].swapaxes(1, 2)
    np.testing.assert_allclose(view_run["values"], expected, atol=1e-3)
    assert view_run["times"] == approx(1000 * prediction.run.times)


def test_view_has_intervals_in_display_units(view_run, prediction):
    impulse = next(scalar for scalar in view_run["scalars"] if scalar["name"] == "impulse")
    history = next(h for h in view_run["histories"] if h["name"] == "rear_wall_pressure")
    actual = [impulse["value"], impulse["low"], impulse["high"]]
    assert actual == approx(1e5 * np.array(prediction.quantities["impulse"]))
    actual_high = np.interp(view_run["times"], history["times"], history["high"])
    assert actual_high == approx(100 * prediction.quantities["rear_wall_pressure"].high)


@pytest.mark.parametrize("frame", [0, 7, -1])
def test_preview_equals_frame_of_view(catalog, view_run, frame):
    frame %= len(view_run["times"])
    actual = build_preview(catalog, UNITS, KEY, "pressure", frame)
    np.testing.assert_allclose(actual["values"][0], view_run["values"][frame], atol=1e-3)
    assert actual["times"] == approx([view_run["times"][frame]])


@pytest.mark.parametrize("porosity", ["5", "nan", "high"])
def test_view_rejects_design_outside_trained_range(catalog, porosity):
    with pytest.raises(InputError, match=f"porosity must be .* got {porosity}"):
        build_view(catalog, UNITS, [KEY.replace("0.5", porosity)], "pressure")


def test_setup_marks_training_runs_on_disk(small_lattice_model):
    catalog = open_catalog(small_lattice_model, small_lattice_model.parent / "raw")
    points = build_setup(catalog, DATA_UNITS)["points"]
    actual = {point["name"] for point in points if point["is_training"]}
    assert len(points) == 12
    assert actual == set(catalog.model.card.splits["train"])


def test_difference_compares_equal_times_and_positions():
    run = create_pulse()
    reference = run.with_frames(
        run.frames[:4, 2:] - 1, times=run.times[:4], origin=(2 * run.spacing[0], 0.0)
    )
    expected = np.full_like(run["density"], np.nan)
    expected[:4, 2:] = 1
    actual = compute_difference(run, reference, "density")["density"]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_view_subsamples_large_grid_at_true_positions(tmp_path):
    run = create_pulse(frames=2, cells=(600, 4))
    write_trajectory(run, tmp_path / "run.hdf5")
    actual = build_view(open_catalog(tmp_path), DATA_UNITS, ["file:run"], "density")["runs"][0]
    assert actual["centers"][0] == approx(run.cell_centers[0][1::3])
    assert approx(run["density"][1, 1::3]) == actual["values"][1].T


def test_check_reports_progress_and_stops_when_cancelled():
    has_started = threading.Event()
    is_released = threading.Event()
    errors = []

    def run_simulation(design, report_progress):
        report_progress(0.25)
        has_started.set()
        is_released.wait(10)
        try:
            report_progress(0.5)
        except CancelledError as error:
            errors.append(error)

    experiment = SimpleNamespace(run_simulation=run_simulation)
    checks = SolverChecks()
    checks.poll_check(experiment, DESIGN)
    has_started.wait(10)
    assert checks.poll_check(experiment, DESIGN) == 0.25
    checks.cancel_check(DESIGN)
    is_released.set()
    checks.close()
    assert len(errors) == 1


def test_check_raises_solver_failure():
    def run_simulation(design, report_progress):
        raise SimulationError("negative density")

    checks = SolverChecks()
    with pytest.raises(SimulationError, match="negative density"):
        while checks.poll_check(SimpleNamespace(run_simulation=run_simulation), DESIGN) is not None:
            pass
