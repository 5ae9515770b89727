"""No command replaces a file that it did not write for the same inputs, or leaves a partial one."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from PIL import Image

from mstm_tf.cli import main
from mstm_tf.evaluate import evaluate
from mstm_tf.rollout import rollout
from tests.searches import LATTICE
from tests.synthetic import read_file_contents, write_runs

COMMANDS = {
    "simulate": "lattice --runs 1 --cells 16 --out out",
    "ingest": "{raw} --out out",
    "measure": "{raw}/run0.hdf5 --out out",
    "fit": "{raw} --out out",
    "evaluate": "{model} {raw} --out out",
    "rollout": "{model} --from {raw}/run0.hdf5 --out out/run.hdf5 --animate out/run.gif",
    "export": "{model} --out out",
    "calibrate": "model {raw}",
    "optimize": "{lattice} --sweep 1 --fix porosity=0.5 angle=9 speed=0.3 --out out",
}


@pytest.fixture
def get_arguments(raw, paper_run, tmp_path, monkeypatch):
    """`get_arguments(command)` returns a valid command line, which writes to `tmp_path`/out."""
    monkeypatch.chdir(tmp_path)
    paths = {"raw": raw, "model": paper_run, "lattice": LATTICE}
    return lambda command: [command, *(word.format(**paths) for word in COMMANDS[command].split())]


@pytest.fixture
def report_directory(create_shared_directory, paper_run, tmp_path):
    """A copy of the output of `evaluate` for `paper_run`."""
    source = create_shared_directory("paper-report", lambda path: evaluate(paper_run, out=path))
    return shutil.copytree(source, tmp_path / "report")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("measure", "report.html"),
        ("measure", "quantities.csv"),
        ("fit", "report.html"),
        ("fit", "metrics.json"),
        ("fit", "weights.npz"),
        ("fit", "model.json"),
        ("fit", "data/manifest.json"),
        ("evaluate", "report.html"),
        ("evaluate", "metrics.json"),
        ("rollout", "run.hdf5"),
        ("rollout", "run.gif"),
        ("export", "model.json"),
        ("optimize", "report.html"),
        ("optimize", "designs.csv"),
    ],
)
def test_command_does_not_replace_user_file(
    get_arguments, tmp_path, run_failing_command, command, name
):
    path = tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text('{"owner": "user"}')
    expected = read_file_contents(tmp_path)
    (line,) = run_failing_command(*get_arguments(command))
    assert path.name in line
    assert read_file_contents(tmp_path) == expected


@pytest.mark.parametrize(
    "command", [name for name in COMMANDS if name not in ("rollout", "calibrate")]
)
def test_command_rejects_file_as_output_directory(
    get_arguments, tmp_path, run_failing_command, command
):
    (tmp_path / "out").write_text("text")
    (line,) = run_failing_command(*get_arguments(command))
    assert "out" in line
    assert read_file_contents(tmp_path) == {tmp_path / "out": b"text"}


def test_evaluate_replaces_its_report_of_same_inputs(paper_run, report_directory):
    (report_directory / "metrics.json").unlink()
    evaluate(paper_run, out=report_directory)
    assert (report_directory / "metrics.json").is_file()


def test_evaluate_keeps_report_of_other_model(residual_run, report_directory, run_failing_command):
    expected = read_file_contents(report_directory)
    (line,) = run_failing_command("evaluate", residual_run, "--out", report_directory)
    assert "not this command's output for the same inputs" in line
    assert read_file_contents(report_directory) == expected


def test_evaluate_keeps_report_of_other_data(paper_run, raw, report_directory, run_failing_command):
    (line,) = run_failing_command("evaluate", paper_run, raw, "--out", report_directory)
    assert "not this command's output for the same inputs" in line


def test_evaluate_keeps_edited_report(paper_run, report_directory, run_failing_command):
    with (report_directory / "report.html").open("a") as file:
        file.write("<p>Notes</p>")
    (line,) = run_failing_command("evaluate", paper_run, "--out", report_directory)
    assert "report.html: exists" in line


def test_optimize_keeps_report_of_evaluate(report_directory, run_failing_command):
    (line,) = run_failing_command("optimize", LATTICE, "--sweep", 1, "--out", report_directory)
    assert "report.html: exists" in line


def test_rollout_keeps_user_animation(get_arguments, tmp_path, run_failing_command):
    (tmp_path / "out").mkdir()
    Image.new("P", (4, 4)).save(tmp_path / "out/run.gif")
    expected = read_file_contents(tmp_path)
    assert "use another --animate" in run_failing_command(*get_arguments("rollout"))[0]
    assert read_file_contents(tmp_path) == expected


def test_rollout_replaces_its_outputs_of_same_inputs(paper_run, raw, tmp_path):
    paths = {"source": raw / "run0.hdf5", "out": tmp_path / "a.hdf5", "animate": tmp_path / "a.gif"}
    for steps in (1, 2):
        rollout(paper_run, steps=steps, **paths)
    with Image.open(paths["animate"]) as animation:
        assert animation.n_frames == 5 + 2


def test_rollout_keeps_prediction_from_other_source(paper_run, raw, tmp_path, run_failing_command):
    out = tmp_path / "out.hdf5"
    rollout(paper_run, source=raw / "run0.hdf5", out=out)
    (line,) = run_failing_command("rollout", paper_run, "--from", raw / "run1.hdf5", "--out", out)
    assert "not this command's output for the same inputs" in line


def test_export_keeps_card_of_run_directory(paper_run, residual_run, tmp_path, run_failing_command):
    run = shutil.copytree(residual_run, tmp_path / "run")
    # A numbered subdirectory does not make a run directory an export.
    (run / "2026").mkdir()
    expected = read_file_contents(run)
    assert "model.json" in run_failing_command("export", paper_run, "--out", run)[0]
    assert read_file_contents(run) == expected


def test_fit_keeps_other_dataset_in_output_directory(data, tmp_path, run_failing_command):
    out = tmp_path / "out"
    shutil.copytree(data, out / "data")
    expected = read_file_contents(out)
    source = write_runs(tmp_path / "other", 4, 20)
    assert "other sources" in run_failing_command("fit", source, "--out", out)[0]
    assert read_file_contents(out) == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_sigterm_leaves_no_partial_output(
    get_arguments, residual_run, tmp_path, monkeypatch, command
):
    def terminate_before_rename(source, target):
        assert list(tmp_path.rglob(".partial-*"))
        os.kill(os.getpid(), signal.SIGTERM)

    if command == "calibrate":
        shutil.copytree(residual_run, tmp_path / "model")
    monkeypatch.setattr(Path, "replace", terminate_before_rename)
    with pytest.raises(SystemExit) as exit_info:
        main(get_arguments(command))
    assert exit_info.value.code == 128 + signal.SIGTERM
    assert not list(tmp_path.rglob(".partial-*"))
