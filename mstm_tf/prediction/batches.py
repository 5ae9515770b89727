"""Predicting initial conditions in batches, from only the sources that the quantities need."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import joblib
import numpy as np

from mstm_tf.analysis.estimation import Estimate, Estimator
from mstm_tf.analysis.gauges import create_predicted_run
from mstm_tf.analysis.quantities import Quantity, compute_quantities
from mstm_tf.analysis.readings import (
    Readings,
    Source,
    Values,
    attach_traces,
    list_trace_names,
    measure_values,
)
from mstm_tf.analysis.rollouts import get_batch_size, prepend_seed_frames
from mstm_tf.analysis.samples import lacks_gauge_histories, measure_coarse_run
from mstm_tf.core.errors import SimulationError
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.models.predictor import TrainedPredictor
from mstm_tf.prediction.initial_conditions import InitialCondition

_MAX_BATCH_SIZE = 8
_THREAD_COUNT = 2
"""While one batch is in the network, another's initial states and quantities are computed."""


class Prediction(NamedTuple):
    """The prediction for one design.

    Attributes:
        run: The predicted trajectory.
        quantities: The estimate of each quantity, by name.
    """

    run: Trajectory
    quantities: dict[str, Estimate]


class Output(Enum):
    """What a `BatchPredictor` must produce, which decides the sources that it runs."""

    FRAMES = auto()
    """The network's run. A coarse run is made only if the network needs it."""
    QUANTITIES = auto()
    """Each quantity from its best source. `Prediction.run` may have only the seed frames."""
    QUANTITIES_AND_ANY_RUN = auto()
    """The same, with a whole run: the coarse one, unless the network runs."""
    QUANTITIES_AND_FRAMES = auto()
    """The same, with the network's run."""


