"""The runs that `infer` compares a record with: a model's training runs, and the solver's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mstm_tf.analysis.gauges import Reading
from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError, InvalidDesignError
from mstm_tf.core.files import compute_digest
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.data.readers import read_file
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.problem import BUILT_IN, read_solver_config
from mstm_tf.inference.refinement import GaugeRun
from mstm_tf.inference.space import ParameterBox
from mstm_tf.workflows.simulation import run_simulations


@dataclass(frozen=True)
class GaugeSource:
    """A problem or a model, as far as one gauge history is concerned.

    Attributes:
        name: The problem's name, or the model's path.
        stored_runs: A model's training runs.
        experiment: Makes further runs; None for another hydrocode.
        failures: A message for each design that `simulate_designs` could not run.
    """

    name: str
    history: str
    description: Description
    prior: ParameterBox
    stored_runs: list[GaugeRun]
    experiment: Experiment | None
    failures: list[str] = field(default_factory=list)

    def simulate_designs(self, designs: list[dict[str, float]], directory: Path) -> list[GaugeRun]:
        """Run `designs`, or read those that `directory` holds. Failed ones are omitted.

        Raises:
            InputError: The solver does not record the history.
        """
        if not self.experiment:
            return []
        paths = []
        new_designs = {}
        for design in designs:
            try:
                self.experiment.build_geometry(design)
            except InvalidDesignError as error:
                self.failures.append(str(error))
                continue
            paths.append(directory / f"{compute_digest([self.experiment.recipe, design])}.hdf5")
            if not paths[-1].exists():
                new_designs[paths[-1].stem] = design
        if new_designs:
            # One frame shows the columns, before any time is spent.
            run = self.experiment.run_simulation(next(iter(new_designs.values())), frames=1)
            _select_history(run.gauge_histories, self.history, self.name)
            self.failures.extend(run_simulations(self.experiment, new_designs, directory).failures)
        return [
            GaugeRun(run.design, _select_history(run.gauge_histories, self.history, self.name))
            for path in filter(Path.exists, paths)
            for run in read_file(path)
        ]


def open_source(
    source: str, history: str, fixed: Mapping[str, float], cells: int | None
) -> GaugeSource:
    """Open a model, whose prior is its trained ranges, or a problem. The options are `infer`'s.

    Raises:
        InputError: `source` is neither, `fixed` is invalid, or a model has no runs and no problem.
    """
    if source in BUILT_IN or not Path(source).is_dir():
        return _open_problem(source, history, fixed, cells)
    if cells:
        raise InputError(f"--cells applies to a problem, but {source} is a model")
    return _open_model(source, history, fixed)


def _open_problem(
    source: str, history: str, fixed: Mapping[str, float], cells: int | None
) -> GaugeSource:
    experiment = Experiment(read_solver_config(source, cells))
    problem = experiment.problem
    problem.validate_parameter_names(fixed)
    ranges = {k: (r.low, r.high) for k, r in problem.ranges.items() if k not in fixed}
    if not ranges:
        raise InputError(f"{source}: has no parameter that is not fixed")
    prior = _create_prior(ranges, fixed)
    return GaugeSource(problem.name, history, experiment.description, prior, [], experiment)


def _open_model(source: str, history: str, fixed: Mapping[str, float]) -> GaugeSource:
    from mstm_tf.models.card import Card
    from mstm_tf.models.model_directory import resolve_model_directory
    from mstm_tf.workflows.design_spaces import create_trained_space
    from mstm_tf.workflows.training_histories import read_training_histories

    card = Card.read(resolve_model_directory(source))
    # The training runs vary the fixed parameters too, so the emulator needs them.
    ranges = create_trained_space(card, source, {}).ranges
    prior = _create_prior(ranges, create_trained_space(card, source, fixed).fixed)
    recipe = card.description.recipe
    experiment = Experiment(recipe) if recipe else None
    runs = [
        GaugeRun(design, _select_history(histories, history, source))
        for design, histories in read_training_histories(card, Path(source), history)
    ]
    if not (runs or experiment):
        raise InputError(
            f"{source}: stores no {history}, and its data set {card.provenance.data_location} is "
            "missing or modified"
        )
    return GaugeSource(source, history, card.description, prior, runs, experiment)


def _create_prior(
    ranges: Mapping[str, tuple[float, float]], fixed: Mapping[str, float]
) -> ParameterBox:
    return ParameterBox(list(ranges), np.array(list(ranges.values())).T, fixed)


def _select_history(histories: GaugeHistories | None, name: str, source: str) -> Reading:
    columns = histories.columns if histories else {}
    names = [key for key, values in columns.items() if np.isfinite(values).all()]
    if not histories or name not in names:
        raise InputError(f"--history: {source} has no {name}; it has {', '.join(names) or 'none'}")
    return Reading(histories.times, columns[name], True)
