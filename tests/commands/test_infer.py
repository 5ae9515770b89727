import joblib
import numpy as np
import pandas
import pytest
from pytest import approx

from mstm_tf.cli import main
from mstm_tf.infer import infer
from tests.hydro.problems import create_experiment
from tests.paired_runs import create_pair
from tests.synthetic import read_file_contents

TRUTH = {"speed": 0.04, "yield_strength": 0.2, "spall_strength": 1.2}
OPTIONS = "--history back_velocity_x --cells 100 --fix yield_strength=0.2 spall_strength=1.2"


@pytest.fixture(scope="module", autouse=True)
def use_one_process():
    """Starting worker processes takes longer than these runs do."""
    with joblib.parallel_config("sequential"):
        yield


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """A `flyer` shot in m/s and ns, which starts 500 ns late and has 1% of noise."""
    histories = create_experiment("flyer", 100).run_simulation(TRUTH).gauge_histories
    velocities = 1e4 * histories.columns["back_velocity_x"]
    velocities += np.random.default_rng(0).normal(0, 4, len(velocities))
    path = tmp_path_factory.mktemp("record") / "<shot>.txt"
    rows = np.column_stack([velocities, 1e3 * histories.times + 500])
    np.savetxt(path, rows, header="u (m/s) t (ns)")
    return path


def list_arguments(record, out, *options):
    return ["infer", "flyer", *OPTIONS.split(), *options, f"--record={record}", f"--out={out}"]


@pytest.fixture(scope="module")
def fitted_directory(tmp_path_factory, record):
    out = tmp_path_factory.mktemp("fitted")
    main(list_arguments(record, out, "--runs=8", "--units=m/s"))
    return out


def test_infer_writes_posterior_in_problem_units(fitted_directory):
    (row,) = pandas.read_csv(fitted_directory / "posterior.csv").itertuples(index=False)
    assert row._fields[:4] == ("parameter", "median", "low", "high")
    assert row[1:4] == approx([TRUTH["speed"]] * 3, rel=0.01)
    assert (row.parameter, row.status, row.units) == ("speed", "determined", "cm/µs")


def test_infer_writes_samples_with_time_offset(fitted_directory):
    actual = pandas.read_csv(fitted_directory / "samples.csv").median().to_dict()
    assert actual == approx({"speed": TRUTH["speed"], "record_time_offset": 0.5}, rel=0.01)


def test_infer_report_has_summary_in_display_units(fitted_directory):
    page = (fitted_directory / "report.html").read_text("utf-8")
    assert "determines speed" in page and "speed (m/s)" in page and "&lt;shot&gt;" in page


def test_infer_says_when_nothing_fits(fitted_directory, record, tmp_path, capsys):
    options = ["--record-units", "ns", "km/s", f"--cache={fitted_directory / 'solver'}", "--runs=6"]
    main(list_arguments(record, tmp_path, *options))
    assert "No parameters in the ranges of flyer fit the record" in capsys.readouterr().out
    assert pandas.read_csv(tmp_path / "posterior.csv")["median"].isna().all()


def test_infer_keeps_results_of_another_record(fitted_directory, tmp_path, run_failing_command):
    expected = read_file_contents(fitted_directory)
    (line,) = run_failing_command(*list_arguments(tmp_path / "other.txt", fitted_directory))
    assert "use another --out" in line
    assert read_file_contents(fitted_directory) == expected


def test_infer_uses_training_runs_of_another_code(paired_directory, tmp_path):
    histories = create_pair("shot", 0.93)[0].gauge_histories
    rows = np.column_stack([histories.times, 100 * histories.columns["rear_wall_pressure"]])
    np.savetxt(tmp_path / "shot.txt", rows, header="time (µs)  stress (GPa)", encoding="utf-8")
    options = {"record": tmp_path / "shot.txt", "history": "rear_wall_pressure", "out": tmp_path}
    table = infer(paired_directory / "run", **options)
    assert table.loc["speed", ["low", "high"]].tolist() == approx([0.93] * 2, rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--history rear_velocity_x", "flyer has no rear_velocity_x; it has back_pressure"),
        ("--history back_stress_x", "cannot convert m/s to Mbar"),
        ("--history back_velocity_x --fix sped=1", "has no parameter 'sped'"),
        ("--history back_velocity_x --runs 4", "--runs must be at least 11"),
        ("--history back_velocity_x --window 2 1", "--window must be"),
        ("--history back_velocity_x --window 1 2", "needs samples at 10 times"),
        ("--history back_velocity_x --gain-error 2", "--gain-error is a fraction"),
    ],
)
def test_infer_rejects_invalid_options(record, tmp_path, run_failing_command, options, cause):
    paths = [f"--record={record}", f"--out={tmp_path / 'out'}"]
    (line,) = run_failing_command("infer", "flyer", *paths, *options.split())
    assert cause in line
    assert not list(tmp_path.iterdir())
