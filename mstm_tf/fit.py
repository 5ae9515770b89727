"""`python -m mstm_tf.fit`: from simulations to a trained, evaluated and exported model."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from mstm_tf.core.errors import InputError
from mstm_tf.core.files import is_remote
from mstm_tf.options import (
    MAX_SEED,
    Names,
    ReadArguments,
    Units,
    build_read_options,
    validate_between,
    validate_positive,
)

if TYPE_CHECKING:
    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.workflows.training import FitOptions

MAX_FOLDS = 20
MAX_DISTILLED_RUNS = 1000
MAX_LSTM_LAYERS = 32
MAX_LSTM_UNITS = 8192
MAX_BATCH_SIZE = 65_536
MAX_SEQUENCE_LENGTH = 100
"""The limit of `window` and `unroll`, each of whose frames adds a copy of the network's graph."""


def fit(
    data: str | None = None,
    /,
    *,
    out: Path | None = None,
    model: str | None = None,
    coarse: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    fields: Names = None,
    seed: int | None = None,
    init: Path | None = None,
    folds: int | None = None,
    distill: int | None = None,
    window: int | None = None,
    batch: int | None = None,
    unroll: int | None = None,
    learning_rate: float | None = None,
    clip: float | None = None,
    lstm_layers: int | None = None,
    lstm_units: int | None = None,
    mixed_precision: bool = False,
    checkpoint_seconds: float = 120,
    distributed: bool = False,
    connect_timeout: float = 300,
    designs: Path | None = None,
    skip_bad: bool = False,
    units: Units = None,
    **read_arguments: Unpack[ReadArguments],
) -> Path:
    """Train a surrogate, then evaluate and export it. Repeating the command resumes.

    Args:
        data: A data set, or a directory of simulation files. By default, a small lattice set.
        out: The run directory. By default runs/DATA-MODEL.
        model: residual, the default; corrector, which corrects a coarse run and is the most
            accurate with few runs; or paper, which needs GPU hours.
        coarse: The coarse run of each design in DATA, from another code. It implies corrector.
        minutes: Train for at most this cumulative time. A larger budget extends a finished run.
        epochs: Train for at most this cumulative number of epochs, instead of minutes.
        fields: Train on these fields only.
        seed: The random seed of the initial weights and the data order. By default 0.
        init: Start from the weights of this run or export.
        folds: Cross-validate the network over this many folds; 0 sets test runs aside instead.
            For 12 to 49 runs the default is 2, or the corrector's 4; otherwise it is 0.
        distill: Also train residual on this many coarse runs, as corrected by a corrector. For 12
            to 49 2D runs of the built-in solver the default is 64; otherwise it is 0.
        window: The true frames that seed a rollout. By default 5.
        batch: The rows of a batch, over all devices. By default 4 to 16, or the paper's 256.
        unroll: The frames that the residual model's gradients flow through. By default 1 to 3.
        learning_rate: By default 2e-3 to 4e-3 at its peak, or the paper's 5e-4.
        clip: The largest gradient norm. By default 1, and none for the paper's model.
        lstm_layers: By default 2, or the paper's 4.
        lstm_units: By default 32, or the paper's 512.
        mixed_precision: Compute in bfloat16; weights, state and conservation stay in float32.
        checkpoint_seconds: The longest time between checkpoints.
        distributed: Train on all tasks of this Slurm step. Workers listen on every network
            interface, without authentication.
        connect_timeout: The seconds to wait for the other workers to start.
        designs: A CSV or .xlsx table of design parameters, with a column of run names.
        skip_bad: Exclude invalid runs instead of failing.
        units: The units that the report shows, such as GPa km/s mm ns. By default, the data's.
        read_arguments: The options that `ReadArguments` lists.

    Returns:
        The run directory.

    Raises:
        MstmError: An option or the data are invalid, `out` holds another run, or training diverged.
        TrainingInterrupted: A signal stopped training, after a checkpoint was saved.
    """
    validate_positive(
        minutes=minutes,
        epochs=epochs,
        learning_rate=learning_rate,
        clip=clip,
        checkpoint_seconds=checkpoint_seconds,
        connect_timeout=connect_timeout,
    )
    validate_between(0, MAX_SEED, seed=seed)
    validate_between(0, MAX_DISTILLED_RUNS, distill=distill)
    validate_between(1, MAX_LSTM_LAYERS, lstm_layers=lstm_layers)
    validate_between(1, MAX_LSTM_UNITS, lstm_units=lstm_units)
    validate_between(1, MAX_BATCH_SIZE, batch=batch)
    validate_between(1, MAX_SEQUENCE_LENGTH, window=window, unroll=unroll)
    if minutes and epochs:
        raise InputError("give --minutes or --epochs, not both")
    if folds:
        validate_between(2, MAX_FOLDS, folds=folds)
    if coarse and not data:
        raise InputError("--coarse needs DATA, the fine runs")
    if coarse and model not in (None, "corrector"):
        raise InputError(f"--coarse is for --model corrector, got --model {model}")
    for source in filter(None, (data, coarse)):
        if not is_remote(source) and not Path(source).exists():
            raise InputError(f"{source}: no such file or directory")
    read_options = build_read_options(**read_arguments)

    from mstm_tf.reporting.display_units import DisplayUnits

    display_units = DisplayUnits(units)

    from mstm_tf.models.base import Budget
    from mstm_tf.training.config import ModelOptions
    from mstm_tf.workflows.training import FitOptions

    model_options = ModelOptions(
        model="corrector" if coarse else model,
        init=Path(init) if init else None,
        fields=fields,
        window=window,
        lstm_layers=lstm_layers,
        lstm_units=lstm_units,
        seed=seed,
        batch_size=batch,
        unroll=unroll,
        learning_rate=learning_rate,
        clip=clip,
        mixed_precision=mixed_precision or None,
        fold_count=folds,
        distilled_run_count=distill,
    )
    options = FitOptions(
        data=str(data) if data else None,
        coarse=str(coarse) if coarse else None,
        out=Path(out) if out else None,
        model=model_options,
        budget=Budget(minutes, epochs) if minutes or epochs else None,
        checkpoint_seconds=checkpoint_seconds,
        distributed=distributed,
        connect_timeout=connect_timeout,
        read_options=read_options,
        designs=Path(designs) if designs else None,
        skip_bad=skip_bad,
    )
    return _run_stages(options, display_units)


