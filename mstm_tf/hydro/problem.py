"""Reading and validating problem files."""

import keyword
from importlib import resources
from pathlib import Path

from mstm_tf.core.description import SolverConfig
from mstm_tf.core.errors import InputError
from mstm_tf.core.files import parse_toml, read_text
from mstm_tf.core.gauges import GAUGE_COLUMN_SUFFIXES
from mstm_tf.hydro.designs import list_corner_designs
from mstm_tf.hydro.geometry import TargetGeometry
from mstm_tf.hydro.schema import Problem

__all__ = [
    "BUILT_IN",
    "RESERVED_NAMES",
    "UNITS",
    "Problem",
    "read_problem_text",
    "read_solver_config",
]

BUILT_IN = ("porous", "lattice", "flyer", "absorber", "mosaic")
UNITS = {
    "length": "cm",
    "time": "µs",
    "density": "g/cm³",
    "pressure": "Mbar",
    "energy": "Mbar",
    "material": "1",
    "temperature": "K",
    "velocity_x": "cm/µs",
    "velocity_y": "cm/µs",
}

RESERVED_NAMES = ("name", "feasible", "reason", "note", "dx", "dy", "dt")
_GAUGE_QUANTITIES = ("transmitted_pressure", "impulse", "arrival_time", "peak_velocity")
_REGION_QUANTITIES = (
    "kinetic_energy_dissipated",
    "peak_temperature",
    "max_temperature",
    "areal_mass",
    *(f"mass_averaged_{role}" for role in ("pressure", "temperature", "density")),
)
_COLUMN_SUFFIXES = ("", "_low", "_high", "_solver")


def read_problem_text(source: str | Path) -> str:
    """Return the TOML text of a built-in problem, by name, or of a problem file.

    Stored runs and models hold this text. The checks that are made here, and not by `Problem`,
    therefore do not stop a stored model from opening.

    Raises:
        InputError: `source` is neither, or the file is not a valid problem.
    """
    if source in BUILT_IN:
        return (resources.files("mstm_tf.hydro") / f"problems/{source}.toml").read_text("utf-8")
    if not Path(source).is_file():
        raise InputError(f"{source}: not {', '.join(BUILT_IN)} or a problem file")
    text = read_text(Path(source))
    problem = parse_toml(text, Problem, source)
    try:
        _validate_range_names(problem)
        _validate_geometry(problem)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    return text


def read_solver_config(
    source: str | Path, cells: int | None = None, strength: bool = True
) -> SolverConfig:
    """Return the settings for `read_problem_text(source)`, by default on the problem's own grid."""
    text = read_problem_text(source)
    default_cells = parse_toml(text, Problem, source).default_cells
    return SolverConfig(text, default_cells if cells is None else cells, strength)


def _validate_range_names(problem: Problem) -> None:
    """Raise `InputError` if a parameter's name would collide with a column of an output table."""
    quantities = [*_GAUGE_QUANTITIES, *_REGION_QUANTITIES]
    for gauge in problem.gauges:
        quantities += [f"{gauge}_{name}" for name in _GAUGE_QUANTITIES + GAUGE_COLUMN_SUFFIXES]
    for region in problem.regions:
        quantities += [f"{region}_{name}" for name in _REGION_QUANTITIES]
    columns = [name + suffix for name in quantities for suffix in _COLUMN_SUFFIXES]
    # Design tables ignore the case of their headers.
    used_names = {name.casefold() for name in (*RESERVED_NAMES, *columns)}
    for name, bounds in problem.ranges.items():
        # Parameters and fields share one table of units.
        if name in UNITS and bounds.units not in ("1", UNITS[name]):
            raise InputError(f"parameter {name!r} must be in {UNITS[name]}; convert or rename it")
        if keyword.iskeyword(name):
            raise InputError(f"parameter {name!r} is a reserved word in formulas; rename it")
        if name.casefold() in used_names:
            raise InputError(
                f"parameter {name!r} collides with a quantity, column or other parameter; "
                f"rename it, for example to layer_{name.casefold()}"
            )
        used_names.add(name.casefold())


def _validate_geometry(problem: Problem) -> None:
    """Raise `InputError` if neither the center of the ranges nor any corner can be built."""
    center = {name: (bounds.low + bounds.high) / 2 for name, bounds in problem.ranges.items()}
    errors = []
    for design in [center, *list_corner_designs(problem)]:
        try:
            TargetGeometry(problem, design).validate_zones()
        except InputError as error:
            errors.append(error)
        else:
            return
    raise errors[0]
