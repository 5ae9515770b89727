"""Merging the options of `fit` with the defaults, and with the settings of a stored run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from mstm_tf.analysis.folds import MAX_RUNS, list_folds, needs_cross_validation
from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.core.files import compute_digest
from mstm_tf.core.trajectory import GridSpacing
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import Manifest
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.base import Budget, NetworkConfig, TrainingConfig
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import validate_compatibility
from mstm_tf.models.registry import DEFAULT_CONFIGS
from mstm_tf.training.card_builder import build_card, inherit_normalization
from mstm_tf.training.run_directory import CHECKPOINT_FILE
from mstm_tf.training.visibility import find_visible_parameters

_DISTILLED_RUN_COUNT = 64
_MIN_RUNS_PER_INPUT = 10
_MIN_RUNS_PER_INPUT_IF_DISTILLED = 4
"""The folds have no distilled runs, so the fine runs must still outnumber the inputs."""
_RUNS_PER_MINUTE = 3
_DEFAULT_MINUTES_BOUNDS = (2, 60)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The options of `fit` that define the model, which documents them.

    None keeps the value of the stored run, or else selects the default.
    """

    model: str | None = None
    init: Path | None = None
    fields: list[str] | None = None
    window: int | None = None
    lstm_layers: int | None = None
    lstm_units: int | None = None
    seed: int | None = None
    batch_size: int | None = None
    unroll: int | None = None
    learning_rate: float | None = None
    clip: float | None = None
    mixed_precision: bool | None = None
    fold_count: int | None = None
    distilled_run_count: int | None = None

    def apply_to[T: msgspec.Struct](self, config: T) -> T:
        """Return `config`, with each of its fields that these options set replaced."""
        values = {name: getattr(self, name, None) for name in config.__struct_fields__}
        values.pop("init", None)
        return replace(config, **{k: value for k, value in values.items() if value is not None})


def get_default_budget(card: Card) -> Budget:
    """Return the architecture's default epochs, or else a time in proportion to the data."""
    if card.architecture.default_epochs:
        return Budget(epochs=card.architecture.default_epochs)
    low, high = _DEFAULT_MINUTES_BOUNDS
    return Budget(minutes=min(max(round(len(card.splits["train"]) / _RUNS_PER_MINUTE), low), high))


def select_architecture(options: ModelOptions, base_card: Card | None) -> NetworkConfig:
    """Return the architecture that `options` name, starting from that of `base_card` if it fits.

    Raises:
        InputError: `options.model` is not registered.
    """
    if base_card and options.model in (None, base_card.architecture.name):
        return options.apply_to(base_card.architecture)
    name = options.model or next(iter(DEFAULT_CONFIGS))
    if name not in DEFAULT_CONFIGS:
        raise InputError(f"--model must be one of {', '.join(DEFAULT_CONFIGS)}, got {name}")
    return options.apply_to(DEFAULT_CONFIGS[name])


def create_card(options: ModelOptions, dataset: Dataset, init_card: Card | None) -> Card:
    """Build the card of a new run on `dataset`, which starts from the model `init_card` if given.

    Raises:
        InputError: The options, the data and the initial model are inconsistent.
    """
    architecture = select_architecture(options, init_card)
    if options.unroll and architecture.training_method != "autoregressive":
        raise InputError(f"--unroll does not apply to the {architecture.name} model")
    if options.distilled_run_count and not _supports_distillation(architecture, dataset.manifest):
        raise InputError(
            f"{dataset.location}: --distill needs the residual model, and whole runs of the "
            "built-in solver on a finer grid than the stored one"
        )
    training = _get_default_training(architecture, dataset.manifest, is_pretrained=bool(init_card))
    training = _merge_training(options, training, init_card)
    # This rejects too many folds before the run is created.
    list_folds(dataset, training.fold_count)
    if not init_card:
        card = build_card(dataset, architecture, training, options.fields, options.window)
        if _has_enough_runs_for_design(card, dataset.manifest):
            return card
        return _withhold_visible_parameters(card, dataset)
    if architecture != init_card.architecture or options.fields not in (None, init_card.fields):
        raise InputError(f"{options.init}: has another network or other fields than the options")
    manifest = dataset.manifest
    grid_shape = None if architecture.supports_any_grid else manifest.grid_shape
    validate_compatibility(
        init_card, dataset.location, manifest.fields, grid_shape, manifest.description
    )
    window = options.window or init_card.window
    card = build_card(dataset, architecture, training, init_card.fields, window)
    card = _withhold_visible_parameters(card, dataset)
    return inherit_normalization(card, init_card, dataset.location)