def _run_stages(options: FitOptions, units: DisplayUnits) -> Path:
    """Prepare, train, evaluate and export, and print the result of each stage on the chief."""
    from mstm_tf.models.model_directory import RUN_EXPORT
    from mstm_tf.reporting.console import print_dataset_overview
    from mstm_tf.reporting.evaluation_report import format_evaluation_summary
    from mstm_tf.reporting.html import REPORT_FILE
    from mstm_tf.training import console
    from mstm_tf.workflows.finalization import evaluate_and_export
    from mstm_tf.workflows.training import prepare_training, train_model

    with prepare_training(options) as run:
        path = run.directory.path
        if run.cluster.is_chief:
            if run.has_new_dataset:
                print_dataset_overview(run.dataset)
                print()
            print(
                *console.format_training_plan(run.card, run.plan, run.budget, path),
                sep="\n",
                flush=True,
            )
        card, history = train_model(run, on_resume=console.print_resumption)
        if run.cluster.is_chief:
            evaluation, advice = evaluate_and_export(run, card, history, units)
            print(
                "",
                *format_evaluation_summary(evaluation),
                *advice,
                f"Report   {path / REPORT_FILE}",
                f"Export   {path / RUN_EXPORT}",
                *console.format_next_commands(evaluation, path),
                sep="\n",
            )
    return path


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(fit)
