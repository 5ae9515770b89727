"""Solver runs that the page requests. They run one at a time, in a background thread."""

import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor

from mstm_tf.core.errors import InputError
from mstm_tf.core.formatting import format_design
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.hydro.experiment import Experiment

_MAX_CHECK_COUNT = 16
"""Starting another check discards the oldest one."""


class _Check:
    """One queued, running or finished simulation."""

    def __init__(
        self, executor: ThreadPoolExecutor, experiment: Experiment, design: Mapping[str, float]
    ) -> None:
        self.progress = 0.0
        self._is_cancelled = False
        self.future: Future[Trajectory] = executor.submit(
            experiment.run_simulation, design, report_progress=self._record_progress
        )

    def cancel_simulation(self) -> None:
        """Remove the simulation from the queue, or stop it at its next frame."""
        self._is_cancelled = True
        self.future.cancel()

    def _record_progress(self, fraction: float) -> None:
        if self._is_cancelled:
            raise CancelledError
        self.progress = fraction


class SolverChecks:
    """The simulations of the latest checked designs. Its methods are thread-safe."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._checks: dict[tuple[float, ...], _Check] = {}
        self._lock = threading.Lock()

    def poll_check(self, experiment: Experiment, design: Mapping[str, float]) -> float | None:
        """Start the simulation of `design`, unless it has been started.

        Returns:
            The fraction of its frames that are computed; None once its run is available.

        Raises:
            MstmError: The simulation failed.
        """
        key = tuple(design.values())
        with self._lock:
            if key not in self._checks:
                self._checks[key] = _Check(self._executor, experiment, design)
            check = self._checks[key]
            if len(self._checks) > _MAX_CHECK_COUNT:
                self._checks.pop(next(iter(self._checks))).cancel_simulation()
        if not check.future.done():
            return check.progress
        check.future.result()
        return None

    def get_run(self, design: Mapping[str, float]) -> Trajectory:
        """Return the finished run of `design`, or raise `InputError` if there is none."""
        check = self._checks.get(tuple(design.values()))
        if not check or not check.future.done():
            raise InputError(f"{format_design(design)}: has no finished solver run")
        return check.future.result()

    def cancel_check(self, design: Mapping[str, float]) -> None:
        """Stop the simulation of `design`, if it is unfinished."""
        key = tuple(design.values())
        with self._lock:
            if key in self._checks and not self._checks[key].future.done():
                self._checks.pop(key).cancel_simulation()

    def close(self) -> None:
        """Stop every simulation, and wait for the thread to exit."""
        with self._lock:
            for check in self._checks.values():
                check.cancel_simulation()
        self._executor.shutdown()
