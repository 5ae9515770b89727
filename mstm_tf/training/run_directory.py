"""A run directory: its lock, its card, its checkpoint and its best weights."""

import itertools
import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.core.files import CARD_FILE, PARTIAL_PREFIX, write_json
from mstm_tf.core.locking import lock_directory
from mstm_tf.models.card import Card
from mstm_tf.models.model_directory import (
    EMULATOR_FILE,
    FOLD_DIRECTORY,
    RUN_EXPORT,
    get_fold_directory,
)
from mstm_tf.models.weights import (
    SAVED_MODEL_FILE,
    WEIGHTS_FILE,
    enumerate_arrays,
    open_arrays,
    write_arrays,
)

FORMAT_VERSION = 1
CHECKPOINT_FILE = "checkpoint.npz"
DISTILLATION_DIRECTORY = "distillation"
_OUTPUT_NAMES = (
    WEIGHTS_FILE,
    CHECKPOINT_FILE,
    EMULATOR_FILE,
    FOLD_DIRECTORY,
    DISTILLATION_DIRECTORY,
    "export",
    "report.html",
    "metrics.json",
)
_MIN_STALLED_VALIDATIONS = 5
_MIN_STALLED_STEPS = 300
"""Over fewer steps, the noise of the validations hides the network's progress."""


@dataclass
class TrainingHistory:
    """The progress of one network's training.

    Attributes:
        seconds: The cumulative training time.
        validations: The step and the rollout MSE of each validation.
        budget: The latest budget, as text.
        budget_start: The number of validations that preceded that budget.
    """

    seconds: float = 0.0
    validations: list[tuple[float, float]] = field(default_factory=list)
    budget: str = ""
    budget_start: int = 0

    def set_budget(self, budget: str) -> None:
        """Record `budget`. A new one resumes a run that has stopped early."""
        if budget != self.budget:
            self.budget = budget
            self.budget_start = len(self.validations)

    @property
    def has_converged(self) -> bool:
        """Whether the last third of the validations, and enough of them, have gained nothing."""
        scores = [score for _, score in self.validations]
        late_count = max(len(scores) // 3, _MIN_STALLED_VALIDATIONS)
        if len(scores) - self.budget_start <= late_count:
            return False
        best_index = scores.index(min(scores))
        stalled_steps = self.validations[-1][0] - self.validations[best_index][0]
        return (
            best_index < len(scores) - late_count
            and stalled_steps >= _MIN_STALLED_STEPS
            and scores[best_index] != math.inf
        )

    @property
    def is_improving(self) -> bool:
        """Whether the last third of the validations beat the earlier ones by at least 2%."""
        scores = [score for _, score in self.validations]
        late_count = -(-len(scores) // 3)
        return min(scores[-late_count:]) < 0.98 * min(scores[:-late_count], default=math.inf)


class RunDirectory:
    """The files of one training run. Every worker reads them; only the chief writes."""

    def __init__(self, path: Path, is_chief: bool) -> None:
        self.path = path
        self._is_chief = is_chief

    def get_fold(self, index: int) -> RunDirectory:
        """Return the directory of one fold's checkpoint, weights and logs."""
        return RunDirectory(get_fold_directory(self.path, index), self._is_chief)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other processes, and remove the temporary files of a killed one.

        Raises:
            OutputConflictError: The path is a file, or another process holds the lock.
        """
        if not self._is_chief:
            yield
            return
        with lock_directory(self.path, "fit"):
            fold_directories = self.path.glob(f"{FOLD_DIRECTORY}/*")
            others = (self.path / name for name in (RUN_EXPORT.parent, DISTILLATION_DIRECTORY))
            for directory in (self.path, *others, *fold_directories):
                for temp_directory in directory.glob(f"{PARTIAL_PREFIX}*"):
                    shutil.rmtree(temp_directory, ignore_errors=True)
            yield

    def read_card(self) -> Card | None:
        """Return the card of the run in the directory, or None if it holds no run.

        Raises:
            OutputConflictError: It holds files that a new or resumed run would overwrite.
        """
        if not (self.path / CARD_FILE).exists():
            for name in _OUTPUT_NAMES:
                if (self.path / name).exists():
                    raise OutputConflictError(
                        f"{self.path / name}: was not written by fit; use another --out"
                    )
            return None
        card = Card.read(self.path)
        is_trained = card.provenance.steps or (self.path / SAVED_MODEL_FILE).exists()
        if is_trained and not (self.path / CHECKPOINT_FILE).exists():
            raise OutputConflictError(
                f"{self.path}: holds a model without a checkpoint to resume; use another --out"
            )
        return card

    def write_card(self, card: Card) -> None:
        """Write `model.json`."""
        if self._is_chief:
            write_json(self.path / CARD_FILE, card)

    def write_checkpoint(
        self, state: Iterable[tuple[str, object]], history: TrainingHistory
    ) -> None:
        """Write the named arrays of `Trainer.get_state`, with `history`."""
        if self._is_chief:
            header = {
                "format_version": FORMAT_VERSION,
                "seconds": history.seconds,
                "validations": history.validations,
                "budget": history.budget,
                "budget_start": history.budget_start,
            }
            write_arrays(self.path / CHECKPOINT_FILE, [*header.items(), *state])

    def read_checkpoint(
        self, restore_state: Callable[[Mapping[str, np.ndarray]], None]
    ) -> TrainingHistory:
        """Pass the checkpoint's arrays to `restore_state`, if there is one, and return its history.

        Raises:
            InputError: The checkpoint needs a newer release.
            StorageError: It is corrupt.
        """
        path = self.path / CHECKPOINT_FILE
        if not path.exists():
            return TrainingHistory()
        with open_arrays(path) as arrays:
            if arrays["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: its format version needs a newer mstm-tf")
            restore_state(arrays)
            validations = [(step, score) for step, score in arrays["validations"].tolist()]
            budget = str(arrays.get("budget", ""))
            budget_start = int(arrays.get("budget_start", 0))
            return TrainingHistory(float(arrays["seconds"]), validations, budget, budget_start)

    def write_weights_if_best(self, weights: Iterable[np.ndarray], step: int, score: float) -> None:
        """Store `weights` if `score` is the lowest validation MSE so far.

        The score is in the same file as the weights, so a crash cannot separate them.
        """
        if self._is_chief and score < self.read_best_score():
            header = {"format_version": FORMAT_VERSION, "score": score, "steps": step}
            arrays = itertools.chain(header.items(), enumerate_arrays("weights", weights))
            write_arrays(self.path / WEIGHTS_FILE, arrays)

    def read_best_score(self) -> float:
        """Return the validation MSE of the stored weights; infinity if there are none."""
        if not (self.path / WEIGHTS_FILE).exists():
            return math.inf
        with open_arrays(self.path / WEIGHTS_FILE) as arrays:
            return float(arrays["score"])
