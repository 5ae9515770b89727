"""Space-filling samples of a design space."""

import numpy as np


def sample_unit_cube(dimension: int, count: int, seed: int) -> np.ndarray:
    """Draw the first points of a scrambled Sobol sequence.

    Args:
        dimension: The number of parameters.
        count: The number of points. A larger count keeps the points of a smaller one.
        seed: The random seed of the scrambling.

    Returns:
        Coordinates in [0, 1), shape (count, dimension).
    """
    # Imported here, because it would double the start-up time of each simulation worker.
    from scipy.stats import qmc

    return qmc.Sobol(dimension, rng=seed).random_base2((count - 1).bit_length())[:count]
