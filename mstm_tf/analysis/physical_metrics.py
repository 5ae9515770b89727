"""Errors in physical terms: statistics inside the material, conservation, and quiescence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mstm_tf.analysis.masking import clear_masked_cells
from mstm_tf.core.trajectory import COVERAGE_FIELD
from mstm_tf.models.normalization import FrameSpec
from mstm_tf.models.quiescence import QUIESCENT_THRESHOLD, compute_activity_gate

PHYSICAL_CHECKS = ("mass_error", "energy_drift", "momentum_drift", "resting_error")
_GATE_CHUNK_LENGTH = 12
"""The gate is computed for this many frames at a time, since waves soon reach every cell."""


def compute_masked_statistics(
    frame_spec: FrameSpec, truth: np.ndarray, prediction: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute the quantities of the paper's appendix E, over the true material mask.

    The paper calls its masked means mass-averaged. Here `masked_mean` weights cells equally, and
    `mass_average` weights them by their own density and volume.

    Args:
        truth: Physical fields, shape (time, x, y, field).
        prediction: The same shape.

    Returns:
        Arrays (time, field) in physical units, NaN where the mask is empty; `mask_iou` and
        `mask_empty` have shape (time,). Empty if the description does not define the mask.
    """
    material = frame_spec.get_field_index("material")
    density = frame_spec.get_field_index("density")
    if material is None or not frame_spec.description.material_bounds:
        return {}
    low, high = frame_spec.description.material_bounds
    indicators = (frames[..., material].reshape(len(frames), -1) for frames in (truth, prediction))
    mask, predicted_mask = ((low <= values) & (values <= high) for values in indicators)
    if COVERAGE_FIELD in frame_spec.fields:
        is_covered = truth[..., frame_spec.fields.index(COVERAGE_FIELD)].reshape(mask.shape) > 0
        mask &= is_covered
        predicted_mask &= is_covered
    # The masked cells of all frames are concatenated, as (field, cell).
    cell_indices = np.flatnonzero(mask)
    counts = mask.sum(1)
    true_cells, predicted_cells = (
        frames.reshape(mask.size, -1).take(cell_indices, 0).T.astype(np.float64, order="C")
        for frames in (truth, prediction)
    )

    def sum_by_frame(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(values), len(counts)))
        sums[:, counts > 0] = np.add.reduceat(values, (counts.cumsum() - counts)[counts > 0], 1)
        return sums.T

    def average_by_frame(values: np.ndarray) -> np.ndarray:
        return _divide_or_nan(sum_by_frame(values), counts[:, None])

    iou = _divide_or_nan((mask & predicted_mask).sum(1), (mask | predicted_mask).sum(1))
    result: dict[str, Any] = {"mask_iou": iou, "mask_empty": counts == 0}
    volumes = frame_spec.volume_fractions
    for name, cells in (("true", true_cells), ("predicted", predicted_cells)):
        mean = average_by_frame(cells)
        deviations = cells - mean.T.repeat(counts, 1)
        result[f"masked_mean_{name}"] = mean
        result[f"masked_std_{name}"] = np.sqrt(average_by_frame(deviations**2))
        if density is not None and volumes is not None:
            masses = cells[[density]] * volumes.take(cell_indices % volumes.size)
            mass_average = _divide_or_nan(sum_by_frame(cells * masses), sum_by_frame(masses))
            result[f"mass_average_{name}"] = mass_average
    mse = average_by_frame((predicted_cells - true_cells) ** 2)
    true_rms = np.sqrt(average_by_frame(true_cells**2))
    return result | {
        "masked_difference": average_by_frame(np.abs(predicted_cells - true_cells)),
        "masked_rmse": np.sqrt(mse),
        "masked_relative_rmse": _divide_or_nan(np.sqrt(mse), true_rms),
        "masked_r2": 1 - _divide_or_nan(mse, result["masked_std_true"] ** 2),
    }


def compute_history_error(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Return the relative L1 error (field,) of histories (time, field), ignoring NaN."""
    return _divide_or_nan(np.nansum(np.abs(prediction - truth), 0), np.nansum(np.abs(truth), 0))


def compute_drifts(
    frame_spec: FrameSpec, truth: np.ndarray, prediction: np.ndarray
) -> dict[str, np.ndarray]:
    """Compare the total energy and momentum of `prediction` with those of `truth`.

    Walls and open sides change the true totals too, so the first frame is no valid reference.

    Args:
        truth: Physical fields, shape (time, x, y, field).
        prediction: The same shape.

    Returns:
        Each absolute difference over the largest true total, shape (time,), if it is defined.
    """
    axis = frame_spec.description.impact_axis
    velocity = axis and frame_spec.get_field_index("velocity_x" if axis == "x" else "velocity_y")
    factors_by_name = {
        "energy_drift": [frame_spec.get_field_index("energy")],
        "momentum_drift": [frame_spec.get_field_index("density"), velocity],
    }
    volumes = frame_spec.volume_fractions
    drifts = {}
    for name, factors in factors_by_name.items():
        if volumes is not None and None not in factors:
            subscripts = "txy," * len(factors) + "xy->t"
            true_total, predicted_total = (
                np.einsum(subscripts, *(frames[..., index] for index in factors), volumes)
                for frames in (truth, prediction)
            )
            drifts[name] = np.abs(predicted_total - true_total) / (
                np.abs(true_total).max() or np.nan
            )
    return drifts


def find_quiescent_cells(frame_spec: FrameSpec, truth: np.ndarray, reach: int) -> list[np.ndarray]:
    """Find the cells that no true wave has come near.

    Args:
        truth: Physical fields, shape (time, x, y, field).
        reach: The radius of the activity gate, in cells.

    Returns:
        A mask (x, y) for each frame, until no such cell is left.
    """
    truth = clear_masked_cells(frame_spec, truth, truth)
    masks: list[np.ndarray] = []
    is_quiescent = np.ones(frame_spec.grid_shape, bool)
    for start in range(0, len(truth), _GATE_CHUNK_LENGTH):
        frames = frame_spec.normalizer.normalize_frames(truth[start : start + _GATE_CHUNK_LENGTH])
        for gate in compute_activity_gate(frame_spec, frames, reach).numpy()[..., 0]:
            is_quiescent = is_quiescent & (gate < QUIESCENT_THRESHOLD)
            if not is_quiescent.any():
                return masks
            masks.append(is_quiescent)
    return masks


def compute_quiescence_error(
    frame_spec: FrameSpec, truth: np.ndarray, prediction: np.ndarray, masks: Sequence[np.ndarray]
) -> np.ndarray:
    """Compute the largest normalized error in the cells of `find_quiescent_cells`.

    Args:
        truth: Physical fields, shape (time, x, y, field).
        prediction: The same shape.

    Returns:
        Shape (time,); NaN once no such cell is left.
    """
    truth, prediction = (clear_masked_cells(frame_spec, truth, f) for f in (truth, prediction))
    inverse_span = 1 / frame_spec.normalizer.tile_along_row(frame_spec.normalizer.span)
    errors = np.full(len(truth), np.nan)
    for index, mask in enumerate(masks):
        differences = np.abs(prediction[index] - truth[index]) * inverse_span
        errors[index] = differences.reshape(mask.size, -1).compress(mask.ravel(), 0).max()
    return errors


def _divide_or_nan(numerator: np.ndarray, denominator: np.ndarray | np.number) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
