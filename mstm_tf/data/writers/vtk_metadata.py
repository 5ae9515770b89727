"""What VTK files hold in their field data, besides the time."""

import msgspec

from mstm_tf.core.description import Description
from mstm_tf.core.trajectory import Trajectory

METADATA_ARRAY = "mstm_metadata"


class RunMetadata(msgspec.Struct, frozen=True):
    """The JSON text in `METADATA_ARRAY`, from which a reader restores the run."""

    description: Description
    design: dict[str, float]
    seed_frame_count: int | None


def format_text_arrays(run: Trajectory, seed_frame_count: int | None) -> dict[str, str]:
    """Return the text of each array of field data, by name."""
    design = {name: float(value) for name, value in run.design.items()}
    metadata = RunMetadata(run.description, design, seed_frame_count and int(seed_frame_count))
    arrays = {METADATA_ARRAY: msgspec.json.encode(metadata).decode()}
    if units := run.description.units:
        arrays["units"] = "; ".join(f"{name}: {unit}" for name, unit in units.items())
    return arrays
