"""The runs that the page can show, each identified by a key.

model:porosity=0.5,angle=20     the prediction of a design
solver:porosity=0.5,angle=20    its simulation, once `SolverChecks` has finished it
file:NAME                       a run on disk
seed:NAME                       the prediction from the first frames of that run
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from mstm_tf.analysis.measurement import define_run_quantities
from mstm_tf.analysis.quantities import Quantity, Value, compute_quantities
from mstm_tf.core.errors import InputError
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.reporting.explorer.checks import SolverChecks

if TYPE_CHECKING:
    from mstm_tf.prediction.model import Model

_CACHED_RUN_COUNT = 4


class CatalogResult(NamedTuple):
    """A run with its quantities, in the data's units.

    Attributes:
        estimates: The (value, low, high) of each quantity. The bounds are NaN without an interval.
        seed_length: For a prediction, the number of leading frames that are not predicted.
        coverage_percent: For a prediction, the nominal coverage of its intervals.
    """

    run: Trajectory
    quantities: Mapping[str, Quantity]
    estimates: Mapping[str, tuple[Value, Value, Value]]
    seed_length: int | None = None
    coverage_percent: int | None = None


class RunCatalog:
    """Predicts, reads and caches the runs of a model, of simulation files, or of both.

    Args:
        title: Names the input on the page.
        runs: The page opens at the first one if `is_ranked`, or if there is no model.
        is_ranked: Whether `runs` are a campaign's, best first.
    """

    def __init__(
        self,
        title: str,
        model: Model | None,
        runs: Sequence[LazyTrajectory],
        is_ranked: bool = False,
    ) -> None:
        self.title = title
        self.model = model
        self.runs = {run.name: run for run in runs}
        self.is_ranked = is_ranked
        self.description = model.card.description if model else runs[0].description
        self.fields = tuple(model.card.fields if model else runs[0].fields)
        self.checks = SolverChecks()
        self.load_result = lru_cache(_CACHED_RUN_COUNT)(self._compute_result)

    @property
    def supports_designs(self) -> bool:
        """Whether any design can be set up. Otherwise the page selects among `runs`."""
        return bool(self.model and self.description.recipe)

    def get_model(self) -> Model:
        """Return the model, or raise `InputError` if there is none."""
        if not self.model:
            raise InputError(f"{self.title}: has no model")
        return self.model

    def parse_design(self, key: str) -> dict[str, float]:
        """Return the design of a `model:` or `solver:` key, in the order of the problem's ranges.

        Raises:
            InputError: It does not give a value in its trained range for each parameter.
        """
        model = self.get_model()
        pairs = (pair.partition("=") for pair in key.partition(":")[2].split(","))
        texts = {name: text for name, _, text in pairs}
        design = {}
        for name in model.experiment.problem.ranges:
            low, high = model.ranges[name]
            try:
                design[name] = float(texts.get(name, ""))
            except ValueError:
                design[name] = math.nan
            if not low <= design[name] <= high:
                raise InputError(f"{name} must be {low:.4g} to {high:.4g}, got {texts.get(name)}")
        return design

    def predict_frames(self, key: str, frame_count: int) -> Trajectory:
        """Predict only the first `frame_count` frames of a `model:` or `seed:` key."""
        model = self.get_model()

        from mstm_tf.reporting.explorer.predictions import predict_first_frames

        return predict_first_frames(model, self._get_start(key), frame_count)

    def _compute_result(self, key: str) -> CatalogResult:
        if key.startswith("file:"):
            return _measure_run(self._get_file(key).load())
        if key.startswith("solver:"):
            return _measure_run(self.checks.get_run(self.parse_design(key)))
        model = self.get_model()

        # Imported here, so that simulation files open without TensorFlow.
        from mstm_tf.analysis.conformal import COVERAGE_PERCENT
        from mstm_tf.reporting.explorer.predictions import predict_whole_run

        (run, estimates), seed_length = predict_whole_run(model, self._get_start(key))
        return CatalogResult(run, model.quantities, estimates, seed_length, COVERAGE_PERCENT)

    def _get_start(self, key: str) -> LazyTrajectory | dict[str, float]:
        return self._get_file(key) if key.startswith("seed:") else self.parse_design(key)

    def _get_file(self, key: str) -> LazyTrajectory:
        name = key.partition(":")[2]
        if name not in self.runs:
            raise InputError(f"{self.title}: has no run named {name}")
        return self.runs[name]


def _measure_run(run: Trajectory) -> CatalogResult:
    quantities = define_run_quantities(run)
    values = compute_quantities(quantities, run)
    return CatalogResult(run, quantities, {k: (v, math.nan, math.nan) for k, v in values.items()})
