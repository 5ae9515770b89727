"""The solver's limits and thresholds. Importing them does not import Numba."""

import numpy as np

MIN_CELLS = 8
MAX_CELLS = 2048
"""The limit on the cell count along each axis."""
MAX_MATERIALS = 8
MAX_BLOCKS = 1000
"""The limit on the number of layers and inserts."""
MAX_RUN_BYTES = 16_000_000_000
"""The limit on the size of a run's stored frames."""
VOID_FILL = np.float32(1e-6)
"""Void is material at this fraction of its solid density."""

# A stored cell's velocity and temperature ramp down to 0 between these two fills.
MOTION_FILL = 0.01
EMPTY_FILL = 1e-5


def compute_fill_ramp(fill: np.ndarray | np.float32, full_fill: float) -> np.ndarray:
    """Return a factor that rises from 0 in an empty cell to 1 at `full_fill`."""
    return np.minimum(np.maximum((fill - EMPTY_FILL) / (full_fill - EMPTY_FILL), 0.0), 1.0)
