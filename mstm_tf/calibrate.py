"""`python -m mstm_tf.calibrate`: compute a model's prediction intervals from unseen runs."""

from pathlib import Path

from mstm_tf.core.formatting import format_count
from mstm_tf.options import validate_directories


def calibrate(
    model: Path,
    data: str,
    /,
    *,
    coarse: str | None = None,
    designs: Path | None = None,
    emulator: bool = False,
) -> dict[str, float]:
    """Compute the 90% interval of each quantity, and replace those stored with the model.

    Args:
        model: A run directory or an export.
        data: Runs drawn evenly over the design ranges. Those that the model has seen are excluded.
        coarse: For a corrector of another code's runs, the coarse runs of DATA.
        designs: A table of design parameters, for simulation files that hold none.
        emulator: Also fit the emulator of the quantities to these runs, replacing any other.

    Returns:
        Each interval's width, as `model.json` holds it.

    Raises:
        MstmError: The runs are too few, or are not of the model's problem and ranges.
    """
    validate_directories(model)

    from mstm_tf.models.model_directory import store_calibration
    from mstm_tf.prediction.model import load_model
    from mstm_tf.reporting.labels import format_interval
    from mstm_tf.workflows.calibration import compute_calibration, fit_unseen_emulator

    loaded = load_model(model)
    table = Path(designs) if designs else None
    arguments = (loaded, data, coarse and str(coarse), table)
    if emulator:
        new_emulator, calibration = fit_unseen_emulator(*arguments)
        store_calibration(loaded.path, calibration, new_emulator.write_file)
    else:
        calibration = compute_calibration(*arguments, loaded.path)
        store_calibration(loaded.path, calibration)
    print(f"Intervals from {format_count(len(calibration.run_fingerprints), 'run')}:")
    for name, quantity in loaded.quantities.items():
        interval = calibration.intervals.get(name)
        print(f"  {name:28} {format_interval(interval, quantity.units) if interval else 'none'}")
    return {name: interval.width for name, interval in calibration.intervals.items()}


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(calibrate)