@dataclass(frozen=True)
class BatchPredictor:
    """Runs the network and the coarse solver, and estimates `quantities` from their results."""

    predictor: TrainedPredictor
    quantities: Mapping[str, Quantity]
    estimator: Estimator
    output: Output = Output.FRAMES

    def map_conditions[T](
        self,
        function: Callable[[InitialCondition, Prediction | None], T],
        conditions: Sequence[InitialCondition],
        is_in_range: Callable[[InitialCondition], bool],
    ) -> Iterator[T]:
        """Yield `function` of each condition and its prediction, which is None if it failed.

        Args:
            conditions: All have the same seed length and step count, unless they are coarse runs.
            is_in_range: Returns whether a condition is inside the trained ranges.
        """

        def process_batch(batch: Sequence[InitialCondition]) -> list[T]:
            items = [self._read_inputs(c, not self.quantities or is_in_range(c)) for c in batch]
            return list(map(function, batch, self._predict_batch(items)))

        card = self.predictor.card
        batch_size = min(get_batch_size(card.frame_spec, card.frame_count), _MAX_BATCH_SIZE)
        # Smaller batches give each thread an equal share of the coarse runs.
        if self.output != Output.FRAMES or self._is_corrector:
            batch_size = min(batch_size, max(len(conditions) // (4 * _THREAD_COUNT), 1))
        batches = list(itertools.batched(conditions, batch_size, strict=False))
        thread_count = _THREAD_COUNT if len(batches) > 1 else 1
        parallel = joblib.Parallel(thread_count, prefer="threads", return_as="generator")
        return itertools.chain.from_iterable(parallel(map(joblib.delayed(process_batch), batches)))

    @property
    def _is_corrector(self) -> bool:
        return self.predictor.card.architecture.corrects_coarse_runs

    def _read_inputs(self, condition: InitialCondition, is_in_range: bool) -> _Inputs:
        """Make the seed and any coarse run of `condition`, and decide if the network must run."""
        estimator = self.estimator
        if estimator.emulator and not estimator.emulator.supports_times(condition.metadata.times):
            estimator = Estimator()
        readings: dict[Source, Values] = {}
        seed = condition.read_seed()
        if condition.seed_length:
            initial = {name: q for name, q in self.quantities.items() if q.is_initial}
            seed_run = _create_seed_run(condition, seed)
            readings[Source.INITIAL] = compute_quantities(initial, seed_run)
        # The design alone says nothing outside its ranges, or about a file's own geometry.
        if is_in_range and not condition.path:
            readings[Source.DESIGN] = {}

        def select_sources(*candidates: Source) -> set[Source]:
            sources = [*readings, *candidates]
            return {estimator.select_source(name, sources) for name in self.quantities}

        def needs_network(*candidates: Source) -> bool:
            if self.output in (Output.FRAMES, Output.QUANTITIES_AND_FRAMES):
                return True
            sources = select_sources(*candidates, Source.NETWORK)
            needs_run = self.output == Output.QUANTITIES_AND_ANY_RUN
            return Source.NETWORK in sources or (needs_run and Source.COARSE not in sources)

        needs_readings = self.output != Output.FRAMES and Source.COARSE in select_sources(
            Source.COARSE, Source.NETWORK
        )
        coarse = None
        if needs_readings or (self._is_corrector and needs_network(Source.COARSE)):
            coarse = _read_coarse_run(condition)
        card = self.predictor.card
        if coarse and (needs_readings or not lacks_gauge_histories(card, coarse)):
            readings[Source.COARSE] = measure_coarse_run(card, self.quantities, coarse)
        return _Inputs(condition, is_in_range, estimator, seed, coarse, readings, needs_network())

    def _predict_batch(self, items: Sequence[_Inputs]) -> Iterator[Prediction | None]:
        all_frames = self._predict_frames([item for item in items if item.needs_network])
        for item in items:
            if not item.needs_network:
                run = item.coarse or _create_seed_run(item.condition, item.seed)
                yield self._estimate_quantities(item, run, item.readings)
            elif (frames := next(all_frames)) is None:
                yield None
            else:
                has_true_peaks = self.predictor.card.has_true_peaks
                run = create_predicted_run(item.condition.metadata, frames, has_true_peaks)
                readings = {**item.readings, Source.NETWORK: measure_values(self.quantities, run)}
                yield self._estimate_quantities(item, run, readings)

    def _predict_frames(self, items: Sequence[_Inputs]) -> Iterator[np.ndarray | None]:
        """Yield each whole run's frames; None if the network diverged or has no coarse run."""
        normalizer = self.predictor.card.frame_spec.normalizer
        parameters = [item.condition.metadata.parameters for item in items]
        if not self._is_corrector:
            seeds = np.stack([item.seed for item in items])
            step_count = items[0].condition.step_count
            rollouts = self.predictor.predict_frames(seeds, step_count, parameters)
            yield from (prepend_seed_frames(normalizer, *pair) for pair in zip(seeds, rollouts))
            return
        for item, row in zip(items, parameters):
            if item.coarse is None:
                yield None
                continue
            (frames,) = self.predictor.correct_frames(item.coarse.frames[None], [row])
            yield prepend_seed_frames(normalizer, item.seed, frames[len(item.seed) :])

    def _estimate_quantities(
        self, item: _Inputs, run: Trajectory, readings: Readings
    ) -> Prediction:
        estimator = item.estimator
        design = item.condition.metadata.design
        estimates = estimator.estimate_values(self.quantities, design, readings, item.is_in_range)
        if estimator.emulator and item.needs_network:
            values = {name: estimate.value for name, estimate in estimates.items()}
            for name in list_trace_names(self.quantities):
                values[name] = estimator.predict_value(name, design, readings)
            run = attach_traces(run, self.quantities, values)
        return Prediction(run, estimates)


class _Inputs(NamedTuple):
    """What is known about a condition before the network runs.

    Attributes:
        estimator: The model's, or an empty one if the emulator's runs have other frame times.
    """

    condition: InitialCondition
    is_in_range: bool
    estimator: Estimator
    seed: np.ndarray
    coarse: Trajectory | None
    readings: Readings
    needs_network: bool


def _create_seed_run(condition: InitialCondition, seed: np.ndarray) -> Trajectory:
    return condition.metadata.with_frames(seed, times=condition.metadata.times[: len(seed)])


def _read_coarse_run(condition: InitialCondition) -> Trajectory | None:
    """Return the coarse run of `condition`; None if it has none, or the solver failed."""
    try:
        return condition.read_coarse()
    except SimulationError:
        return None
