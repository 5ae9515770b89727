"""The Python interface of a trained model, which `rollout` and `optimize` also use."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mstm_tf.analysis.emulator import Emulator
from mstm_tf.analysis.estimation import Estimate, Estimator
from mstm_tf.analysis.quantities import CustomQuantities, Quantity, list_scalar_names
from mstm_tf.analysis.readings import Source
from mstm_tf.analysis.samples import define_model_quantities
from mstm_tf.core.errors import DivergenceError, InputError, OutOfRangeError
from mstm_tf.core.formatting import format_design
from mstm_tf.core.trajectory import GridSpacing, Trajectory
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Calibration, Card
from mstm_tf.models.compatibility import (
    EXTRAPOLATE_HINT,
    find_out_of_range,
    validate_ranges,
    validate_step_count,
)
from mstm_tf.models.model_directory import resolve_model_directory
from mstm_tf.models.predictor import TrainedPredictor
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.prediction.applicability import validate_coarse_run, validate_run
from mstm_tf.prediction.batches import BatchPredictor, Output, Prediction
from mstm_tf.prediction.initial_conditions import (
    InitialCondition,
    create_from_coarse,
    create_from_design,
)

if TYPE_CHECKING:
    import pandas

type Designs = Mapping[str, float] | Sequence[Mapping[str, float]] | pandas.DataFrame
"""One design, a list of designs, or a table with a row for each."""


@dataclass(frozen=True)
class Model:
    """A trained model.

    Attributes:
        path: Where it was loaded from.
        quantities: The design quantities that it predicts, by name.
        estimator: Predicts them, with their intervals.
    """

    path: Path
    predictor: TrainedPredictor
    quantities: Mapping[str, Quantity]
    estimator: Estimator

    def __repr__(self) -> str:
        return f"<Model {self.path}: {self.card.architecture.name}, parameters {self.ranges}>"

    @property
    def card(self) -> Card:
        """The contents of `model.json`."""
        return self.predictor.card

    @property
    def calibration(self) -> Calibration | None:
        """The prediction intervals, if it has any."""
        return self.estimator.calibration

    @property
    def emulator(self) -> Emulator | None:
        """The Gaussian processes of its quantities, if it has any."""
        return self.estimator.emulator

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The trained (low, high) of each design parameter."""
        return {k: bounds for k, bounds in self.card.ranges.items() if k not in GridSpacing._fields}

    @property
    def needs_network(self) -> bool:
        """Whether the network is the most accurate source of any scalar quantity."""
        names = list_scalar_names(self.quantities)
        return Source.NETWORK in map(self.estimator.select_source, names)

    @cached_property
    def experiment(self) -> Experiment:
        """The problem that it was trained on, which builds the initial state of a design.

        Raises:
            InputError: It was trained on another hydrocode's runs.
        """
        if not self.card.description.recipe:
            raise InputError(
                f"{self.path}: was not trained on the built-in solver's frames, so it cannot "
                "set up a design; use rollout --from or optimize --candidates"
            )
        return Experiment(self.card.description.recipe)

    def predict_runs(self, designs: Designs, *, extrapolate: bool = False) -> list[Trajectory]:
        """Predict a whole run for each design.

        Args:
            designs: Design parameters, in the model's units.
            extrapolate: Allow designs outside the trained ranges.

        Returns:
            A trajectory for each design, starting with its initial state.

        Raises:
            InputError: A parameter is missing, unknown or not a number.
            OutOfRangeError: A design is outside the trained ranges.
            DivergenceError: A rollout diverged.
        """
        conditions = self._create_conditions(designs, extrapolate)
        return list(self.map_predictions(get_converged_run, conditions))

    def predict_quantities(
        self, designs: Designs, *, extrapolate: bool = False, design_only: bool = False
    ) -> pandas.DataFrame:
        """Predict the scalar quantities of each design.

        Each quantity comes from its most accurate source, so the network may not run at all. For
        another code's model, the only source is the design.

        Args:
            designs: Design parameters, in the model's units.
            extrapolate: Allow designs outside the trained ranges.
            design_only: Predict from the design parameters alone, with wider intervals. This needs
                no coarse run or rollout, so it suits thousands of designs. A quantity that the
                emulator lacks, such as one of `with_quantities`, is then NaN.

        Returns:
            A row for each design, with its parameters and `Q`, `Q_low`, `Q_high` for each quantity.
            The bounds are the 90% interval; NaN without a calibration, or when extrapolating.

        Raises:
            InputError: A parameter is missing, unknown or not a number; or `design_only` is set,
                and the model has no emulator.
            OutOfRangeError: A design is outside the trained ranges.
            DivergenceError: A rollout diverged.
        """
        import pandas

        if design_only and not self.emulator:
            raise InputError(f"{self.path}: has no emulator, which design_only requires")
        if design_only or (self.emulator and not self.card.description.recipe):
            parameters = _list_designs(designs)
            for design in parameters:
                self._validate_design(design, extrapolate)
            estimates = self.estimate_from_designs(parameters)
        else:
            conditions = self._create_conditions(designs, extrapolate)
            parameters = [condition.metadata.design for condition in conditions]
            estimates = list(
                self.map_scalars(lambda c, p: get_converged_run(c, p).quantities, conditions)
            )
        rows: list[dict[str, Any]] = list(map(dict, parameters))
        for row, row_estimates in zip(rows, estimates):
            for name, estimate in row_estimates.items():
                row |= zip((name, f"{name}_low", f"{name}_high"), estimate)
        return pandas.DataFrame(
            rows, designs.index if isinstance(designs, pandas.DataFrame) else None
        )

    def predict_designs(self, designs: Designs, *, extrapolate: bool = False) -> list[Prediction]:
        """Predict the run and every quantity of each design, as for `predict_runs`."""
        conditions = self._create_conditions(designs, extrapolate)
        return list(self.map_estimates(get_converged_run, conditions))

    def correct_runs(
        self, coarse_runs: Iterable[Trajectory], *, extrapolate: bool = False
    ) -> list[Prediction]:
        """Predict the fine run and the quantities of each of `coarse_runs`, with a corrector.

        Args:
            coarse_runs: Each has its design parameters, and the model's fields and units.
            extrapolate: Allow runs outside the trained ranges.

        Raises:
            InputError: The model is not a corrector, or a run does not match it.
            OutOfRangeError: A run is outside the trained ranges.
        """
        if not self.card.architecture.corrects_coarse_runs:
            raise InputError(
                f"{self.path}: is a {self.card.architecture.name} model, not a corrector"
            )
        conditions = [create_from_coarse(self.card, run) for run in coarse_runs]
        if not extrapolate:
            self.validate_conditions(conditions)
        return list(self.map_estimates(get_converged_run, conditions))

    def compute_novelty(self, design: Mapping[str, float]) -> float:
        """Return the distance to the nearest training design, over their own typical spacing.

        It is NaN for a model without an emulator.
        """
        if not self.emulator:
            return math.nan
        return self.emulator.designs.compute_novelty(design)

    def with_quantities(self, quantities: CustomQuantities | None) -> Model:
        """Return a copy that also predicts `quantities`: functions from a `Trajectory` to a number.

        Raises:
            InputError: One has the name of a parameter or a built-in quantity.
        """
        if conflicts := self.card.ranges.keys() & set(quantities or ()):
            raise InputError(f"quantities: {min(conflicts)} is a parameter; use another name")
        return replace(self, quantities=define_model_quantities(self.card, quantities))

    def is_in_range(self, condition: InitialCondition) -> bool:
        """Return whether `condition` is inside the ranges that the model was trained on."""
        try:
            self.validate_conditions([condition])
        except OutOfRangeError:
            return False
        return True

    def validate_conditions(self, conditions: Sequence[InitialCondition]) -> None:
        """Raise `OutOfRangeError` unless all `conditions` are like the model's training runs."""
        for condition in conditions:
            label = condition.label
            if condition.source_description is None:
                validate_ranges(self.card, label, condition.metadata.design)
            elif coarse := condition.read_coarse():
                design = condition.metadata.design
                run = replace(coarse, description=condition.source_description, design=design)
                validate_coarse_run(self.card, label, run, EXTRAPOLATE_HINT)
            else:
                metadata = replace(condition.metadata, description=condition.source_description)
                validate_run(self.card, label, metadata, condition.read_seed(), EXTRAPOLATE_HINT)
            validate_step_count(self.card, label, condition.step_count)

    def map_predictions[T](
        self,
        function: Callable[[InitialCondition, Trajectory | None], T],
        conditions: Sequence[InitialCondition],
    ) -> Iterator[T]:
        """Roll out `conditions` in batches, and yield the result of `function` for each, in order.

        Args:
            function: Takes a condition and its trajectory, which is None if the rollout diverged.
            conditions: All have the same seed length and step count. They are not validated.
        """
        # A coarse run would take longer than the rollout, and would refine only its gauges.
        gauge_names = {
            n for k, q in self.quantities.items() if q.read_gauge for n in (k, q.peak_name)
        }
        quantities = {name: self.quantities[name] for name in gauge_names if self.emulator}
        batches = BatchPredictor(self.predictor, quantities, self.estimator, Output.FRAMES)
        return batches.map_conditions(
            lambda c, result: function(c, result and result.run), conditions, self.is_in_range
        )

    def map_estimates[T](
        self,
        function: Callable[[InitialCondition, Prediction | None], T],
        conditions: Sequence[InitialCondition],
    ) -> Iterator[T]:
        """Do as `map_predictions`, but give `function` the quantities too."""
        output = Output.QUANTITIES_AND_FRAMES
        batches = BatchPredictor(self.predictor, self.quantities, self.estimator, output)
        return batches.map_conditions(function, conditions, self.is_in_range)

    def map_scalars[T](
        self,
        function: Callable[[InitialCondition, Prediction | None], T],
        conditions: Sequence[InitialCondition],
        needs_any_run: bool = False,
    ) -> Iterator[T]:
        """Do as `map_estimates` for the scalar quantities, and run only the sources they need.

        Args:
            needs_any_run: Whether `Prediction.run` must be a whole run, coarse or predicted.
        """
        scalars = {name: self.quantities[name] for name in list_scalar_names(self.quantities)}
        output = Output.QUANTITIES_AND_ANY_RUN if needs_any_run else Output.QUANTITIES
        batches = BatchPredictor(self.predictor, scalars, self.estimator, output)
        return batches.map_conditions(function, conditions, self.is_in_range)

    def supports_design_only(self, names: Sequence[str] = ()) -> bool:
        """Return whether `estimate_from_designs` can stand in for the most accurate sources.

        Args:
            names: The scalar quantities whose accuracy matters; by default all. The others need
                only have a value.
        """
        scalar_names = list_scalar_names(self.quantities)
        emulator = self.emulator
        return (
            emulator is not None
            and all(emulator.select_regression(name, [Source.DESIGN]) for name in scalar_names)
            and all(map(self.estimator.supports_design_only, names or scalar_names))
        )

    def estimate_from_designs(
        self, designs: Sequence[Mapping[str, float]]
    ) -> list[dict[str, Estimate]]:
        """Predict the scalar quantities from the parameters alone. `designs` are not validated."""
        in_range = [not find_out_of_range(self.card, design) for design in designs]
        names = list_scalar_names(self.quantities)
        return self.estimator.estimate_from_designs(names, designs, in_range)

    def _validate_design(self, design: Mapping[str, float], extrapolate: bool) -> None:
        if unknown := [name for name in design if name not in self.ranges]:
            raise InputError(
                f"the model has no parameter {unknown[0]!r}; it has {', '.join(self.ranges)}"
            )
        if missing := [n for n in self.card.design if n in self.ranges and n not in design]:
            raise InputError(f"the model needs a value for {', '.join(missing)}")
        if not extrapolate:
            validate_ranges(self.card, format_design(design), design)
        if undefined := [name for name, value in design.items() if not math.isfinite(value)]:
            raise InputError(f"{format_design(design)}: {undefined[0]} must be finite")

    def _create_conditions(self, designs: Designs, extrapolate: bool) -> list[InitialCondition]:
        conditions = [
            create_from_design(self.card, self.experiment, design)
            for design in _list_designs(designs)
        ]
        if not extrapolate:
            self.validate_conditions(conditions)
        return conditions


