"""The layout of a stored model: a run directory, an export, or one version of an export.

RUN/model.json  RUN/weights.npz  RUN/emulator.npz  RUN/folds/1/…  RUN/export/
EXPORT/model.json  EXPORT/1/model.json  EXPORT/1/saved_model.pb  EXPORT/2/…
"""

from collections.abc import Callable
from pathlib import Path

import msgspec

from mstm_tf.core.errors import InputError
from mstm_tf.core.files import CARD_FILE, write_json
from mstm_tf.models.card import Calibration, Card
from mstm_tf.models.weights import SAVED_MODEL_FILE, WEIGHTS_FILE

EMULATOR_FILE = "emulator.npz"
"""Beside `model.json` in a run directory and in each version, if the model has an emulator."""
FOLD_DIRECTORY = "folds"
RUN_EXPORT = Path("export", "1")
"""The export that `fit` writes inside a run directory."""


def get_fold_directory(run_directory: Path, index: int) -> Path:
    """Return the directory of the network that leaves out fold `index` (from 0)."""
    return run_directory / FOLD_DIRECTORY / str(index + 1)


def list_versions(export_directory: Path) -> list[int]:
    """Return the version numbers in `export_directory`, in ascending order."""
    names = (path.name for path in export_directory.glob("[0-9]*"))
    return sorted(int(name) for name in names if name.isdecimal())


def resolve_model_directory(model: str | Path) -> Path:
    """Return the directory that holds the weights: `model`, or its latest exported version.

    Raises:
        InputError: `model` is not a directory.
    """
    model = Path(model)
    if not model.is_dir():
        raise InputError(f"{model}: no such directory")
    versions = [model / str(version) for version in list_versions(model)]
    exported = [version for version in versions if (version / SAVED_MODEL_FILE).exists()]
    return exported[-1] if exported and not (model / WEIGHTS_FILE).exists() else model


def store_calibration(
    model: Path, calibration: Calibration, write_emulator: Callable[[Path], None] | None = None
) -> None:
    """Store `calibration` in the card of `model`, and in the copies in its run and its export.

    Args:
        write_emulator: Writes a new emulator into a directory that holds weights.
    """
    directory = resolve_model_directory(model).resolve()
    card = Card.read(directory)
    is_version = (directory / SAVED_MODEL_FILE).exists()
    run_export = directory / RUN_EXPORT
    copies = directory.parents[:2] if is_version else [run_export, run_export.parent]
    calibrated = msgspec.structs.replace(card, calibration=calibration)
    for path in [directory, *copies]:
        # A copy may describe other weights: a later version, or those before an extension.
        if (path / CARD_FILE).is_file() and Card.read(path).provenance == card.provenance:
            if write_emulator and resolve_model_directory(path) == path:
                write_emulator(path)
            write_json(path / CARD_FILE, calibrated)
