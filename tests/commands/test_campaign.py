"""Campaigns with the built-in solver."""

import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from mstm_tf import measure_quantities, read_runs
from mstm_tf.campaign import campaign
from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.search.journal import Journal
from mstm_tf.simulate import simulate
from tests.campaigns import read_rows
from tests.hydro.problems import edit_problem

OPTIONS = {
    "maximize": "impulse",
    "where": "areal_mass<=3.2",
    "fix": {"porosity_3": 0.4, "porosity_4": 0.4, "front_fraction": 0.5},
    "cells": 24,
    "batch": 2,
    "coarse_runs": 1,
    "workers": 1,
    "train_minutes": 0,
}


def run_campaign(directory, **options):
    return campaign(directory / "problem.toml", **{"out": directory / "out"} | OPTIONS | options)


@pytest.fixture(scope="session")
def finished(create_shared_directory):
    """A directory with a small absorber problem, and a campaign of 4 runs in `out`."""

    def write_campaign(path):
        path.mkdir()
        replacements = {"frames = 60": "frames = 6", "[200, 1]": "[12, 1]"}
        (path / "problem.toml").write_text(edit_problem("absorber", replacements))
        run_campaign(path, runs=4, units="GPa")

    return create_shared_directory("campaign", write_campaign)


@pytest.fixture
def directory(finished, tmp_path, skip_campaign_page):
    """A copy of `finished`."""
    return shutil.copytree(finished, tmp_path / "copy")


@pytest.fixture
def simulated_designs(monkeypatch):
    """The cell count and the design of each whole simulation from now on."""
    calls = []
    run_simulation = Experiment.run_simulation

    def record_call(self, design, name=None, frames=None):
        if not frames:
            calls.append((self.recipe.cells, design))
        return run_simulation(self, design, name, frames)

    monkeypatch.setattr(Experiment, "run_simulation", record_call)
    return calls


def test_campaign_table_has_values_of_stored_fine_runs(finished):
    runs = read_runs(finished / "out/runs")
    expected = measure_quantities(runs)["impulse"].to_dict()
    actual = {
        r["name"]: float(r["impulse_solver"]) for r in read_rows(finished / "out/designs.csv")
    }
    assert actual == approx(expected)
    assert [run.description.recipe.cells for run in runs] == [24] * 4


def test_campaign_table_is_best_first(finished):
    rows = read_rows(finished / "out/designs.csv")
    keys = [(row["feasible"] == "True", float(row["impulse_solver"])) for row in rows]
    feasible_keys = [key for key in keys if key[0]]
    assert keys[: len(feasible_keys)] == sorted(feasible_keys, reverse=True) != []
    assert all((float(r["areal_mass_solver"]) <= 3.2) == (r["feasible"] == "True") for r in rows)


def test_campaign_report_has_costs_reasons_and_plots(finished):
    page = (finished / "out/report.html").read_text("utf-8")
    assert "and 48 coarse runs (" in page
    assert "from its corrected coarse run" in page
    assert page.count("<img") >= 4


def test_campaign_report_shows_selected_units(finished):
    impulse = float(read_rows(finished / "out/designs.csv")[0]["impulse_solver"])
    page = (finished / "out/report.html").read_text("utf-8")
    assert "<small>GPa·µs" in page
    assert f"<td>{100 * impulse:.4g}<" in page


def test_campaign_repeats_no_run_when_finished(directory, simulated_designs):
    assert len(run_campaign(directory, runs=4)) == 4
    assert simulated_designs == []


def test_campaign_continues_with_larger_budget(directory, simulated_designs):
    expected = {row["name"] for row in read_rows(directory / "out/designs.csv")}
    assert {row["name"] for row in run_campaign(directory, runs=5)} > expected
    assert [cells for cells, _ in simulated_designs] == [24]


