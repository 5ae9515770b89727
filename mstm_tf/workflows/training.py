"""The workflow of `fit`: prepare a run and train it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from mstm_tf.analysis.coarse_runs import PairedRuns, create_coarse_reader
from mstm_tf.analysis.folds import select_final_runs
from mstm_tf.core.errors import OutputConflictError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.builder import build_dataset, is_dataset_current
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.storage import translate_storage_errors
from mstm_tf.models.base import Budget
from mstm_tf.models.card import Card
from mstm_tf.models.model_directory import resolve_model_directory
from mstm_tf.models.weights import read_weights
from mstm_tf.training.card_builder import add_quiescence_constraint
from mstm_tf.training.cluster import Cluster, find_cluster, limit_op_threads
from mstm_tf.training.config import (
    ModelOptions,
    create_card,
    get_default_budget,
    select_architecture,
    validate_resumption,
)
from mstm_tf.training.plan import TrainingPlan, plan_training
from mstm_tf.training.run_directory import RunDirectory, TrainingHistory
from mstm_tf.training.stages import list_stages, train_stages
from mstm_tf.training.trainer import Trainer
from mstm_tf.training.validation import Validator
from mstm_tf.workflows.coarse_data import prepare_coarse_runs
from mstm_tf.workflows.datasets import (
    RUN_DATA_DIRECTORY,
    create_temporary_dataset,
    find_ingested_dataset,
)
from mstm_tf.workflows.demo import DEMO_BUDGET, apply_demo_defaults, simulate_demo
from mstm_tf.workflows.distillation import prepare_distilled_dataset


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The options of `fit`, which documents them."""

    data: str | None = None
    coarse: str | None = None
    out: Path | None = None
    model: ModelOptions = field(default_factory=ModelOptions)
    budget: Budget | None = None
    checkpoint_seconds: float = 120
    distributed: bool = False
    connect_timeout: float = 300
    read_options: ReadOptions = field(default_factory=ReadOptions)
    designs: Path | None = None
    skip_bad: bool = False


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    """A locked run directory, with everything that training it needs.

    Attributes:
        distilled_dataset: The final network's runs, if they include distilled ones.
        has_new_dataset: Whether this call ingested simulation files for a new run.
    """

    options: FitOptions
    cluster: Cluster
    directory: RunDirectory
    dataset: Dataset
    coarse_runs: PairedRuns | None
    distilled_dataset: Dataset | None
    has_new_dataset: bool
    card: Card
    plan: TrainingPlan
    budget: Budget


@contextmanager
def prepare_training(options: FitOptions) -> Iterator[TrainingRun]:
    """Lock the run directory, get its data, and create or resume its card, on every worker.

    Raises:
        InputError: The options or the data are invalid.
        OutputConflictError: The directory is in use, or holds another run.
    """
    init = options.model.init
    init_card = Card.read(resolve_model_directory(init)) if init else None
    data_name = Path(options.data).resolve().stem if options.data else "demo"
    architecture = select_architecture(options.model, init_card)
    if architecture.has_small_ops:
        limit_op_threads()
    # The workers must connect before TensorFlow runs any op.
    cluster = find_cluster(options.distributed, options.connect_timeout)
    default_path = Path("runs", f"{data_name}-{architecture.name}")
    directory = RunDirectory(options.out or default_path, cluster.is_chief)
    with directory.acquire_lock():
        # The other workers wait while the chief ingests the data and writes the card.
        if not cluster.is_chief:
            cluster.wait_for_workers()
        stored_card = directory.read_card()
        has_read_options = options.read_options != ReadOptions() or bool(options.designs)
        ingested = find_ingested_dataset(options.data, has_read_options) if options.data else None
        dataset = ingested or _ingest_into_run(
            options, directory.path, stored_card, cluster.is_chief
        )
        is_demo = (
            not options.data
            and not (stored_card.architecture if stored_card else architecture).default_epochs
        )
        if stored_card:
            validate_resumption(options.model, dataset, init_card, stored_card, directory.path)
        model_options = apply_demo_defaults(options.model) if is_demo else options.model
        card = stored_card or create_card(model_options, dataset, init_card)
        plan = plan_training(
            card, select_final_runs(dataset, card.provenance.training.fold_count), cluster
        )
        if not stored_card:
            card = add_quiescence_constraint(card, dataset)
        coarse = options.coarse if cluster.is_chief else None
        card, coarse_runs = prepare_coarse_runs(card, dataset, coarse, directory.path)
        default_budget = DEMO_BUDGET if is_demo else get_default_budget(card)
        budget = options.budget or card.provenance.budget or default_budget
        provenance = msgspec.structs.replace(card.provenance, budget=budget)
        card = msgspec.structs.replace(card, provenance=provenance)
        if card != stored_card:
            directory.write_card(card)
        with translate_storage_errors(str(directory.path)):
            distilled = prepare_distilled_dataset(
                card, dataset, directory.path, options.checkpoint_seconds
            )
        if cluster.is_chief:
            cluster.wait_for_workers()
        yield TrainingRun(
            options=options,
            cluster=cluster,
            directory=directory,
            dataset=dataset,
            coarse_runs=coarse_runs,
            distilled_dataset=distilled,
            has_new_dataset=not (stored_card or ingested),
            card=card,
            plan=plan,
            budget=budget,
        )


