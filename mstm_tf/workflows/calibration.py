"""The workflow of `calibrate`: roll out unseen runs, and compute intervals from their errors."""

from pathlib import Path

from tqdm import tqdm

from mstm_tf.analysis.conformal import MIN_CALIBRATION_RUNS
from mstm_tf.analysis.evaluation import select_unseen_runs
from mstm_tf.analysis.quantity_errors import QuantityErrors
from mstm_tf.analysis.readings import Source
from mstm_tf.analysis.samples import collect_samples
from mstm_tf.core.errors import DivergenceError, InputError, OutOfRangeError
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.manifest import RunEntry
from mstm_tf.models.card import Calibration, Card
from mstm_tf.models.compatibility import find_out_of_range
from mstm_tf.prediction.applicability import validate_run
from mstm_tf.prediction.model import Model
from mstm_tf.workflows.coarse_data import open_coarse_reader
from mstm_tf.workflows.datasets import open_dataset

_MIN_IN_RANGE_FRACTION = 0.6
_MIN_COVERED_FRACTION = 0.7
_SIGNIFICANCE_LEVEL = 1e-3
_DURATION_TOLERANCE = 0.25
"""The relative difference that is allowed between the longest calibration and training runs."""


def validate_quantity_support(model: Model) -> None:
    """Raise `InputError` unless `model` can predict a quantity from an initial state."""
    architecture = model.card.architecture
    if not architecture.supports_initial_state:
        raise InputError(
            f"{model.path}: the {architecture.name} network cannot start from an initial state; "
            "use --model residual"
        )
    if not model.quantities:
        raise InputError(
            f"{model.path}: its data define no gauge, geometry or temperature, so it has no "
            "quantities; give fit a --describe file"
        )


def compute_calibration(
    model: Model, data: str, coarse: str | None, designs: Path | None, near: Path
) -> Calibration:
    """Compute the intervals of the model's quantities, from the unseen runs in `data`.

    Args:
        coarse: The coarse runs of `data`, for a corrector.
        designs: A design table, for simulation files.
        near: Where to keep a temporary data set.

    Raises:
        InputError: There are too few unseen runs, or they do not match the model.
        DivergenceError: Too many rollouts diverged.
    """
    validate_quantity_support(model)
    card = model.card
    with (
        open_dataset(card, data, designs, near) as dataset,
        open_coarse_reader(card, model.path, dataset, coarse, near) as read_coarse,
    ):
        runs = _select_calibration_runs(card, dataset, data)
        sources = set(map(model.estimator.select_source, model.quantities))
        if not (Source.COARSE in sources or card.architecture.corrects_coarse_runs):
            read_coarse = None
        predictor = model.predictor if Source.NETWORK in sources else None
        iterator = collect_samples(card, model.quantities, dataset, runs, read_coarse, predictor)
        samples = list(tqdm(iterator, "calibrate", len(runs), unit="run", disable=None))
    intervals = QuantityErrors(model.quantities, samples, model.estimator).fit_intervals()
    if not (intervals and (fingerprint := model.predictor.fingerprint)):
        raise DivergenceError(f"{data}: too few rollouts converged to compute an interval")
    run_fingerprints = [sample.fingerprint for sample in samples]
    return Calibration(fingerprint, run_fingerprints, intervals, bool(model.estimator.emulator))


def _select_calibration_runs(card: Card, dataset: Dataset, source: str) -> list[RunEntry]:
    """Return the distinct unseen runs in the trained ranges, if they are a fair sample of those."""
    unseen_runs = select_unseen_runs(card, dataset, source)
    distinct_runs = {run.compute_fingerprint(card.fields): run for run in unseen_runs}.values()
    runs = [run for run in distinct_runs if not find_out_of_range(card, run.design)]
    # Runs from the training distribution fall a little outside the training runs' own ranges.
    is_other_range = len(runs) < _MIN_IN_RANGE_FRACTION * len(distinct_runs)
    for run in distinct_runs if is_other_range else runs:
        seed = dataset.read_frames(run, card.fields, 0, 1)
        validate_run(card, f"{source}: {run.name}", dataset.get_metadata(run), seed, hint="")
    if len(runs) < MIN_CALIBRATION_RUNS:
        raise InputError(
            f"{source}: too few unseen runs ({len(runs)}) in the trained ranges; "
            f"an interval needs at least {MIN_CALIBRATION_RUNS}"
        )
    longest = max(runs, key=lambda run: run.frame_count)
    if abs(longest.frame_count / card.frame_count - 1) > _DURATION_TOLERANCE:
        raise OutOfRangeError(
            f"{source}: the longest run, {longest.name}, has {longest.frame_count} frames, but the "
            f"model's quantities are measured over {card.frame_count}"
        )
    for name in runs[0].design.keys() & card.design:
        values = [run.design[name] for run in runs]
        low, high = card.ranges[name]
        fraction = (max(values) - min(values)) / (high - low)
        # An upper bound on the probability that a uniform sample is this narrow.
        probability = len(runs) * fraction ** (len(runs) - 1)
        if fraction < _MIN_COVERED_FRACTION and probability < _SIGNIFICANCE_LEVEL:
            raise OutOfRangeError(
                f"{source}: {name} covers only {min(values):.4g} to {max(values):.4g} of the "
                f"trained range {low:.4g} to {high:.4g}; intervals need runs over the whole range"
            )
    return runs
