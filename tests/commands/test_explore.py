"""The inputs, the access rules and the downloads of `explore`."""

import io
import shutil
import signal
import socket
from urllib.request import urlopen

import numpy as np
import pandas
import pytest
from pytest import approx
from werkzeug.serving import BaseWSGIServer

import mstm_tf
from mstm_tf.cli import main
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.explorer.server import create_app
from mstm_tf.workflows.exploration import open_catalog
from tests.training.runner import create_untrained_model


@pytest.fixture(scope="module")
def simulations(small_lattice_model):
    return small_lattice_model.parent / "raw"


@pytest.fixture(scope="module")
def client(simulations):
    return create_app(open_catalog(simulations), DisplayUnits("GPa ns")).test_client()


@pytest.fixture(scope="module")
def run(simulations):
    return mstm_tf.read_runs(simulations / "run3.hdf5")[0]


@pytest.fixture(scope="module")
def outside_model(tmp_path_factory, data):
    """A model of runs that the built-in solver did not make."""
    return create_untrained_model(data, tmp_path_factory.mktemp("explore") / "model")


def download_table(client, name, **parameters):
    response = client.get(f"/download/{name}", query_string={"run": "file:run3", **parameters})
    return pandas.read_csv(io.BytesIO(response.data), index_col=0)


def test_explore_prints_url_of_loopback_socket(raw, monkeypatch, capsys):
    addresses = []
    monkeypatch.setattr(
        BaseWSGIServer, "serve_forever", lambda self: addresses.append(self.socket.getsockname())
    )
    main(["explore", str(raw), "--no-browser", "--units", "GPa", "mm"])
    ((host, port),) = addresses
    assert host == "127.0.0.1"
    assert capsys.readouterr().out.splitlines()[0] == f"http://127.0.0.1:{port}/"


def test_explore_of_runs_needs_no_tensorflow_and_stops_on_interrupt(raw, python):
    script = "import sys, mstm_tf.explore as m; m.explore(sys.argv[1], no_browser=True)"
    process = python("-c", f"{script}; sys.exit('tensorflow' in sys.modules)", raw)
    url = process.stdout.readline().strip()
    with urlopen(f"{url}api/view?run=file:run0&field=density") as response:
        assert response.status == 200
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


def test_explore_rejects_port_in_use(raw, run_failing_command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        (line,) = run_failing_command("explore", raw, "--port", port)
    assert f"--port {port}: Address already in use" in line


def test_explore_rejects_runs_option_without_model(raw, run_failing_command):
    assert "--runs needs a model" in run_failing_command("explore", raw, "--runs", raw)[0]


def test_explore_requires_runs_for_model_without_problem(outside_model, run_failing_command):
    assert "add --runs" in run_failing_command("explore", outside_model)[0]


def test_model_without_problem_predicts_from_first_frame_of_run(outside_model, raw):
    catalog = open_catalog(outside_model, raw)
    actual = catalog.load_result("seed:run3").run
    expected = catalog.load_result("file:run3").run
    assert actual.times == approx(expected.times)
    # An untrained network repeats its seed.
    assert actual.frames[-1] == approx(expected.frames[0], abs=1e-4)


def test_campaign_opens_with_model_and_best_run_first(small_lattice_model, simulations, tmp_path):
    shutil.copytree(small_lattice_model, tmp_path / "model")
    shutil.copytree(simulations, tmp_path / "runs")
    (tmp_path / "campaign.json").touch()
    (tmp_path / "designs.csv").write_text("name,reason\nrun7,\nrun2,\n")
    catalog = open_catalog(tmp_path)
    assert catalog.supports_designs
    assert list(catalog.runs)[:3] == ["run7", "run2", "run0"]


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "127.0.0.1:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.test"}, 400),
        ({"Host": "localhost.other.test"}, 400),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:9000"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_server_answers_only_its_own_host_and_origin(client, headers, expected_status):
    assert client.get("/api/setup", headers=headers).status_code == expected_status


@pytest.mark.parametrize(
    ("url", "expected_status"),
    [("/static/../server.py", 404), ("/download/run.hdf5?run=file:../raw/run3", 400)],
)
def test_server_serves_no_file_by_path(client, url, expected_status):
    assert client.get(url).status_code == expected_status


def test_downloaded_run_equals_stored_run(client, run, tmp_path):
    (tmp_path / "run.hdf5").write_bytes(client.get("/download/run.hdf5?run=file:run3").data)
    np.testing.assert_array_equal(mstm_tf.read_runs(tmp_path)[0].frames, run.frames)


def test_downloaded_quantities_state_display_units(client, run):
    actual = download_table(client, "quantities.csv").loc["impulse"]
    assert actual.unit == "GPa·ns"
    assert actual.value == approx(1e5 * mstm_tf.measure_quantities(run).impulse.item())


def test_downloaded_history_has_every_recorded_sample(client, run):
    table = download_table(client, "history.csv", history="rear_wall_pressure")
    expected = 100 * run.gauge_histories.columns["rear_wall_pressure"]
    assert table["rear_wall_pressure (GPa)"].to_numpy() == approx(expected)


def test_downloaded_cell_history_is_of_nearest_cell(client, run):
    table = download_table(client, "cell.csv", x=run.cell_centers[0][5] + 0.01, y=0)
    assert table["pressure (GPa)"].to_numpy() == approx(100 * run["pressure"][:, 5, 0])