def train_model(
    run: TrainingRun, on_resume: Callable[[int, float], None] | None = None
) -> tuple[Card, TrainingHistory]:
    """Train `run` within its budget, on every worker.

    Args:
        on_resume: Called on the chief with the step and the used fraction of the budget, if there
            is a checkpoint.

    Returns:
        The card with the amount of training, and the final network's history.

    Raises:
        DivergenceError: The loss is not finite.
        TrainingInterrupted: A signal stopped training.
    """
    init = run.options.model.init
    with translate_storage_errors(str(run.directory.path)):
        initial_weights = read_weights(resolve_model_directory(init)) if init else None
        trainer = Trainer(run.card, run.dataset, run.cluster, initial_weights, run.coarse_runs)
        read_coarse = run.coarse_runs and create_coarse_reader(
            run.card, run.dataset, run.coarse_runs
        )
        fold_count = run.card.provenance.training.fold_count
        histories = train_stages(
            trainer,
            Validator(trainer.surrogate, run.cluster, read_coarse),
            list_stages(run.directory, run.dataset, fold_count, run.budget, run.distilled_dataset),
            run.budget,
            run.options.checkpoint_seconds,
            on_resume if run.cluster.is_chief else None,
        )
    provenance = msgspec.structs.replace(
        run.card.provenance,
        steps=trainer.step_count,
        minutes=sum(history.seconds for history in histories) / 60,
        data_location=run.dataset.location,
    )
    return msgspec.structs.replace(run.card, provenance=provenance), histories[-1]


def _ingest_into_run(
    options: FitOptions, run_path: Path, stored_card: Card | None, is_chief: bool
) -> Dataset:
    """Return the run's own data set, made from the simulation files or from the demo's."""
    location = run_path / RUN_DATA_DIRECTORY
    existing = Dataset.find_in(location)
    if existing and not is_chief:
        return existing
    source = Path(options.data or run_path / "simulations")
    conflict = OutputConflictError(
        f"{run_path}: holds a run with other data than {source}; use another --out"
    )
    if not options.data:
        if stored_card and not source.exists():
            raise conflict
        simulate_demo(source)
    if stored_card and existing:
        options = _inherit_read_options(options, existing)
    arguments = (options.read_options, options.designs)
    # A run's data set is never replaced by data that the run was not trained on.
    if stored_card and not (existing and is_dataset_current(existing, [source], *arguments)):
        with create_temporary_dataset(
            source, run_path, *arguments, skip_bad=options.skip_bad
        ) as current:
            if current.manifest.identity != stored_card.provenance.data_identity:
                raise conflict
    return build_dataset([source], location, *arguments, skip_bad=options.skip_bad)


def _inherit_read_options(options: FitOptions, dataset: Dataset) -> FitOptions:
    """Return `options`, with those that it omits as they were when `dataset` was ingested."""
    manifest = dataset.manifest
    defaults = ReadOptions()
    given = {
        name: value
        for name, value in msgspec.structs.asdict(options.read_options).items()
        if value != getattr(defaults, name)
    }
    return replace(
        options,
        read_options=msgspec.structs.replace(manifest.read_options, **given),
        designs=options.designs or (Path(manifest.design_table) if manifest.design_table else None),
        skip_bad=options.skip_bad or bool(manifest.skipped),
    )
