"""`simulate --designs` and `measure`, and a 1D problem through training."""

import numpy as np
import pandas
import pytest
from PIL import Image
from pytest import approx

import mstm_tf
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.fit import fit
from mstm_tf.hydro.problem import read_problem_text
from mstm_tf.measure import measure
from mstm_tf.rollout import rollout
from mstm_tf.simulate import simulate
from tests.synthetic import create_pulse, write_runs

SPEEDS = {"slow": 0.02, "medium": 0.03, "fast": 0.04}
STRENGTHS = {"yield_strength": 0.1, "spall_strength": 1.5}


@pytest.fixture(scope="session")
def shots(create_shared_directory):
    """A directory with a `flyer` run for each of `SPEEDS`, from a table in m/s."""

    def simulate_shots(path):
        table = path.with_suffix(".csv")
        rows = (f"{name},{1e4 * speed:g}" for name, speed in SPEEDS.items())
        table.write_text("\n".join(["Name,Speed (m/s)", *rows]))
        simulate("flyer", out=path, designs=table, design=STRENGTHS, cells=400)

    return create_shared_directory("shots", simulate_shots)


@pytest.fixture(scope="session")
def measurements(create_shared_directory, shots):
    return create_shared_directory("measurements", lambda path: measure(shots, out=path))


@pytest.fixture
def table(measurements):
    return pandas.read_csv(measurements / "quantities.csv", index_col="name")


def simulate_absorber(directory, frame_count):
    problem = directory / f"absorber{frame_count}.toml"
    text = read_problem_text("absorber").replace("frames = 60", f"frames = {frame_count}")
    problem.write_text(text, "utf-8")
    return simulate(str(problem), out=directory / str(frame_count), runs=1, cells=200)[0]


def test_simulate_runs_each_row_of_table_in_problem_units(table):
    assert table.speed.to_dict() == approx(SPEEDS)


def test_simulate_rejects_table_without_parameter(tmp_path, run_failing_command):
    (tmp_path / "designs.csv").write_text("speed\n0.02")
    options = ("--designs", tmp_path / "designs.csv", "--out", tmp_path / "out")
    assert "has no column yield_strength" in run_failing_command("simulate", "flyer", *options)[0]


def test_free_surface_reaches_flyer_speed(table):
    assert list(table.peak_velocity) == approx(list(table.speed), rel=0.02)


def test_free_surface_has_no_pressure(table):
    assert not table[["transmitted_pressure", "impulse"]].to_numpy().any()


def test_measure_writes_gauge_table_at_every_step(measurements):
    actual = pandas.read_csv(measurements / "gauges/slow.csv")
    assert actual.columns[0] == "time" and len(actual) > 500
    displacement = np.trapezoid(actual.back_velocity_x, actual.time)
    assert actual.back_position_x.iloc[-1] == approx(0.578 + displacement, rel=1e-3)


def test_measure_reports_mass_of_each_layer(measurements):
    page = (measurements / "report.html").read_text("utf-8")
    assert f"<td>{0.4 * 8.93:.4g}</td>" in page


def test_surface_velocity_from_frames_matches_recording(shots):
    (run,) = mstm_tf.read_runs(shots / "fast.hdf5")
    frames_only = run.with_frames(run.frames, gauge_histories=None)
    actual, expected = mstm_tf.measure_quantities([frames_only, run]).peak_velocity
    assert actual == approx(expected, rel=0.02)


def test_quantities_do_not_depend_on_frame_count(tmp_path):
    names = ["transmitted_pressure", "impulse", "arrival_time", "peak_temperature"]
    actual, expected = (
        mstm_tf.measure_quantities(mstm_tf.read_runs(simulate_absorber(tmp_path, count)))[names]
        for count in (12, 300)
    )
    assert actual.to_numpy() == approx(expected.to_numpy(), rel=0.01)


def test_redefined_gauge_is_read_from_frames(tmp_path):
    (tmp_path / "data.toml").write_text("[gauges]\nrear_wall = { x = [0.15, 0.15] }")
    path = simulate_absorber(tmp_path, 300)
    at_wall = measure(path, out=tmp_path / "wall").arrival_time.item()
    in_foam = measure(path, out=tmp_path / "foam", describe=tmp_path / "data.toml")
    assert in_foam.arrival_time.item() < at_wall / 2


def test_measure_rejects_output_that_would_become_recorded_histories(tmp_path, run_failing_command):
    write_runs(tmp_path / "train", 1)
    assert "holds the runs" in run_failing_command("measure", tmp_path, "--out", tmp_path)[0]


def test_measure_includes_named_rollout(raw, tmp_path):
    write_trajectory(create_pulse(), tmp_path / "predicted.hdf5", seed_frame_count=5)
    actual = measure(raw / "run0.hdf5", tmp_path / "predicted.hdf5", out=tmp_path / "out")
    assert set(actual.index) == {"run0", "predicted"}


def test_measure_skips_and_names_run_with_nan(tmp_path, capsys):
    run = create_pulse()
    write_trajectory(
        run.with_frames(run.frames * np.nan), write_runs(tmp_path / "in", 1) / "bad.h5"
    )
    assert list(measure(tmp_path / "in", out=tmp_path / "out", skip_bad=True).index) == ["run0"]
    assert "bad.h5" in capsys.readouterr().out


def test_1d_model_trains_and_conserves_mass(shots, tmp_path):
    model = fit(shots, out=tmp_path / "run", epochs=1, unroll=1, window=2, lstm_layers=1)
    outputs = {"out": tmp_path / "run.hdf5", "animate": tmp_path / "run.gif"}
    actual = rollout(model, design=STRENGTHS | {"speed": 0.025}, steps=7, **outputs)
    mass = actual["density"].sum((1, 2))
    assert actual.frames.shape == (8, 200, 1, 7)
    assert mass == approx(mass[0], rel=1e-5)
    with Image.open(tmp_path / "run.gif") as animation:
        assert animation.n_frames == 8
