"""Running independent tasks in parallel, in local processes or as Slurm jobs."""

import io
import itertools
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import which
from typing import Any, Protocol

import joblib

from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.core.files import compute_digest
from mstm_tf.core.formatting import format_cause

type Tasks[T] = Mapping[str, Callable[[], T]]
"""Functions without arguments, by name."""

_MAX_ARRAY_SIZE = 1000
"""Slurm's default `MaxArraySize` allows this many jobs in an array."""
_POLL_SECONDS_BOUNDS = (1.0, 30.0)
_RESERVED_OPTIONS = {"job-name", "array"}
_MAX_QUERY_FAILURES = 10
_FILE_LATENCY_SECONDS = 5


class Scheduler(Protocol):
    """Runs tasks in parallel."""

    def wait_for_earlier_jobs(self) -> None:
        """Block until the tasks that an interrupted command left running have ended."""

    def run_tasks[T](self, tasks: Tasks[T]) -> Iterator[tuple[str, T | SimulationError]]:
        """Yield each task's name as it ends, with its result or its `SimulationError`."""


@dataclass(frozen=True)
class LocalScheduler:
    """A `Scheduler` with `worker_count` processes; by default, one for each core."""

    worker_count: int | None = None

    def wait_for_earlier_jobs(self) -> None:
        """Return at once."""

    def count_workers(self, task_count: int) -> int:
        """Return how many processes run `task_count` tasks. One means this process."""
        return min(self.worker_count or joblib.cpu_count(), max(task_count, 1))

    def run_tasks[T](self, tasks: Tasks[T]) -> Iterator[tuple[str, T | SimulationError]]:
        """See `Scheduler`.

        Raises:
            SimulationError: A worker process was killed.
        """
        worker_count = self.count_workers(len(tasks))
        parallel = joblib.Parallel(worker_count, return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(itertools.starmap(joblib.delayed(_run_task), tasks.items()))
        except BrokenExecutor as error:
            raise SimulationError(
                "a worker process was killed, possibly for lack of memory; "
                "repeat the command with fewer --workers"
            ) from error


class SlurmScheduler:
    """A `Scheduler` that submits a job for each task. The jobs outlive this process.

    Args:
        sbatch_options: Long options of `sbatch`, such as `time=60`.
        output_directory: Gets the jobs' logs, in `.slurm`, and determines the jobs' name.

    Raises:
        InputError: Slurm is not installed, or an option would hide the jobs from `squeue`.
    """

    def __init__(
        self, partition: str, sbatch_options: Sequence[str], output_directory: Path
    ) -> None:
        if not all(map(which, ("sbatch", "squeue", "srun"))):
            raise InputError("--slurm needs sbatch, squeue and srun on the PATH")
        options = (option.removeprefix("--").partition("=") for option in sbatch_options)
        self._options = {name: value or True for name, _, value in options}
        if conflicts := self._options.keys() & _RESERVED_OPTIONS:
            raise InputError(f"--sbatch: cannot set {min(conflicts)}, which identifies the jobs")
        self._partition = partition
        self._directory = output_directory.resolve() / ".slurm"
        self._job_name = f"mstm-{compute_digest(str(self._directory))[:8]}"

    def wait_for_earlier_jobs(self) -> None:
        """See `Scheduler`."""
        for job_ids in self._poll_queue():
            if not job_ids:
                return

    def run_tasks[T](self, tasks: Tasks[T]) -> Iterator[tuple[str, T | SimulationError]]:
        """See `Scheduler`. A job that Slurm cancels has a `SimulationError`.

        Raises:
            InputError: Slurm rejects the submission, or is unreachable.
        """
        for names in itertools.batched(tasks, _MAX_ARRAY_SIZE, strict=False):
            jobs = dict(zip(names, self._submit_array({name: tasks[name] for name in names})))
            for job_ids in self._poll_queue():
                for name in [name for name, job in jobs.items() if job.job_id not in job_ids]:
                    yield name, _collect_result(jobs.pop(name))
                if not jobs:
                    break

    def _submit_array(self, tasks: Tasks[Any]) -> list[Any]:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError

        executor = SlurmExecutor(self._directory)
        executor.update_parameters(
            job_name=self._job_name,
            partition=self._partition,
            # The partition's own limit applies, instead of submitit's 5 minutes.
            time=None,
            wckey=None,
            stderr_to_stdout=True,
            # The task then runs once for the whole allocation, and may call srun itself.
            use_srun=False,
            additional_parameters=self._options,
        )
        try:
            # submitit prints sbatch's errors, and also puts them in the exception.
            with redirect_stderr(io.StringIO()):
                return executor.map_array(_run_task, tasks.keys(), tasks.values())
        except FailedJobError as error:
            raise InputError(f"--slurm {self._partition}: {format_cause(error)}") from None

    def _poll_queue(self) -> Iterator[set[str]]:
        """Yield the IDs of this directory's unfinished jobs, at increasing intervals."""
        # submitit's own polling needs Slurm's optional accounting to notice a cancelled job.
        query = ["squeue", "--me", "--array", "--noheader", "--format=%i", "--name", self._job_name]
        delay, max_delay = _POLL_SECONDS_BOUNDS
        failure_count = 0
        while True:
            result = subprocess.run(query, capture_output=True, text=True)
            failure_count = failure_count + 1 if result.returncode else 0
            if failure_count == _MAX_QUERY_FAILURES:
                raise InputError(f"--slurm: squeue failed ({' '.join(result.stderr.split())})")
            if not failure_count:
                yield set(result.stdout.split())
            time.sleep(delay)
            delay = min(1.1 * delay, max_delay)


def create_scheduler(
    partition: str | None,
    sbatch_options: Sequence[str] | None,
    output_directory: Path,
    worker_count: int | None = None,
) -> Scheduler:
    """Return the scheduler that `--slurm`, `--sbatch` and `--workers` select.

    Raises:
        InputError: The options conflict, or Slurm is not installed.
    """
    if partition:
        return SlurmScheduler(partition, sbatch_options or (), output_directory)
    if sbatch_options:
        raise InputError("--sbatch requires --slurm")
    return LocalScheduler(worker_count)


def _run_task[T](name: str, task: Callable[[], T]) -> tuple[str, T | SimulationError]:
    try:
        return name, task()
    except SimulationError as error:
        return name, error


def _collect_result(job: Any) -> Any:
    """Return the result of a job that has left the queue, and delete its temporary files."""
    paths = job.paths
    # A network file system may show a new file late.
    deadline = time.monotonic() + _FILE_LATENCY_SECONDS
    while paths.result_pickle not in paths.folder.iterdir() and time.monotonic() < deadline:
        time.sleep(1)
    result = SimulationError(f"Slurm job {job.job_id} did not finish; see {paths.stdout}")
    if paths.result_pickle.exists():
        with suppress(RuntimeError):
            _, result = job.result()
    paths.submitted_pickle.unlink(missing_ok=True)
    paths.result_pickle.unlink(missing_ok=True)
    return result
