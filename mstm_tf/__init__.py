"""A TensorFlow surrogate for shock propagation in porous and lattice materials.

Importing this package imports nothing else: each function below loads its module on first use.
docs/reference/python.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mstm_tf.analysis.measurement import measure_quantities
    from mstm_tf.core.errors import MstmError
    from mstm_tf.core.trajectory import Trajectory
    from mstm_tf.prediction.model import Model, load_model
    from mstm_tf.workflows.measurement import read_runs

__version__ = "0.4.0"
__all__ = ["Model", "MstmError", "Trajectory", "load_model", "measure_quantities", "read_runs"]

_MODULES = {
    "Model": "prediction.model",
    "MstmError": "core.errors",
    "Trajectory": "core.trajectory",
    "load_model": "prediction.model",
    "measure_quantities": "analysis.measurement",
    "read_runs": "workflows.measurement",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
