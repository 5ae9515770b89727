"""Slurm's commands are stubs here. tools/check_slurm.sh uses the real ones."""

import os
from functools import partial
from pathlib import Path

import pytest

from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.workflows import scheduling


@pytest.fixture
def create_scheduler(tmp_path, monkeypatch):
    def install_commands(sbatch_script, options=("time=60", "--exclusive")):
        for name, script in {"sbatch": sbatch_script, "squeue": "", "srun": ""}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        return scheduling.create_scheduler("debug", options, tmp_path)

    return install_commands


def test_local_scheduler_reports_killed_worker():
    tasks = dict.fromkeys("ab", partial(os._exit, 1))
    with pytest.raises(SimulationError, match="a worker process was killed"):
        list(scheduling.LocalScheduler(2).run_tasks(tasks))


def test_slurm_scheduler_returns_result_of_job(create_scheduler):
    scheduler = create_scheduler('SLURM_JOB_ID=7 bash "$1" >/dev/null 2>&1 & echo job 7')
    assert list(scheduler.run_tasks({"power": partial(pow, 2, 5)})) == [("power", 32)]


def test_slurm_scheduler_reports_cancelled_job(create_scheduler, monkeypatch):
    monkeypatch.setattr(scheduling, "_FILE_LATENCY_SECONDS", 0)
    ((_, error),) = create_scheduler("echo job 7").run_tasks({"lost": int})
    assert "Slurm job 7 did not finish" in str(error)


def test_slurm_scheduler_reports_rejection_with_submitted_options(create_scheduler):
    scheduler = create_scheduler('grep -E "partition|time|exclusive" "$1" >&2; exit 1')
    with pytest.raises(InputError, match=r"--exclusive .*--partition=debug .*--time=60"):
        list(scheduler.run_tasks({"rejected": int}))


def test_slurm_scheduler_rejects_job_name(create_scheduler):
    with pytest.raises(InputError, match="cannot set job-name"):
        create_scheduler("", ["job-name=mine"])
