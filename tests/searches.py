"""Searches with `optimize` whose outputs several test modules read, as pytest fixtures."""

import csv
import json

import pytest

from mstm_tf.cli import main
from mstm_tf.data.readers import read_file
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.optimize import optimize
from tests.synthetic import SHIPPED, create_pulse

LATTICE = SHIPPED / "lattice"
CANDIDATE_SPEEDS = {"slow": 0.7, "=1+1": 1.2, "<img src=x>": 0.9, "fast": 2.0}
CUSTOM_QUANTITY = "<b>load"


def read_design_rows(output_directory):
    with (output_directory / "designs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_returned_rows(output_directory):
    """Return the result of the `optimize` call that wrote `output_directory`."""
    return json.loads((output_directory / "returned.json").read_text())


def read_solver_run(output_directory, row):
    """Return the verification run of a `row` of designs.csv."""
    runs = (read_file(path)[0].load() for path in (output_directory / "solver").glob("*.hdf5"))
    return next(run for run in runs if all(float(row[k]) == v for k, v in run.design.items()))


def measure_final_pressure(run):
    return run["pressure"][-1].mean()


@pytest.fixture(scope="session")
def constrained_search(create_shared_directory):
    """The output directory of a search with one objective, a constraint and 1 verified design."""
    options = "--minimize transmitted_pressure --fix speed=0.3 --where areal_mass<=8.6 --budget 32"
    arguments = ["optimize", str(LATTICE), *options.split(), "--verify", "1", "--out"]
    return create_shared_directory("constrained", lambda path: main([*arguments, str(path)]))


@pytest.fixture(scope="session")
def pareto_search(create_shared_directory):
    """The output directory of an unverified search with two objectives, over `speed`."""

    def search_speeds(path):
        objectives = {"minimize": ["transmitted_pressure"], "maximize": ["speed"]}
        fixed = {"angle": 9, "porosity": 0.3}
        rows = optimize(LATTICE, out=path, fix=fixed, budget=8, verify=0, units="GPa", **objectives)
        (path / "returned.json").write_text(json.dumps(rows))

    return create_shared_directory("pareto", search_speeds)


@pytest.fixture(scope="session")
def contradicted_search(create_shared_directory, small_lattice_model):
    """The output directory of a search with an untrained model, and default verification."""
    return create_shared_directory(
        "contradicted",
        lambda path: optimize(small_lattice_model, out=path, maximize="impulse", budget=32),
    )


@pytest.fixture(scope="session")
def candidate_search(create_shared_directory, residual_run, calibration_runs):
    """The output directory of a ranking of `CANDIDATE_SPEEDS` by `CUSTOM_QUANTITY`."""

    def rank_candidates(path):
        for name, speed in CANDIDATE_SPEEDS.items():
            run = create_pulse(speed=speed, frames=1, design={})
            write_trajectory(run, path / f"candidates/{name}.hdf5")
        lines = ["run,speed", *(f"{name},{speed}" for name, speed in CANDIDATE_SPEEDS.items())]
        (path / "table.csv").write_text("\n".join(lines))
        rows = optimize(
            residual_run,
            out=path / "out",
            candidates=path / "candidates",
            designs=path / "table.csv",
            maximize=CUSTOM_QUANTITY,
            where="speed<1.5",
            extrapolate=True,
            quantities={CUSTOM_QUANTITY: measure_final_pressure},
            calibrate_on=calibration_runs,
        )
        (path / "out/returned.json").write_text(json.dumps(rows))

    return create_shared_directory("candidates", rank_candidates) / "out"