def load_model(path: str | Path, *, server: str | None = None, compiles: bool = True) -> Model:
    """Load a trained model.

    Args:
        path: A run directory or an export.
        server: Predict on TF Serving, at http://HOST:8501/v1/models/NAME or grpc://HOST:8500/NAME.
            Only `model.json` is then read from `path`, and quantities come from the served
            frames, without intervals.
        compiles: Whether the first rollout of a `residual` model compiles it with XLA. That takes
            about two seconds, and later rollouts are then faster.

    Raises:
        InputError: `path` holds no trained model.
        StorageError: Its files are corrupt.
    """
    predictor: TrainedPredictor
    if server:
        from mstm_tf.serving.client import RemoteSurrogate

        directory = resolve_model_directory(path).resolve()
        name = directory.parent.name if directory.name.isdecimal() else directory.name
        predictor = RemoteSurrogate(Card.read(directory), server, name)
    else:
        predictor = Surrogate.load(path, compiles=compiles)
    quantities = define_model_quantities(predictor.card)
    estimator = Estimator.read(predictor, resolve_model_directory(path))
    return Model(Path(path), predictor, quantities, estimator)


def get_converged_run[T](condition: InitialCondition, run: T | None) -> T:
    """Return `run`, or raise `DivergenceError` for `condition` if it is None."""
    if run is None:
        raise DivergenceError(f"{condition.label}: the rollout diverged")
    return run


def _list_designs(designs: Any) -> list[dict[str, float]]:
    rows: Any = [designs] if isinstance(designs, Mapping) else designs
    rows = rows.to_dict("records") if hasattr(rows, "columns") else rows
    try:
        return [{name: float(value) for name, value in row.items()} for row in rows]
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"designs: expected a dict, a list of dicts or a DataFrame of numbers ({error})"
        ) from error
