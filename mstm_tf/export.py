"""`python -m mstm_tf.export`: write a model for TF Serving."""

from pathlib import Path

from mstm_tf.options import validate_directories


def export(run: Path, /, *, out: Path) -> Path:
    """Write a run's best weights as a SavedModel, in physical units with the whole rollout inside.

    Args:
        run: A run directory, or an earlier export.
        out: The model's directory. The next numbered version appears in it all at once.

    Returns:
        The new version's directory.

    Raises:
        MstmError: `run` holds no trained model, or `out` holds other files or cannot be written.
    """
    validate_directories(run)

    from mstm_tf.models.model_directory import resolve_model_directory
    from mstm_tf.models.surrogate import Surrogate
    from mstm_tf.serving.saved_model import export_next_version

    source = resolve_model_directory(run)
    version_directory = export_next_version(Surrogate.load(source), source, Path(out))
    print(f"Exported to {version_directory}")
    return version_directory


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(export)