def test_campaign_resumes_after_kill_between_run_and_record(directory, simulated_designs):
    journal = Journal.read_from(directory / "out")
    expected = journal.fine[-1].values
    journal.fine[-1].values = None
    journal.write_to(directory / "out")
    run_campaign(directory, runs=4)
    assert Journal.read_from(directory / "out").fine[-1].values == expected
    assert simulated_designs == []


def test_campaign_starts_from_runs_of_another_campaign(directory):
    rows = run_campaign(
        directory, runs=1, out=directory / "new", start=directory / "out/runs", coarse_runs=0
    )
    assert [row["reason"] for row in rows].count("starting run") == 4
    assert len(read_runs(directory / "new/runs")) == 5


def test_campaign_rejects_starting_runs_on_another_grid(directory):
    with pytest.raises(InputError, match="was made with another problem, grid"):
        run_campaign(
            directory, runs=1, out=directory / "new", start=directory / "out/runs", cells=30
        )
    assert not (directory / "new").exists()


def test_campaign_accepts_requested_runs_from_simulate(directory):
    out = directory / "out"
    run_campaign(directory, runs=5, ask=1)
    problem = str(directory / "problem.toml")
    simulate(problem, designs=out / "next.csv", cells=24, out=out / "hydrocode")
    assert len(run_campaign(directory, runs=5, ask=1)) == 5


def test_campaign_rejects_requested_run_on_another_grid(directory):
    out = directory / "out"
    run_campaign(directory, runs=5, ask=1)
    problem = str(directory / "problem.toml")
    simulate(problem, designs=out / "next.csv", cells=12, out=out / "hydrocode")
    with pytest.raises(InputError, match="was made with another problem, grid"):
        run_campaign(directory, runs=5, ask=1)


def test_campaign_trains_on_its_runs_and_keeps_earlier_model(directory, monkeypatch):
    def write_run_count(data, *, out, **options):
        out.mkdir()
        (out / "count").write_text(json.dumps(len(read_runs(data))))

    monkeypatch.setattr("mstm_tf.fit.fit", write_run_count)
    for run_count in (4, 5):
        run_campaign(directory, runs=run_count, train_minutes=1)
    actual = {path.parent.name: path.read_text() for path in directory.glob("out/*/count")}
    assert actual == {"model-4": "4", "model": "5"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"cells": 30}, "--cells"), ({"where": None}, "constraint"), ({"seed": 1}, "--seed")],
)
def test_campaign_rejects_directory_of_other_campaign(directory, options, cause):
    with pytest.raises(OutputConflictError, match=f"holds a campaign with another .*{cause}"):
        run_campaign(directory, runs=5, **options)


@pytest.mark.parametrize("name", ["designs.csv", "runs/mine.hdf5", "model/model.json"])
def test_campaign_does_not_overwrite_user_files(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(OutputConflictError):
        campaign("absorber", minimize="impulse", runs=1, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [Path(name).parts[0]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--maximize impulse", "both minimized and maximized"),
        ("--where unknown<=1", "has no quantity or parameter 'unknown'"),
        ("--where porosity_1>=0.9", "its range is 0.1 to 0.7"),
        ("--fix height=1", "no parameter 'height'"),
        ("--fix porosity_1=0.5 --where porosity_1<=0.4", "violates --where"),
        ("--batch 0", "--batch must be 1 to 1,000"),
        ("--ask 1 --command echo", "cannot be combined"),
        ("--timeout 5", "requires --command"),
        ("--sbatch time=5", "requires --slurm"),
        ("--cells 200 --coarse-runs 4", "--coarse-runs needs"),
        ("--start missing", "missing: no such file"),
    ],
)
def test_campaign_rejects_invalid_options_and_writes_nothing(
    tmp_path, run_failing_command, options, cause
):
    command = ("campaign", "absorber", "--minimize=impulse", "--runs=2", "--out", tmp_path / "out")
    (line,) = run_failing_command(*command, *options.split())
    assert cause in line
    assert not list(tmp_path.iterdir())
