"""The schema of the TOML file that `--describe` and `campaign` take for another hydrocode."""

import math
from pathlib import Path

from mstm_tf.core.description import Description, Settings
from mstm_tf.core.files import parse_toml, read_text
from mstm_tf.core.read_options import ReadSettings


class Range(Settings, frozen=True):
    """The interval over which a design parameter is sampled.

    Attributes:
        low: The lower bound.
        high: The upper bound.
        units: The parameter's unit; `1` is a pure number.
    """

    low: float
    high: float
    units: str = "1"

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"low must be below high, got {self.low:g} and {self.high:g}")


class Layout(Settings, frozen=True):
    """The read options of `ingest`."""

    names: list[str] = []
    axes: str | None = None
    size: tuple[int, int] | None = None
    every: int = 1
    fill: float | None = None


class DescriptionFile(Description, frozen=True):
    """A description, with the settings for reading the runs.

    Attributes:
        reading: What the files leave open.
        layout: The options `names`, `axes`, `size`, `every` and `fill`. Options override it.
        ranges: The design parameters, by name. Commands other than `campaign` use only the units.
    """

    reading: ReadSettings = ReadSettings()
    layout: Layout = Layout()
    ranges: dict[str, Range] = {}

    @classmethod
    def read(cls, path: str | Path) -> DescriptionFile:
        """Read the file at `path`, or raise `InputError`."""
        return parse_toml(read_text(Path(path)), cls, path)

    @property
    def description(self) -> Description:
        """Its keys of `Description`, whose units include those of `ranges`."""
        keys = {key: getattr(self, key) for key in Description.__struct_fields__}
        units = {name: bounds.units for name, bounds in self.ranges.items() if bounds.units != "1"}
        keys["units"] = units | self.units
        return Description(**keys)
