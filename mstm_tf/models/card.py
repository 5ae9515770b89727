"""The schema of `model.json`: everything about a model except its weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from mstm_tf.core.description import Description, SolverConfig
from mstm_tf.core.errors import InputError
from mstm_tf.core.files import CARD_FILE, parse_stored_json
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.models.base import Budget, NetworkSpec, TrainingConfig
from mstm_tf.models.constraints import ConstraintConfig
from mstm_tf.models.migrations import migrate_card
from mstm_tf.models.normalization import FrameSpec, Normalizer
from mstm_tf.models.registry import Architecture

FORMAT_VERSION = 4

IntervalKind = Literal["factor", "share", "amount"]


class Interval(msgspec.Struct, frozen=True):
    """A prediction interval.

    Attributes:
        kind: `factor` runs from the prediction divided by 1 + `width` to the prediction multiplied
            by it. `share` extends `width` times a history's peak to either side, and `amount`
            extends `width` in the quantity's units.
    """

    kind: IntervalKind
    width: float


class Calibration(msgspec.Struct, frozen=True):
    """Prediction intervals by quantity, with the fingerprints of their weights and runs.

    Attributes:
        has_emulator: Whether quantities come from the stored emulator, and intervals widen away
            from its runs. Otherwise they come from the network's frames.
    """

    weights_fingerprint: str = msgspec.field(name="weights")
    run_fingerprints: list[str] = msgspec.field(name="runs")
    intervals: dict[str, Interval]
    has_emulator: bool = False


class CoarseConfig(msgspec.Struct, frozen=True):
    """The coarse runs that a corrector was trained with.

    Attributes:
        recipe: How the built-in solver makes them; None if they are another code's.
        has_gauge_histories: Whether they all had recorded gauge histories.
        data_location: The path or URL of their data set.
        data_identity: Its `Manifest.identity`.
    """

    recipe: SolverConfig | None
    has_gauge_histories: bool
    data_location: str
    data_identity: str


class Provenance(msgspec.Struct, frozen=True):
    """How a model was trained.

    Attributes:
        package_version: The release of mstm-tf that started the training.
        data_location: The path or URL of the training data set.
        data_identity: Its `Manifest.identity`.
        seen_fingerprints: Identifies every run that the weights were trained or validated on.
        inherited_fingerprints: Those of them that the initial model had seen.
        steps: The number of optimizer steps.
        minutes: The cumulative training time.
        budget: The latest budget, which a resumed run keeps by default.
    """

    package_version: str = msgspec.field(name="mstm_tf")
    data_location: str = msgspec.field(name="data")
    data_identity: str
    seen_fingerprints: list[str] = msgspec.field(name="seen")
    training: TrainingConfig
    inherited_fingerprints: list[str] = msgspec.field(default=[], name="inherited")
    steps: int = 0
    minutes: float = 0.0
    budget: Budget | None = None


class Card(msgspec.Struct, frozen=True, kw_only=True):
    """A model's metadata.

    Attributes:
        format_version: The version of this schema.
        architecture: The network's name and settings.
        fields: The field names, in the order of the last axis of a frame.
        grid_shape: The cell counts along x and y.
        window: The number of seed frames.
        frame_count: The length of the longest training run.
        design: The parameters that varied in training, in the order of the `design` input.
        design_scaling: For each of those, the values that map to −1 and 1.
        visible_parameters: Those that the network does not get, since the initial state shows them
            and it would use them to memorize its few runs.
        ranges: The valid (low, high) of every parameter of the data, including the grid spacing.
        training_parameters: Each parameter's value in each training run. Empty for a model that
            was trained before format version 3.
        minimum: Each field's minimum over the training runs, which is normalized to 0.
        maximum: Its maximum, which is normalized to 1.
        mean: Its mean.
        deviation: Its standard deviation.
        change: Its root mean square difference between consecutive frames.
        non_negative: The fields that predictions keep at or above zero.
        conserves_mass: Whether predictions keep the total mass constant.
        reach: The radius of the quiescence constraint in cells, if that applies.
        has_gauge_histories: Whether every run of the data set had recorded gauge histories.
        recorded_gauges: The gauges whose pressure those hold, with or without a pressure field.
        coarse: For a corrector, the source of its coarse runs.
        scores: The metrics on the test runs.
        calibration: The prediction intervals.
        description: The geometry, boundaries, units and zones of the data.
        read_options: The options with which the training files were read.
        splits: The run names of each split.
        provenance: The release, the data set and the settings of the training.
    """

    format_version: int = FORMAT_VERSION
    architecture: Architecture
    fields: list[str]
    grid_shape: tuple[int, int] = msgspec.field(name="cells")
    window: int
    frame_count: int = msgspec.field(name="frames")
    design: list[str]
    design_scaling: list[tuple[float, float]]
    visible_parameters: list[str] = []
    ranges: dict[str, tuple[float, float]]
    training_parameters: dict[str, list[float]] = {}
    minimum: list[float]
    maximum: list[float]
    mean: list[float]
    deviation: list[float]
    change: list[float]
    non_negative: list[str]
    conserves_mass: bool
    reach: int | None = None
    has_gauge_histories: bool = False
    recorded_gauges: list[str] = []
    coarse: CoarseConfig | None = None
    scores: dict[str, Any] = {}
    calibration: Calibration | None = None
    description: Description
    read_options: ReadOptions = msgspec.field(name="reading")
    splits: dict[str, list[str]]
    provenance: Provenance

    @classmethod
    def read(cls, directory: str | Path) -> Card:
        """Read the card in a run directory or an export, and migrate it to the current format.

        Raises:
            InputError: There is no card, or it needs a newer release.
            StorageError: The card is corrupt.
        """
        path = Path(directory, CARD_FILE)
        if not path.is_file():
            raise InputError(f"{directory}: not a run directory or an export (no {CARD_FILE})")
        card = parse_stored_json(path.read_bytes(), cls, FORMAT_VERSION, path)
        return msgspec.structs.replace(migrate_card(card), format_version=FORMAT_VERSION)

    @property
    def frame_spec(self) -> FrameSpec:
        """The layout and normalization of the model's frames."""
        statistics = (self.minimum, self.maximum, self.mean, self.deviation, self.change)
        normalizer = Normalizer(*statistics, row_length=self.grid_shape[1])
        return FrameSpec(self.fields, self.grid_shape, self.description, normalizer)

    @property
    def network_spec(self) -> NetworkSpec:
        """The values that the network is built from."""
        constraints = ConstraintConfig(self.non_negative, self.conserves_mass, self.reach)
        return NetworkSpec(self.frame_spec, self.window, len(self.network_design), constraints)

    @property
    def network_design(self) -> list[str]:
        """The parameters that the network takes, in order."""
        return [name for name in self.design if name not in self.visible_parameters]

    @property
    def coarse_read_options(self) -> ReadOptions:
        """Reads coarse files as the fine ones were read, and resamples them onto the same grid."""
        return msgspec.structs.replace(self.read_options, size=self.grid_shape, may_refine=True)

    @property
    def has_true_peaks(self) -> bool:
        """Whether predicted peaks can be checked against recorded or simulated true ones."""
        return self.has_gauge_histories or self.description.recipe is not None

    def design_matrix(self, designs: Sequence[Mapping[str, float]]) -> np.ndarray:
        """Arrange each run's parameters as the `design` input takes them.

        Returns:
            float32, shape (run, parameter).

        Raises:
            InputError: A parameter is missing.
        """
        missing = sorted({name for name in self.design for design in designs if name not in design})
        if missing:
            raise InputError(f"the model needs a value for {', '.join(missing)}")
        return np.array([[design[name] for name in self.design] for design in designs], np.float32)
