"""Turning designs and initial conditions into trials, with a model's predictions."""

from collections.abc import Callable, Mapping, Sequence

from tqdm import tqdm

from mstm_tf.analysis.estimation import Estimate
from mstm_tf.core.errors import InvalidDesignError
from mstm_tf.prediction.batches import Prediction
from mstm_tf.prediction.initial_conditions import InitialCondition, create_from_design
from mstm_tf.prediction.model import Model
from mstm_tf.search.objectives import Outcome, Trial, find_censored_names


class TrialEvaluator:
    """Predicts scalar quantities with `model`, and shows a progress bar until it is closed."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._progress_bar = tqdm(desc="designs", unit="run", disable=None)

    def evaluate_designs(self, designs: Sequence[dict[str, float]]) -> list[Trial]:
        """Return a trial for each design, with the values of `Model.predict_quantities`.

        A design that cannot be built has a `failure`.
        """
        return self._map_valid_designs(self.evaluate_conditions, designs)

    def screen_designs(self, designs: Sequence[dict[str, float]]) -> list[Trial]:
        """Do as `evaluate_designs`, from the parameters alone. This cannot detect censoring."""
        return self._map_valid_designs(self._screen_conditions, designs)

    def evaluate_conditions(self, conditions: Sequence[InitialCondition]) -> list[Trial]:
        """Return a trial for each initial condition."""

        def create_trial(condition: InitialCondition, prediction: Prediction | None) -> Trial:
            if not prediction:
                return self._create_trial(condition, {}, failure="the rollout diverged")
            censored_names = find_censored_names(prediction.run, self._model.quantities)
            return self._create_trial(condition, prediction.quantities, censored_names)

        return list(self._model.map_scalars(create_trial, conditions, needs_any_run=True))

    def close(self) -> None:
        """Finish the progress bar."""
        self._progress_bar.close()

    def _screen_conditions(self, conditions: Sequence[InitialCondition]) -> list[Trial]:
        designs = [condition.metadata.design for condition in conditions]
        return list(map(self._create_trial, conditions, self._model.estimate_from_designs(designs)))

    def _map_valid_designs(
        self,
        create_trials: Callable[[Sequence[InitialCondition]], list[Trial]],
        designs: Sequence[dict[str, float]],
    ) -> list[Trial]:
        model = self._model
        conditions = {}
        trials = {}
        for index, design in enumerate(designs):
            try:
                conditions[index] = create_from_design(model.card, model.experiment, design)
            except InvalidDesignError as error:
                trials[index] = Trial("", design, False, Outcome(design, failure=str(error)))
        trials |= zip(conditions, create_trials(list(conditions.values())))
        return [trials[index] for index in range(len(designs))]

    def _create_trial(
        self,
        condition: InitialCondition,
        estimates: Mapping[str, Estimate],
        censored_names: frozenset[str] = frozenset(),
        failure: str = "",
    ) -> Trial:
        design = condition.metadata.design
        values = design | {name: estimate.value for name, estimate in estimates.items()}
        self._progress_bar.update()
        return Trial(
            condition.metadata.name if condition.path else "",
            design,
            self._model.is_in_range(condition),
            Outcome(values, censored_names, failure),
            bounds={name: (estimate.low, estimate.high) for name, estimate in estimates.items()},
        )
