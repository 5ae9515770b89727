"""The schema of problem files: a layered target whose dimensions are formulas."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta

from mstm_tf.core.description import ROLES, Geometry, Settings, Side, Zone, validate_regions
from mstm_tf.core.description_file import Range
from mstm_tf.core.errors import InputError
from mstm_tf.hydro.formulas import Formula
from mstm_tf.hydro.limits import MAX_BLOCKS, MAX_CELLS, MAX_MATERIALS, MAX_RUN_BYTES, MIN_CELLS
from mstm_tf.hydro.material_definitions import MaterialDefinition
from mstm_tf.hydro.materials import MATERIALS

VOID = "void"


class Lattice(Settings, frozen=True):
    """A square lattice of struts, whose width follows from the porosity.

    Attributes:
        pitch: The distance between struts, in cm.
        angle: The lattice's rotation, in degrees.
    """

    pitch: Formula
    angle: Formula = 0.0


class Crush(Settings, frozen=True):
    """The P-α constants of a porous block.

    Attributes:
        elastic_limit: The pressure at which compaction starts, in GPa.
        solid_pressure: The pressure at which it ends, in GPa.
        sound_speed: That of the uncrushed material, in km/s. By default the solid's.
    """

    elastic_limit: Formula
    solid_pressure: Formula
    sound_speed: Formula | None = None


class Block(Settings, frozen=True, kw_only=True):
    """Void, or material that is solid, evenly porous, or cut into a lattice of that porosity.

    Attributes:
        material: `Al`, `Cu`, `LiF`, `Ta`, `W`, `void`, or a name in `[materials]`.
        thickness: The size along x, in cm.
        porosity: The void fraction.
        lattice: Resolves the pores as a lattice of struts.
        crush: Makes unresolved pores resist compaction. Without it, they close freely.
    """

    material: str
    thickness: Formula
    porosity: Formula = 0.0
    lattice: Lattice | None = None
    crush: Crush | None = None

    def __post_init__(self) -> None:
        if self.lattice and self.crush:
            raise ValueError("`crush` is for unresolved pores, and cannot be used with `lattice`")


class Insert(Block, frozen=True, kw_only=True):
    """A block inside a layer, which moves with it.

    Attributes:
        height: The upper bound along y, in cm.
        depth: The distance behind the layer's front, in cm.
        base: The lower bound along y, in cm.
    """

    height: Formula
    depth: Formula = 0.0
    base: Formula = 0.0


class Layer(Block, frozen=True, kw_only=True):
    """A block over the domain's whole height.

    Attributes:
        speed: The initial velocity along x, in cm/µs.
        inserts: Blocks that replace parts of the layer.
    """

    speed: Formula = 0.0
    inserts: list[Insert] = []


class Problem(Settings, frozen=True, kw_only=True):
    """The contents of a problem file.

    Attributes:
        name: The prefix of the runs' file names.
        duration: The time of the last frame, in µs.
        frames: The number of stored frames.
        layers: The target, in order along x. The domain is as long as the layers.
        geometry: An axisymmetric problem has its axis at y = 0.
        height: The domain's size along y, in cm. A 1D problem needs none.
        stored_cells: The stored grid: `N` for N × N, or `[NX, NY]`. `[NX, 1]` is a 1D problem,
            which can have no inserts or lattices.
        cells: The solver's cell count along x, unless `--cells` is given; the count along y keeps
            the stored grid's ratio. By default 240 if `stored_cells` is `N`, and otherwise 4 × NX,
            or 8 × NX in 1D.
        align_steps: Whether the time steps end on each frame. If not, each frame is an extra step
            from the solution, which then does not depend on `frames`. By default true if
            `stored_cells` is `N`.
        ranges: The design parameters, by name.
        sides: The boundary conditions. A side that is not named is a wall.
        materials: Further materials, by name.
        indicator: Each material's value in the `material` field. By default they are evenly spaced
            up to 1.
        material_bounds: The (low, high) values of that field that IoU and the material averages
            cover.
        gauges: The zones whose histories are recorded at every time step, by name.
        regions: The zones in which energy, temperature and mass are measured, by name.
    """

    name: str
    duration: Formula
    frames: Annotated[int, Meta(ge=2, le=10_000)]
    layers: Annotated[list[Layer], Meta(min_length=1)]
    geometry: Geometry = "planar"
    height: Formula | None = None
    # msgspec 0.23 crashes on a union of a constrained int and a tuple, so `Meta` cannot check this.
    stored_cells: int | tuple[int, int] = 60
    cells: Annotated[int, Meta(ge=MIN_CELLS, le=MAX_CELLS)] | None = None
    align_steps: bool | None = None
    ranges: dict[str, Range] = {}
    sides: dict[Side, Literal["wall", "open"]] = {}
    materials: dict[str, MaterialDefinition] = {}
    indicator: dict[str, Formula] = {}
    material_bounds: tuple[float, float] | None = None
    gauges: dict[str, Zone] = {}
    regions: dict[str, Zone] = {}

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]*", self.name):
            raise ValueError(f"name = {self.name!r} names files: use only letters, digits, _ and -")
        for name in self.ranges:
            if not name.isidentifier() or name in ("dx", "dy", "dt"):
                raise ValueError(f"{name!r} cannot name a design parameter")
        validate_regions(self.regions)
        self._validate_size()
        self._validate_materials()
        self._validate_dimensions()

    def _validate_size(self) -> None:
        nx, ny = self.stored_shape
        if not (4 <= nx <= MAX_CELLS and 1 <= ny <= MAX_CELLS):
            raise ValueError(
                f"stored_cells must be 4 to {MAX_CELLS} along x and 1 to {MAX_CELLS} along y, "
                f"got [{nx}, {ny}]"
            )
        if (block_count := len(self._blocks)) > MAX_BLOCKS:
            raise ValueError(
                f"{block_count:,} layers and inserts exceed the limit of {MAX_BLOCKS:,}"
            )
        run_bytes = 4 * len(ROLES) * self.frames * nx * ny
        if run_bytes > MAX_RUN_BYTES:
            raise ValueError(
                f"frames = {self.frames} and stored_cells = {self.stored_cells} need "
                f"{run_bytes / 1e9:,.0f} GB a run, above the limit of {MAX_RUN_BYTES / 1e9:g} GB"
            )

    def _validate_materials(self) -> None:
        known_names = dict.fromkeys([*MATERIALS, *self.materials, VOID])
        for name in [*self.material_names, *self.indicator]:
            if name not in known_names:
                raise ValueError(f"unknown material {name!r}; known are {', '.join(known_names)}")
        if not 0 < (material_count := len(self.material_names)) <= MAX_MATERIALS:
            raise ValueError(
                f"the solver needs 1 to {MAX_MATERIALS} materials, got {material_count}"
            )
        if self.indicator and (missing := set(self.material_names) - self.indicator.keys()):
            raise ValueError(f"[indicator] has no value for {', '.join(sorted(missing))}")
        for block in filter(self.is_void, self._blocks):
            if block.porosity or block.lattice or block.crush:
                raise ValueError("void cannot have `porosity`, `lattice` or `crush`")

    def _validate_dimensions(self) -> None:
        if self.geometry == "axisymmetric" and self.sides.get("y_low") == "open":
            raise ValueError("y_low is the axis of symmetry, and cannot be open")
        if not self.is_1d:
            if self.height is None:
                raise ValueError("`height` is required, unless stored_cells is [N, 1]")
        elif "open" in (self.sides.get("y_low"), self.sides.get("y_high")) or any(
            layer.inserts or layer.lattice for layer in self.layers
        ):
            raise ValueError(
                "inserts, lattices and open y sides need more than one cell along y in stored_cells"
            )

    @property
    def _blocks(self) -> list[Block]:
        return [block for layer in self.layers for block in (layer, *layer.inserts)]

    @property
    def stored_shape(self) -> tuple[int, int]:
        """The stored grid's cell counts along x and y."""
        if isinstance(self.stored_cells, int):
            return (self.stored_cells, self.stored_cells)
        return self.stored_cells

    @property
    def is_1d(self) -> bool:
        """Whether the grid has one cell along y."""
        return self.stored_shape[1] == 1

    @property
    def has_aligned_steps(self) -> bool:
        """Whether time steps end on each frame. Otherwise they do not depend on `frames`."""
        if self.align_steps is None:
            return isinstance(self.stored_cells, int)
        return self.align_steps

    @property
    def default_cells(self) -> int:
        """The solver's cell count along x, where `--cells` is not given."""
        if self.cells or isinstance(self.stored_cells, int):
            return self.cells or 240
        refinement = min(8 if self.is_1d else 4, MAX_CELLS // max(self.stored_shape))
        return refinement * self.stored_shape[0]

    @property
    def material_names(self) -> list[str]:
        """The materials in the target, in order of appearance. Void is not one."""
        solid_blocks = (block for block in self._blocks if not self.is_void(block))
        return list(dict.fromkeys(block.material for block in solid_blocks))

    def is_void(self, block: Block) -> bool:
        """Return whether `block` is void, and not a material that the file defines by that name."""
        return block.material == VOID and VOID not in self.materials

    def validate_parameter_names(self, design: Mapping[str, float]) -> None:
        """Raise `InputError` if `design` has a parameter that this problem does not have."""
        for name in design:
            if name not in self.ranges:
                known_names = ", ".join(self.ranges) or "none"
                raise InputError(f"{self.name} has no parameter {name!r}; it has {known_names}")
