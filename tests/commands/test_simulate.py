import re
from pathlib import Path

import joblib
import numpy as np
import pytest

from mstm_tf.cli import main
from mstm_tf.core.errors import OutputConflictError, SimulationError
from mstm_tf.data.readers import read_file
from mstm_tf.hydro import solver
from mstm_tf.simulate import simulate


@pytest.fixture(autouse=True)
def single_process(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)


@pytest.fixture
def run_paths(tmp_path):
    """The files of 3 lattice runs on 16 cells, in `tmp_path`."""
    return simulate("lattice", out=tmp_path, runs=3, cells=16)


def test_simulate_shards_partition_unsharded_runs(run_paths, tmp_path):
    out = tmp_path / "shards"
    shards = [simulate("lattice", out=out, runs=3, cells=16, shard=f"{i}/2") for i in (0, 1)]
    assert sorted(map(len, shards)) == [1, 2]
    for path in run_paths:
        expected = read_file(path)[0].load()
        actual = read_file(out / path.name)[0].load()
        assert actual.design == expected.design
        np.testing.assert_array_equal(actual.frames, expected.frames)


def test_simulate_skips_finished_runs(run_paths, tmp_path):
    expected = [path.stat().st_mtime_ns for path in run_paths]
    simulate("lattice", out=tmp_path, runs=4, cells=16)
    assert [path.stat().st_mtime_ns for path in run_paths] == expected


def test_simulate_rejects_directory_with_other_grid(run_paths, tmp_path):
    with pytest.raises(OutputConflictError, match="made with another"):
        simulate("lattice", out=tmp_path, runs=4, cells=20)


def test_simulate_reports_failed_run_and_does_not_write_it(tmp_path, monkeypatch):
    monkeypatch.setattr(solver, "CFL", 9.0)
    design = {"porosity": 0.5, "angle": 10.0, "speed": 0.2}
    with pytest.raises(SimulationError, match=r"not written.*porosity=0.5 angle=10 speed=0.2"):
        simulate("lattice", out=tmp_path, cells=120, design=design)
    assert not list(tmp_path.iterdir())


def test_simulate_runs_problem_file_of_manual(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/solver.md").read_text("utf-8")
    problem = tmp_path / "problem.toml"
    problem.write_text(re.findall("```toml\n(.*?)```", manual, re.S)[0], "utf-8")
    main(["simulate", str(problem), f"--out={tmp_path}", "--runs=1", "--cells=60"])
    run = read_file(next(tmp_path.glob("*.hdf5")))[0].load()
    mask = run.description.gauges["rear_wall"].compute_mask(run.cell_centers)
    assert run["pressure"][0, mask].max() == 0 < run["pressure"][:, mask].max()


def test_simulate_follows_working_directory_with_reused_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        simulate("lattice", out="runs", runs=2, cells=8)
        assert len(list((tmp_path / name / "runs").iterdir())) == 2
