"""The workflow of `explore`: open a model, a campaign or simulation files as a catalog of runs."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

from mstm_tf.core.errors import InputError
from mstm_tf.core.files import CARD_FILE, read_text
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.discovery import find_files, find_runs
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.reporting.explorer.catalog import RunCatalog
from mstm_tf.reporting.search_summary import DESIGNS_FILE
from mstm_tf.search.journal import JOURNAL_FILE, MODEL_DIRECTORY, RUN_DIRECTORY

if TYPE_CHECKING:
    from mstm_tf.prediction.model import Model

_DEFAULT_OPTIONS = ReadOptions()


def open_catalog(
    source: Path,
    run_source: Path | None = None,
    read_options: ReadOptions = _DEFAULT_OPTIONS,
    design_table: Path | None = None,
) -> RunCatalog:
    """Open the inputs of `explore`.

    Args:
        source: A model, a campaign's directory, or simulation files.
        run_source: Simulation files to compare a model with.
        read_options: How to read simulations. If none is set, a model's own options apply.
        design_table: The simulations' design parameters.

    Raises:
        MstmError: An input is invalid, or the model has no way to start a prediction.
    """
    is_model = (source / CARD_FILE).is_file()
    if run_source and not is_model:
        raise InputError(f"--runs needs a model, but {source} has no {CARD_FILE}")
    title = source.resolve().name
    if (source / JOURNAL_FILE).is_file():
        return _open_campaign(source, title)
    if not is_model:
        return RunCatalog(title, None, _find_valid_runs(source, None, read_options, design_table))
    model = _load_model(source)
    if not model:
        raise InputError(
            f"{source}: corrects another code's coarse runs; predict them with rollout --from, "
            "and explore the results"
        )
    if not (run_source or model.card.description.recipe):
        raise InputError(
            f"{source}: was not trained on the built-in solver's frames, so it cannot set up a "
            "design; add --runs with simulations to start from"
        )
    runs = _find_valid_runs(run_source, model, read_options, design_table) if run_source else []
    return RunCatalog(title, model, runs)


def _open_campaign(directory: Path, title: str) -> RunCatalog:
    """Open a campaign's runs, best first, and its model if it has one yet."""
    has_model = (directory / MODEL_DIRECTORY / CARD_FILE).is_file()
    model = _load_model(directory / MODEL_DIRECTORY) if has_model else None
    runs = _find_valid_runs(directory / RUN_DIRECTORY, model, _DEFAULT_OPTIONS, None)
    table = directory / DESIGNS_FILE
    if not table.is_file():
        return RunCatalog(title, model, runs)
    rows = csv.DictReader(read_text(table).splitlines())
    ranks = {row.get("name"): rank for rank, row in enumerate(rows)}
    runs.sort(key=lambda run: ranks.get(run.name, len(ranks)))
    return RunCatalog(title, model, runs, is_ranked=True)


def _load_model(directory: Path) -> Model | None:
    """Load a model; None for a corrector whose coarse runs the built-in solver cannot make."""
    from mstm_tf.prediction.model import load_model

    model = load_model(directory)
    card = model.card
    has_coarse_solver = card.coarse and card.coarse.recipe
    return None if card.architecture.corrects_coarse_runs and not has_coarse_solver else model


def _find_valid_runs(
    source: Path, model: Model | None, read_options: ReadOptions, design_table: Path | None
) -> list[LazyTrajectory]:
    errors = ErrorCollector()
    files = find_files([source])
    if not model:
        runs = find_runs(files, read_options, design_table, errors, rollout_files=[source])
        errors.raise_errors()
        return runs

    from mstm_tf.models.compatibility import validate_compatibility

    card = model.card
    runs = find_runs(
        files,
        card.read_options if read_options == _DEFAULT_OPTIONS else read_options,
        design_table,
        errors,
        target_units=card.description.units,
        parameter_names=model.ranges,
    )
    errors.raise_errors()
    # The runs all have the same fields, grid and parameter names.
    run = runs[0]
    validate_compatibility(card, run.source, run.fields, run.grid_shape, run.description)
    if missing_names := [name for name in model.ranges if name not in run.design]:
        raise InputError(
            f"{run.source}: has no value for {', '.join(missing_names)}; add --designs"
        )
    return runs
