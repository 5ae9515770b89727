"""Writing a SavedModel for TF Serving, with its warm-up requests and its `model.json`."""

import shutil
from pathlib import Path

import numpy as np
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from mstm_tf.core.errors import MstmError, OutputConflictError, StorageError
from mstm_tf.core.files import CARD_FILE, PARTIAL_PREFIX, write_atomically, write_json
from mstm_tf.framework import tf
from mstm_tf.models.card import Card
from mstm_tf.models.model_directory import EMULATOR_FILE, list_versions, resolve_model_directory
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.models.weights import SAVED_MODEL_FILE
from mstm_tf.serving.signatures import InputSpecs, get_input_specs, trace_signature

_WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")


def export_next_version(surrogate: Surrogate, source: Path, export_directory: Path) -> Path:
    """Write the next numbered version in `export_directory`, and return its path.

    Args:
        source: The directory that `surrogate` was loaded from.

    Raises:
        OutputConflictError: The directory holds a `model.json` that is not an export's.
        StorageError: Writing failed.
    """
    versions = list_versions(export_directory)
    if (export_directory / SAVED_MODEL_FILE).exists():
        raise OutputConflictError(
            f"{export_directory}: is one version of a model; export to its parent directory"
        )
    if (export_directory / CARD_FILE).exists() and not _is_export(export_directory):
        raise OutputConflictError(
            f"{export_directory / CARD_FILE}: was not written by export; use another --out"
        )
    target = export_directory / str(max(versions, default=0) + 1)
    return export_version(surrogate, surrogate.card, source, target)


def export_version(
    surrogate: Surrogate, card: Card, source: Path, target: Path, replace: bool = False
) -> Path:
    """Write a SavedModel atomically, and a copy of its card in the parent directory.

    Args:
        surrogate: Must have been built outside any distribution strategy.
        card: The card to store: the surrogate's, with any later results.
        source: The directory that holds its emulator, if it has one.
        target: The version's directory.
        replace: Whether an existing `target` is replaced.

    Returns:
        `target`.

    Raises:
        StorageError: Writing failed.
    """
    # TF Serving's loader does not find variables that are tracked through a Keras model.
    module = tf.Module()
    module.weights = [variable.value for variable in surrogate.network.weights]
    input_specs = get_input_specs(card)
    # Signatures with the same inputs share one graph.
    specs_by_inputs = {tuple(specs): specs for specs in input_specs.values()}
    graphs = {key: trace_signature(surrogate, specs) for key, specs in specs_by_inputs.items()}
    signatures = {name: graphs[tuple(specs)] for name, specs in input_specs.items()}
    backup = target.with_name(f"{PARTIAL_PREFIX}backup")
    with write_atomically(target) as directory:
        try:
            tf.saved_model.save(module, str(directory), signatures)
            (directory / _WARMUP_FILE).parent.mkdir()
            with tf.io.TFRecordWriter(str(directory / _WARMUP_FILE)) as writer:
                for name, specs in input_specs.items():
                    writer.write(_encode_warmup_request(card, target.parent.name, name, specs))
        except tf.errors.OpError as error:
            cause = error.message.splitlines()[0]
            raise StorageError(f"{target}: cannot be written ({cause})") from error
        if card.calibration and card.calibration.has_emulator:
            shutil.copyfile(source / EMULATOR_FILE, directory / EMULATOR_FILE)
        write_json(directory / CARD_FILE, card)
        if replace and target.exists():
            shutil.rmtree(backup, ignore_errors=True)
            target.rename(backup)
    shutil.rmtree(backup, ignore_errors=True)
    write_json(target.parent / CARD_FILE, card)
    return target


def _is_export(directory: Path) -> bool:
    try:
        Card.read(directory)
    except MstmError:
        return False
    return resolve_model_directory(directory) != directory


def _encode_warmup_request(
    card: Card, model_name: str, signature_name: str, specs: InputSpecs
) -> bytes:
    """Serialize a request for one step from the mean frame."""
    log = PredictionLog()
    request = log.predict_log.request
    request.model_spec.name = model_name
    request.model_spec.signature_name = signature_name
    # A training run's parameters pass every check. Older cards do not hold them.
    design = [card.training_parameters.get(n, [np.mean(card.ranges[n])])[0] for n in card.design]
    values = {"steps": 1, "design": design}
    for name, spec in specs.items():
        array = np.full(
            [size or 1 for size in spec.shape],
            values.get(name, card.mean),
            spec.dtype.as_numpy_dtype,
        )
        request.inputs[name].CopyFrom(tf.make_tensor_proto(array))
    return log.SerializeToString()
