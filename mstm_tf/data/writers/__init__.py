"""Writers of trajectories. The extension of the output file selects the format."""

from pathlib import Path

from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.extras import import_extra
from mstm_tf.data.writers import pvd, vtkhdf, well

_WRITERS = {".hdf5": well, ".h5": well, ".pvd": pvd, ".vtkhdf": vtkhdf}
"""Modules with the functions `write_trajectory` and `read_owner`."""
SUFFIXES = tuple(_WRITERS)


def validate_output_file(target: Path, owner: str) -> None:
    """Check that `write_run` can write `target`, and would replace only what `owner` wrote.

    Raises:
        InputError: Its extension is unknown, or the format's library is not installed.
        OutputConflictError: It exists, and another command or other inputs produced it.
    """
    writer = _WRITERS.get(target.suffix.lower())
    if not writer:
        raise InputError(f"--out {target}: must end in .hdf5, .pvd or .vtkhdf")
    paths = [target]
    if writer is pvd:
        import_extra("pyvista", target)
        paths.append(pvd.get_frame_directory(target))
    existing = next((path for path in paths if path.exists()), None)
    if existing and writer.read_owner(target) != owner:
        raise OutputConflictError(
            f"{existing}: exists and is not this command's output for the same inputs; "
            "use another --out, or delete it"
        )


def write_run(
    run: Trajectory, target: Path, seed_frame_count: int | None = None, owner: str | None = None
) -> None:
    """Write `run` in the format of the extension of `target`. See `well.write_trajectory`."""
    _WRITERS[target.suffix.lower()].write_trajectory(run, target, seed_frame_count, owner)
