"""The PROBLEM of a campaign: a problem of the built-in solver, or a description of a hydrocode."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from mstm_tf.core.description import ROLES, Description
from mstm_tf.core.description_file import DescriptionFile, Range
from mstm_tf.core.errors import InputError
from mstm_tf.core.files import parse_toml, read_text
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.discovery import find_runs
from mstm_tf.data.errors import ErrorCollector
from mstm_tf.data.readers.base import LazyTrajectory
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.problem import BUILT_IN, RESERVED_NAMES, read_solver_config
from mstm_tf.options import extract_read_options

_RESERVED_NAMES = (*RESERVED_NAMES, "parameters")
_BASE_UNIT_KEYS = ("length", "time")


@dataclass(frozen=True)
class CampaignProblem:
    """The parameters of a campaign, and how its runs are read.

    Attributes:
        source: The PROBLEM argument.
        experiment: The built-in solver's setup; None for a file that describes a hydrocode.
    """

    source: str
    ranges: Mapping[str, Range]
    read_options: ReadOptions
    experiment: Experiment | None

    @property
    def description(self) -> Description:
        """The gauges, regions, roles and units that apply to every run."""
        return self.read_options.description

    def open_runs(self, files: Sequence[Path], designs: Path | None = None) -> list[LazyTrajectory]:
        """Open the runs in `files`, whose parameters may be in the table `designs`.

        Raises:
            InputError: A run is invalid.
        """
        errors = ErrorCollector()
        runs = find_runs(files, self.read_options, designs, errors, parameter_names=self.ranges)
        errors.raise_errors()
        return runs

    def read_run(self, files: Sequence[Path], name: str, design: Mapping[str, float]) -> Trajectory:
        """Read the one run in `files`, which is the simulation of `design`.

        Raises:
            InputError: `files` do not hold exactly one valid run, or that states another design.
        """
        run, *others = self.open_runs(files)
        if others:
            raise InputError(f"{others[0].source}: is a second run for {name}, beside {run.source}")
        for parameter in self.ranges.keys() & run.design.keys():
            bounds = self.ranges[parameter]
            if abs(run.design[parameter] - design[parameter]) > 1e-3 * (bounds.high - bounds.low):
                raise InputError(
                    f"{run.source}: has {parameter}={run.design[parameter]:g}, "
                    f"but {name} has {parameter}={design[parameter]:g}"
                )
        return replace(run.load(), name=name, design=dict(design))


def read_campaign_problem(source: str, cells: int | None) -> CampaignProblem:
    """Read a built-in problem, a problem file, or a file without `layers` for another hydrocode.

    Args:
        cells: The solver's cell count along x; by default, the problem's.

    Raises:
        InputError: The file is invalid, or `cells` does not apply to it.
    """
    is_file = source not in BUILT_IN and Path(source).is_file()
    if is_file and "layers" not in parse_toml(read_text(Path(source)), dict[str, Any], source):
        if cells is not None:
            raise InputError(f"{source}: has no layers, so --cells does not apply")
        return _read_hydrocode_problem(source)
    experiment = Experiment(read_solver_config(source, cells))
    # Each run keeps its own recipe, or the lack of one.
    description = msgspec.structs.replace(experiment.description, recipe=None)
    read_options = ReadOptions(description=description)
    return CampaignProblem(source, experiment.problem.ranges, read_options, experiment)


def _read_hydrocode_problem(source: str) -> CampaignProblem:
    file = DescriptionFile.read(source)
    for name in file.ranges:
        if not name.isidentifier() or name.casefold() in _RESERVED_NAMES:
            raise InputError(f"{source}: {name!r} cannot name a design parameter")
        # Parameters and fields share one table of units.
        if name in (*_BASE_UNIT_KEYS, *map(file.get_field_name, ROLES)):
            raise InputError(
                f"{source}: {name!r} names a field or a coordinate; rename it design_{name}"
            )
    return CampaignProblem(source, file.ranges, extract_read_options(file, source), None)