def validate_resumption(
    options: ModelOptions, dataset: Dataset, init_card: Card | None, stored_card: Card, path: Path
) -> None:
    """Check that the run at `path` has `dataset`, and every option that is set.

    Raises:
        OutputConflictError: It has other data or other settings.
        InputError: It still needs the weights of its initial model, and `init_card` is None.
    """
    stored_training = stored_card.provenance.training
    stored = _flatten_settings(
        stored_card.architecture, stored_card.fields, stored_card.window, stored_training
    )
    requested = _flatten_settings(
        select_architecture(options, stored_card),
        list(dict.fromkeys(options.fields or stored_card.fields)),
        options.window or stored_card.window,
        _merge_training(options, stored_training, init_card),
    )
    differences = [
        f"{name} {stored.get(name)}, not {value}"
        for name, value in requested.items()
        if stored.get(name) != value
    ]
    if stored_card.provenance.data_identity != dataset.manifest.identity:
        differences = ["other data"]
    if differences:
        raise OutputConflictError(
            f"{path}: holds a run with {'; '.join(differences[:2])}; use another --out, "
            "and --init to start from this run"
        )
    if stored_training.init and not init_card and not (path / CHECKPOINT_FILE).exists():
        raise InputError(f"{path}: has no checkpoint of its initial weights yet; repeat --init")


def _get_default_training(
    architecture: NetworkConfig, manifest: Manifest, is_pretrained: bool
) -> TrainingConfig:
    is_1d = manifest.grid_shape[1] == 1
    has_few_runs = len(manifest.runs) <= MAX_RUNS
    training = architecture.get_default_training(is_1d, has_few_runs)
    if architecture.default_epochs:
        return training
    description = manifest.description
    # Only the built-in solver is known to have no preferred direction, such as gravity's.
    is_symmetric = (
        description.recipe is not None
        and description.geometry == "planar"
        and not is_1d
        and description.boundaries.get("y_low") == description.boundaries.get("y_high")
    )
    fold_count = architecture.default_fold_count if needs_cross_validation(manifest) else 0
    # In 1D the corrector blurs thin layers, and the network does better without its predictions.
    if (
        fold_count
        and not (is_pretrained or is_1d)
        and _supports_distillation(architecture, manifest)
    ):
        training = replace(training, distilled_run_count=_DISTILLED_RUN_COUNT)
    # Reflections help only while there are few runs.
    mirrors_runs = is_symmetric and has_few_runs
    return replace(training, fold_count=fold_count, mirrors_runs=mirrors_runs)


def _supports_distillation(architecture: NetworkConfig, manifest: Manifest) -> bool:
    """Return whether the solver can make coarse runs like those of `manifest`, for new designs."""
    if architecture.training_method != "autoregressive" or not manifest.description.recipe:
        return False
    coarse = Experiment(manifest.description.recipe).create_coarse()
    if not coarse or not (problem := coarse.problem).ranges:
        return False
    return all(
        run.design.keys() == problem.ranges.keys() and run.frame_count == problem.frames
        for run in manifest.runs
    )


def _has_enough_runs_for_design(card: Card, manifest: Manifest) -> bool:
    """Return whether the whole design would speed up learning, instead of being memorized."""
    # A corrector's input, the coarse run, already shows the design's effect.
    if card.architecture.corrects_coarse_runs:
        return False
    parameter_count = len(set(card.design) - set(GridSpacing._fields))
    is_distilled = card.provenance.training.distilled_run_count >= _DISTILLED_RUN_COUNT
    min_ratio = _MIN_RUNS_PER_INPUT_IF_DISTILLED if is_distilled else _MIN_RUNS_PER_INPUT
    return len(manifest.get_distinct_runs(card.fields)) >= min_ratio * parameter_count


def _withhold_visible_parameters(card: Card, dataset: Dataset) -> Card:
    return replace(card, visible_parameters=find_visible_parameters(card, dataset))


def _merge_training(
    options: ModelOptions, base: TrainingConfig, init_card: Card | None
) -> TrainingConfig:
    training = options.apply_to(base)
    if not init_card:
        return training
    # The initial model is identified by its data and settings, since its directory may move.
    provenance = init_card.provenance
    # Stored runs hold this digest, so it covers only the settings of format version 1.
    settings = msgspec.to_builtins(provenance.training)
    del settings["folds"], settings["mirror"], settings["distill"]
    return replace(training, init=compute_digest([provenance.data_identity, settings]))


def _flatten_settings(
    architecture: NetworkConfig, fields: list[str], window: int, training: TrainingConfig
) -> dict[str, Any]:
    hyperparameters = msgspec.to_builtins(architecture)
    return {
        "model": hyperparameters.pop("name"),
        **hyperparameters,
        "fields": ",".join(fields),
        "window": window,
        **msgspec.to_builtins(training),
    }
