"""Options for reading simulation files. A model stores them, to read new files identically."""

from mstm_tf.core.description import Description, Settings


class ReadOptions(Settings, frozen=True):
    """The options of `ingest` that determine the contents of each run.

    Attributes:
        names: Names for the channels that the files leave unnamed.
        axes: The axis order of plain arrays, such as NTCXY.
        description: Overrides the description that the files hold.
        size: The cell counts along x and y to coarsen to.
        may_refine: Whether `size` may exceed a grid's cell counts, as it does for coarse runs.
        every: The stride between the frames that are kept.
        fill: The value that replaces NaN.
        is_material_discrete: Whether `size` treats the material field as IDs. If None, the data
            decide; a data set stores the decision, so that later files are coarsened identically.
    """

    names: list[str] = []
    axes: str | None = None
    description: Description = Description()
    size: tuple[int, int] | None = None
    every: int = 1
    fill: float | None = None
    is_material_discrete: bool | None = None
    may_refine: bool = False
