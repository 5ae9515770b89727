"""The names under which reports show metrics, predictors and intervals."""

from mstm_tf.analysis.evaluation import EXTERNAL_PREFIX, FROM_INITIAL
from mstm_tf.models.card import Interval

METRIC_TITLES = {
    "mse": "MSE",
    "iou": "IoU",
    "ssim": "SSIM",
    "cm": "CM",
    "sfe": "SFE",
    "leading_front_error": "Leading front error",
    "mass_error": "Mass error",
    "energy_drift": "Energy drift",
    "momentum_drift": "Momentum drift",
    "resting_error": "Quiescence error",
}
SOURCE_LABELS = {
    "initial": "initial state",
    "design": "design",
    "coarse": "coarse run",
    "network": "network",
}
_PREDICTOR_LABELS = {
    FROM_INITIAL: "model, from frame 0",
    "gaussian_process": "Gaussian process",
    "coarse_gaussian_process": "coarse solver + Gaussian process",
    "network_frames": "network's frames",
}


def format_predictor_name(name: str) -> str:
    """Return the label of a key of `Evaluation.scores`, or of a baseline of the quantities."""
    if name.startswith(EXTERNAL_PREFIX):
        return name.removeprefix(EXTERNAL_PREFIX)
    return _PREDICTOR_LABELS.get(name, name.replace("_", " "))


def format_interval(interval: Interval, units: str, factor: float = 1) -> str:
    """Return the extent of `interval`, for a quantity that `factor` converts to `units`."""
    width = interval.width
    if not width:
        return "exact"
    return {
        "factor": f"−{width / (1 + width):.1%} to +{width:.1%}",
        "share": f"± {width:.1%} of the peak",
        "amount": f"± {factor * width:.3g} {units}".strip(),
    }[interval.kind]
