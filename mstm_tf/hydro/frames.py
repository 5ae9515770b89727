"""Converting the solver's fields to a stored frame."""

from collections.abc import Mapping

import numpy as np

from mstm_tf.core.description import ROLES, Description
from mstm_tf.core.resample import Resampler
from mstm_tf.hydro.formulas import evaluate_formula
from mstm_tf.hydro.limits import MOTION_FILL, compute_fill_ramp
from mstm_tf.hydro.materials import Material
from mstm_tf.hydro.schema import Problem

# Below this fill, a stored cell's indicator ramps down to 0.
_INDICATOR_FILL = 0.05


class FrameBuilder:
    """Averages the solver's fields onto the stored grid, and derives the material indicator.

    Args:
        problem: Supplies the materials and the stored grid.
        solver_shape: The solver's cell counts along x and y.
        description: Supplies the geometry.
    """

    def __init__(
        self, problem: Problem, solver_shape: tuple[int, int], description: Description
    ) -> None:
        materials = problem.material_names
        formulas = problem.indicator or {
            name: index / len(materials) for index, name in enumerate(materials, 1)
        }
        self._indicators = [
            evaluate_formula(formulas[name], {}, f"{name}'s indicator", 0, 1e6)
            for name in materials
        ]
        self._stored_shape = problem.stored_shape
        self._resampler = Resampler(solver_shape, problem.stored_shape, ROLES, description)

    def build_frame(
        self, fields: Mapping[str, np.ndarray], materials: Mapping[str, Material]
    ) -> np.ndarray:
        """Convert the result of `Solver.compute_fields` to a frame of shape (x, y, field)."""
        partials = fields["partials"]
        if partials.shape[1:] != self._stored_shape:
            partials = self._resampler.average_by_volume(partials)
        specific_volumes = [1 / material.density for material in materials.values()]
        weights = np.array([specific_volumes, self._indicators, [1] * len(partials)], np.float32)
        sums = weights @ partials.reshape(len(partials), -1)
        fill, indicator_sum, density = sums.reshape(3, *self._stored_shape)
        # Rounding can leave a cold cell's energy slightly negative.
        fields = {
            **fields,
            "energy": np.maximum(fields["energy"], 0),
            "material": fields["density"],
        }
        frame = self._resampler(np.array([fields[name] for name in ROLES]).transpose(1, 2, 0))
        indicator = indicator_sum / density * compute_fill_ramp(fill, _INDICATOR_FILL)
        frame[..., ROLES.index("material")] = indicator
        motion_ramp = compute_fill_ramp(fill, MOTION_FILL)
        for name in ("temperature", "velocity_x", "velocity_y"):
            frame[..., ROLES.index(name)] *= motion_ramp
        return frame
