"""Running one command of the user's exactly once, in its own directory and with a timeout.

The supervisor is a separate process. If the campaign is killed, it still records how the command
ended, and the resumed campaign waits for that record instead of repeating the run.
"""

import ctypes
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from mstm_tf.core.errors import OutputConflictError, SimulationError
from mstm_tf.core.files import write_json
from mstm_tf.core.locking import lock_directory

_STATUS_FILE = "status.json"
_POLL_SECONDS = 0.5
_GRACE_SECONDS = 5
"""The time between SIGTERM and SIGKILL, in which `mpirun` or `srun` stops its remote processes."""
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PR_SET_CHILD_SUBREAPER = 36


class CommandStatus(msgspec.Struct):
    """How a command ended. `failure` is empty if its exit status was 0."""

    seconds: float
    failure: str


class CommandJob(msgspec.Struct, frozen=True):
    """A command, the absolute path of its working directory, and its timeout in seconds.

    Attributes:
        input_files: The absolute path of each file to copy first, by its path in `directory`.
    """

    arguments: list[str]
    directory: str
    timeout: float | None = None
    input_files: dict[str, str] = {}

    @property
    def log_path(self) -> Path:
        """The file that receives the command's stdout and stderr."""
        return Path(f"{self.directory}.log")

    @property
    def state_directory(self) -> Path:
        """The hidden directory with the lock, the status and any interrupted attempts."""
        return Path(self.directory).parent / ".state" / Path(self.directory).name

    def run_once(self) -> CommandStatus:
        """Run the command under a supervisor, unless it has already run, and return its status.

        Raises:
            SimulationError: The supervisor itself failed.
        """
        arguments = [sys.executable, "-m", __spec__.name, msgspec.json.encode(self).decode()]
        # This working directory makes the package importable, even if it is not installed.
        with subprocess.Popen(arguments, cwd=Path(__file__).parents[3]) as supervisor:
            try:
                supervisor.wait()
            finally:
                supervisor.terminate()
        if not (status := self.read_status()):
            raise SimulationError(f"the run was stopped; see {self.log_path}")
        return status

    def read_status(self) -> CommandStatus | None:
        """Return how the command ended; None if it has not."""
        path = self.state_directory / _STATUS_FILE
        return msgspec.json.decode(path.read_bytes(), type=CommandStatus) if path.exists() else None

    def forget_status(self) -> None:
        """Make the next `run_once` run the command again."""
        (self.state_directory / _STATUS_FILE).unlink(missing_ok=True)


def _supervise_job(job: CommandJob) -> None:
    """Wait for any earlier supervisor of `job`, and run the command if that one did not finish."""
    status_path = job.state_directory / _STATUS_FILE
    while not status_path.exists():
        with suppress(OutputConflictError), lock_directory(job.state_directory, "run"):
            if not status_path.exists():
                write_json(status_path, _run_command(job))
            return
        time.sleep(_POLL_SECONDS)


def _run_command(job: CommandJob) -> CommandStatus:
    directory = Path(job.directory)
    if directory.exists():
        # The frames of an interrupted attempt would otherwise mix with the new ones.
        shutil.move(directory, job.state_directory / f"attempt-{time.time_ns()}")
    directory.mkdir()
    start_time = time.monotonic()
    with job.log_path.open("ab") as log:
        try:
            for name, source in job.input_files.items():
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, directory / name)
            process = subprocess.Popen(
                job.arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=directory
            )
        except OSError as error:
            log.write(f"{error}\n".encode())
            return CommandStatus(0, f"could not start ({error.strerror})")
    try:
        status = process.wait(job.timeout)
        failure = f"exit status {status}" if status else ""
    except subprocess.TimeoutExpired:
        failure = f"timed out after {job.timeout:g} s"
    finally:
        seconds = time.monotonic() - start_time
        _stop_descendants()
    return CommandStatus(seconds, failure)


def _stop_descendants() -> None:
    # A further signal would leave processes running, or lose the status of a finished run.
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    stop_signal = signal.SIGTERM
    while descendants := psutil.Process().children(recursive=True):
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.send_signal(stop_signal)
        gone, _ = psutil.wait_procs(descendants, _GRACE_SECONDS)
        if stop_signal == signal.SIGKILL and not gone:
            return
        stop_signal = signal.SIGKILL


if __name__ == "__main__":
    if sys.platform == "linux":
        # A process whose parent exits then remains a descendant, instead of passing to init.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    # As an exception, a signal kills the command and leaves no status, so the run is repeated.
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
    _supervise_job(msgspec.json.decode(sys.argv[1], type=CommandJob))
