"""The workflow of `convert`: choose a file for each run, check them all, and write them."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from mstm_tf.core.errors import InputError, OutputConflictError
from mstm_tf.core.outputs import identify_owner
from mstm_tf.data.writers import SUFFIXES, validate_output_file, write_run
from mstm_tf.data.writers.vectors import rename_velocity
from mstm_tf.workflows.measurement import RunSequence


def convert_runs(
    runs: RunSequence,
    sources: Sequence[Path],
    out: Path,
    file_format: str | None,
    run_name: str | None,
) -> list[Path]:
    """Write `runs`, which were read from `sources`, and return the files. See `convert`."""
    names = {index: name for index, name in enumerate(runs.names) if run_name in (None, name)}
    if not names:
        raise InputError(f"--run: no run is named {run_name}; the first is {runs.names[0]}")
    for source in sources:
        # The next command would find each run twice.
        if source.resolve() in (out.resolve(), *out.resolve().parents):
            raise OutputConflictError(f"{out}: lies in the source {source}; use another --out")
    targets = dict(zip(names, _choose_targets(list(names.values()), out, file_format)))
    owners = {index: identify_owner(f"convert {names[index]}", *sources) for index in names}
    for index, target in targets.items():
        validate_output_file(target, owners[index])
    seed_frame_counts = runs.seed_frame_counts
    for index, target in tqdm(targets.items(), "convert", unit="run", disable=None):
        write_run(rename_velocity(runs[index]), target, seed_frame_counts[index], owners[index])
    return list(targets.values())


def _choose_targets(names: Sequence[str], out: Path, file_format: str | None) -> list[Path]:
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        if out.is_file() or (suffix[1:].isalpha() and not out.is_dir()):
            raise InputError(f"--out {out}: must be a directory, or end in .hdf5, .pvd or .vtkhdf")
        return [out / f"{name}.{file_format or 'hdf5'}" for name in names]
    if file_format and suffix.replace(".h5", ".hdf5") != f".{file_format}":
        raise InputError(f"--format {file_format} contradicts --out {out}")
    if len(names) > 1:
        raise InputError(
            f"--out {out}: holds one run, but there are {len(names)}; add --run {names[0]}, or "
            "give a directory and --format"
        )
    return [out]
