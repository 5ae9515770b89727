"""The emulator: Gaussian processes on the design that correct each source's quantities.

Better fields do not give better peaks, so quantities have their own model. It is small enough for
exact leave-one-out validation, so it uses every run.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from mstm_tf.analysis.design_points import DesignPoints
from mstm_tf.analysis.gaussian_process import GaussianProcess
from mstm_tf.analysis.quantities import Value
from mstm_tf.analysis.readings import Readings, Source
from mstm_tf.core.errors import StorageError
from mstm_tf.core.files import parse_stored_json
from mstm_tf.models.card import Interval
from mstm_tf.models.model_directory import EMULATOR_FILE
from mstm_tf.models.weights import open_arrays, write_arrays

FORMAT_VERSION = 1


class Regression(msgspec.Struct, frozen=True):
    """The correction of one quantity from one source.

    Attributes:
        is_logarithmic: Whether the process models the logarithm of the true value over the
            source's. Otherwise it models their difference. The design's own value is 1 or 0.
        rows: The indices of the runs that it was fitted to.
        hyperparameters: Those of `GaussianProcess`.
        fold_hyperparameters: Likewise; empty if there are many runs.
        interval: From its cross-validated errors, at the runs' typical spacing.
    """

    name: str
    source: Source
    is_logarithmic: bool
    rows: list[int]
    hyperparameters: list[float]
    fold_hyperparameters: list[list[float]] = []
    interval: Interval | None = None

    @property
    def key(self) -> str:
        """The name of its targets in the stored file."""
        return f"{self.name}/{self.source}"

    def apply_correction(self, readings: Readings, correction: Value) -> Value:
        """Return the quantity's reading from the source, corrected by a value of the process."""
        base = readings[self.source].get(self.name, float(self.is_logarithmic))
        return base * np.exp(correction) if self.is_logarithmic else base + correction


class EmulatorIndex(msgspec.Struct, frozen=True):
    """Everything about an emulator except its targets.

    Attributes:
        designs: Each run's value of each of `parameter_names`.
        fingerprints: Identifies each run.
        start_time: The time of the runs' first frame.
        frame_counts: The lengths of the shortest and the longest run.
        regressions: For each quantity and trace, from the lowest cross-validated error.
    """

    format_version: int
    parameter_names: list[str]
    designs: list[list[float]]
    fingerprints: list[str]
    start_time: float
    frame_counts: tuple[int, int]
    regressions: dict[str, list[Regression]]


@dataclass(frozen=True, eq=False)
class Emulator:
    """The regressions of a model's quantities.

    Attributes:
        targets: What each regression's process models, by its key; shape (row,) or (row, time).
    """

    index: EmulatorIndex
    targets: Mapping[str, np.ndarray]

    @classmethod
    def read(cls, directory: Path) -> Emulator:
        """Read the emulator of a run directory, or of one version of an export.

        Raises:
            StorageError: Its file is missing or corrupt.
        """
        path = directory / EMULATOR_FILE
        if not path.is_file():
            raise StorageError(f"{path}: is missing; copy the whole model directory")
        with open_arrays(path) as arrays:
            content = arrays["index"].tobytes()
            index = parse_stored_json(content, EmulatorIndex, FORMAT_VERSION, path)
            keys = [regression.key for group in index.regressions.values() for regression in group]
            return cls(index, {key: arrays[key] for key in keys})

    def write_file(self, directory: Path) -> None:
        """Write the emulator into a run directory or a version of an export, atomically."""
        content = np.frombuffer(msgspec.json.encode(self.index), np.uint8)
        write_arrays(directory / EMULATOR_FILE, [("index", content), *self.targets.items()])

    @cached_property
    def designs(self) -> DesignPoints:
        """The designs of its runs."""
        return DesignPoints(self.index.parameter_names, np.array(self.index.designs, float))

    def supports_times(self, times: np.ndarray) -> bool:
        """Return whether a run with frames at `times` starts and lasts as its own runs do."""
        shortest, longest = self.index.frame_counts
        return (
            shortest <= len(times) <= longest
            and abs(times[0] - self.index.start_time) < times[1] - times[0]
        )

    def select_regression(self, name: str, sources: Collection[Source]) -> Regression | None:
        """Return the most accurate regression of `name` that starts from one of `sources`."""
        return next((r for r in self.index.regressions.get(name, ()) if r.source in sources), None)

    def get_process(self, regression: Regression) -> GaussianProcess:
        """Return the Gaussian process of `regression`, over the points of `designs`."""
        if regression.key not in self._processes:
            self._processes[regression.key] = GaussianProcess(
                self.designs.points[regression.rows],
                self.targets[regression.key],
                np.array(regression.hyperparameters),
                regression.fold_hyperparameters,
            )
        return self._processes[regression.key]

    def predict_value(
        self,
        regression: Regression,
        design: Mapping[str, float],
        readings: Readings,
        fingerprint: str | None = None,
    ) -> Value:
        """Return the quantity of `regression` at `design`.

        Args:
            readings: Includes the regression's source.
            fingerprint: Identifies a finished run, which is left out if the emulator has it.
        """
        process = self.get_process(regression)
        row = self._find_row(fingerprint)
        if row in regression.rows:
            correction = process.predict_leave_one_out()[regression.rows.index(row)]
        else:
            (correction,) = process.predict_values(self.designs.encode_designs([design]))
        return regression.apply_correction(readings, correction)

    def predict_from_designs(
        self, regression: Regression, designs: Sequence[Mapping[str, float]]
    ) -> np.ndarray:
        """Return the quantity of a `Source.DESIGN` regression at each of `designs`."""
        corrections = self.get_process(regression).predict_values(
            self.designs.encode_designs(designs)
        )
        return np.asarray(regression.apply_correction({Source.DESIGN: {}}, corrections))

    def compute_interval_scale(
        self, design: Mapping[str, float], fingerprint: str | None = None
    ) -> float:
        """Return the factor of the intervals' widths: ½ at a run's design, and 1 between runs.

        It grows with the distance from the runs. A process's own variance would not, for a
        quantity that it fits as noise. `fingerprint` is as for `predict_value`.
        """
        return (1 + self.designs.compute_novelty(design, self._find_row(fingerprint))) / 2

    @cached_property
    def _processes(self) -> dict[str, GaussianProcess]:
        return {}

    def _find_row(self, fingerprint: str | None) -> int | None:
        fingerprints = self.index.fingerprints
        return fingerprints.index(fingerprint) if fingerprint in fingerprints else None
