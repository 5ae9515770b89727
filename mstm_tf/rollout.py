"""`python -m mstm_tf.rollout`: predict one run."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mstm_tf.core.errors import InputError
from mstm_tf.core.outputs import identify_owner
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.options import Assignments, validate_between, validate_directories, validate_positive

MAX_STEPS = 100_000


def rollout(
    model: Path,
    /,
    *,
    out: Path,
    source: Annotated[Path | None, Parameter(name="--from")] = None,
    design: Assignments = None,
    run: str | None = None,
    steps: int | None = None,
    animate: Path | None = None,
    extrapolate: bool = False,
    server: str | None = None,
) -> Trajectory:
    """Predict a run from its first frames, or from a design of the problem that the model knows.

    Args:
        model: A run directory or an export.
        out: The .hdf5, .pvd or .vtkhdf file for the seed frames and then the predicted ones.
        source: A simulation whose first frames seed the rollout. For a corrector, the coarse run.
        design: The design to predict. With --from, the parameters that the file does not hold.
        run: Which run, if --from holds several.
        steps: The frames to predict. By default, to the end of the run or of the trained duration.
        animate: Also write this GIF, beside the truth if --from has it.
        extrapolate: Allow a design, seed frames or a duration outside the trained ranges.
        server: Ask TF Serving, at http://HOST:8501/v1/models/NAME or grpc://HOST:8500/NAME.

    Returns:
        The contents of `out`.

    Raises:
        MstmError: The input does not match the model or is outside its ranges, an output would
            replace another file, or the rollout diverged. Nothing was written.
    """
    out = Path(out)
    validate_positive(steps=steps)
    validate_between(1, MAX_STEPS, steps=steps)
    validate_directories(model)
    if not (source or design):
        raise InputError("give --from FILE or --design K=V ...")
    if animate and Path(animate).suffix.lower() != ".gif":
        raise InputError(f"--animate {animate}: must end in .gif")

    from mstm_tf.data.writers import validate_output_file, write_run

    owner = identify_owner("rollout", model, source)
    validate_output_file(out, owner)
    if animate:
        from mstm_tf.reporting.animation import validate_animation_file, write_animation

        validate_animation_file(Path(animate), owner)

    from mstm_tf.prediction.model import load_model
    from mstm_tf.workflows.prediction import run_rollout

    prediction, seed_length, truth = run_rollout(
        load_model(model, server=server, compiles=False),
        Path(source) if source else None,
        run,
        design or {},
        steps,
        extrapolate,
    )
    frame_count = len(prediction.times)
    if animate:
        rows = {"truth": truth.load(frame_count)} if truth else {}
        write_animation(rows | {"prediction": prediction}, Path(animate), owner)
    write_run(prediction, out, seed_length, owner)
    print(f"Wrote {seed_length} seed and {frame_count - seed_length} predicted frames to {out}")
    return prediction


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(rollout)
