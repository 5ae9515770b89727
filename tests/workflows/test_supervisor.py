import time

import psutil
import pytest

from mstm_tf.workflows.campaign.supervisor import CommandJob


def create_job(directory, script, timeout=None):
    return CommandJob(["sh", "-c", script], str(directory / "run"), timeout)


def test_command_job_records_exit_status_and_log(tmp_path):
    job = create_job(tmp_path, "echo out; echo err >&2; exit 3")
    assert job.run_once().failure == "exit status 3"
    assert job.log_path.read_text() == "out\nerr\n"


def test_command_job_stops_descendants_at_timeout(tmp_path):
    job = create_job(tmp_path, "sleep 60 & echo $!; wait", timeout=0.5)
    assert job.run_once().failure == "timed out after 0.5 s"
    process_id = int(job.log_path.read_text())
    running = psutil.process_iter(["pid", "status"])
    assert all(p.info["status"] == psutil.STATUS_ZOMBIE for p in running if p.pid == process_id)


@pytest.mark.parametrize("ending", ["sleep 60", "exit 0"])
def test_command_job_stops_orphaned_processes(tmp_path, ending):
    job = create_job(tmp_path, f"(sleep 60 & echo $!); {ending}", timeout=0.5)
    job.run_once()
    assert not psutil.pid_exists(int(job.log_path.read_text()))


def test_command_job_lets_command_clean_up_at_timeout(tmp_path):
    job = create_job(tmp_path, "trap 'echo stopped; exit' TERM; sleep 60 & wait", timeout=0.5)
    job.run_once()
    assert job.log_path.read_text() == "stopped\n"


def test_command_job_starts_without_output_of_interrupted_attempt(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/frame.h5").touch()
    job = create_job(tmp_path, "ls")
    job.run_once()
    assert job.log_path.read_text() == ""
    assert len(list(job.state_directory.rglob("frame.h5"))) == 1


def test_command_job_is_not_repeated_after_caller_is_killed(tmp_path, python):
    job = create_job(tmp_path, "echo started; until test -e ../release; do sleep 0.05; done")
    caller = python("-c", f"from {CommandJob.__module__} import CommandJob; {job!r}.run_once()")
    while not (job.log_path.exists() and job.log_path.read_text()):
        assert caller.poll() is None
        time.sleep(0.05)
    caller.kill()
    (tmp_path / "release").touch()
    assert job.run_once().failure == ""
    assert job.log_path.read_text() == "started\n"
