"""Finding and waiting for workers. A process that may listen runs in a network namespace."""

import json
import signal
import time
from pathlib import Path

import pytest

from mstm_tf.core.errors import InputError
from mstm_tf.training import cluster
from mstm_tf.training.workers import find_workers
from tests.training.worker import create_environment

SLURM_PORT_BASE = 20_016
"""The port of task 0 of the job in `create_environment`."""


@pytest.fixture
def slurm_step(monkeypatch):
    """The environment of the second of two tasks, which run on nodes n9 and n10."""
    step = {"STEP_NUM_TASKS": "2", "STEP_NODELIST": "n[9-10]", "STEP_TASKS_PER_NODE": "1(x2)"}
    for name, value in (step | {"PROCID": "1", "LOCALID": "0", "JOB_ID": "3"}).items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("SLURMD_NODENAME", "n10")


@pytest.fixture
def start_first_task(python, isolated, data, tmp_path):
    """`start_first_task(*options)` runs `fit` as task 0 of a Slurm step of 2, without task 1."""

    def start_process(*options):
        command = ("-m", "mstm_tf.fit", data, "--out", tmp_path / "run", *options)
        return python(*command, prefix=isolated, **create_environment("slurm", 0))

    return start_process


def test_find_workers_gives_slurm_task_its_node_address(slurm_step):
    workers = find_workers(use_slurm=True)
    assert workers.address == "n10:20048"
    assert workers.local_addresses == ["n10:20048"]


def test_find_workers_ignores_slurm_by_default(slurm_step):
    assert find_workers(use_slurm=False) is None


@pytest.mark.parametrize(
    "config",
    [
        "{",
        json.dumps({"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 2}}),
    ],
)
def test_find_workers_rejects_invalid_tf_config(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(InputError, match="describes no valid cluster"):
        find_workers(use_slurm=False)


def test_fit_in_slurm_step_waits_for_no_worker_by_default(
    slurm_step, data, tmp_path, run_failing_command, monkeypatch
):
    monkeypatch.setattr(cluster, "wait_until_started", lambda *_: pytest.fail("waited"))
    cluster.find_cluster.cache_clear()
    # Fields are validated after the workers have connected.
    (line,) = run_failing_command("fit", data, "--out", tmp_path, "--fields", "missing")
    assert "the data have no missing" in line


def test_distributed_fit_names_missing_worker_after_timeout(start_first_task, tmp_path):
    process = start_first_task("--distributed", "--connect-timeout", 0.5)
    (line,) = process.communicate(timeout=300)[0].splitlines()
    assert process.returncode == 2
    assert f"workers 127.0.0.1:{SLURM_PORT_BASE + 1} did not start within 0.5 s" in line
    assert not list(tmp_path.iterdir())


def test_distributed_fit_exits_on_sigterm_while_waiting(start_first_task):
    process = start_first_task("--distributed")
    sockets = Path(f"/proc/{process.pid}/net/tcp")
    while f":{SLURM_PORT_BASE:04X} " not in sockets.read_text():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.05)
    process.terminate()
    assert process.wait(timeout=120) == 128 + signal.SIGTERM
