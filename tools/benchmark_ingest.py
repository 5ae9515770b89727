"""Compare ingesting with reading the same files through their library alone.

Usage: python tools/benchmark_ingest.py [speed|memory] [CASE ...]

`speed` prints CPU times after start-up. `read_runs` reads, validates and resamples; `ingest` also
computes statistics and checksums, and writes the data set. `memory` prints the peak resident memory
of `ingest` in a new process, for some runs and for ten times as many.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from mstm_tf import read_runs
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.builder import build_dataset

CELL_COUNT = 256
FRAME_COUNT = 8
RUN_COUNT = 3
REPEAT_COUNT = 3
FIELDS = ("density", "pressure", "energy", "temperature", "material")
AMREX_FIXTURE = Path(__file__).parents[1] / "tests/data/hydrocodes/amrex"


class Case(NamedTuple):
    """A file layout: how to write a run, and how its library reads the files that match."""

    write_run: Callable[[Path], object]
    pattern: str
    read_file: Callable[[Path], object]
    axes: str | None = None


def create_fields() -> dict[str, np.ndarray]:
    """Return a noisy wave (time, x, y) for each field, which compresses as simulations do."""
    t, x, y = np.ogrid[:FRAME_COUNT, :CELL_COUNT, :CELL_COUNT]
    noise = np.random.default_rng(0).normal(0, 1e-3, (len(FIELDS), 1, CELL_COUNT, CELL_COUNT))
    return dict(zip(FIELDS, 2 + np.sin(0.05 * x - t) * np.cos(0.02 * y) + noise))


def write_hdf5(directory: Path, compression: str | None) -> None:
    with h5py.File(directory / "run.h5", "w") as file:
        for name, values in create_fields().items():
            file.create_dataset(name, data=values, compression=compression)


def read_hdf5(path: Path) -> object:
    with h5py.File(path) as file:
        return [array[()] for array in file.values()]


def write_netcdf(directory: Path) -> None:
    import xarray

    dataset = xarray.Dataset({k: (("time", "x", "y"), v) for k, v in create_fields().items()})
    dataset.to_netcdf(directory / "run.nc", encoding={name: {"zlib": True} for name in FIELDS})


def read_netcdf(path: Path) -> object:
    import xarray

    return xarray.load_dataset(path)


def write_vtk(directory: Path, suffix: str, speed: float = 0) -> None:
    import pyvista

    fields = create_fields()
    for index in range(FRAME_COUNT):
        mesh = pyvista.ImageData(dimensions=(CELL_COUNT + 1, CELL_COUNT + 1, 1))
        if suffix == "vtu":
            mesh = mesh.to_quads()
            x, y, _ = mesh.points.T / CELL_COUNT
            mesh.points[:, 0] += (5 + speed * index) * np.cos(3 * y) * (1 - x)
        mesh.cell_data.update({name: values[index].ravel("F") for name, values in fields.items()})
        mesh.save(directory / f"frame{index}.{suffix}")


def read_vtk(path: Path) -> object:
    import pyvista

    return pyvista.read(path)


def read_amrex(path: Path) -> object:
    import yt

    yt.set_log_level("error")
    dataset = yt.load(path)
    return [dataset.all_data()[key] for key in dataset.field_list]


CASES = {
    "vti": Case(lambda path: write_vtk(path, "vti"), "*.vti", read_vtk),
    "vtu": Case(lambda path: write_vtk(path, "vtu"), "*.vtu", read_vtk),
    "vtu-moving": Case(lambda path: write_vtk(path, "vtu", 2), "*.vtu", read_vtk),
    "amrex": Case(
        lambda path: shutil.copytree(AMREX_FIXTURE, path, dirs_exist_ok=True), "plt*", read_amrex
    ),
    "netcdf": Case(write_netcdf, "*.nc", read_netcdf),
    "hdf5-gzip": Case(lambda path: write_hdf5(path, "gzip"), "*.h5", read_hdf5, "TXY"),
    "hdf5": Case(lambda path: write_hdf5(path, None), "*.h5", read_hdf5, "TXY"),
}


def write_runs(case: Case, directory: Path, run_count: int) -> None:
    (directory / "run0").mkdir(parents=True)
    case.write_run(directory / "run0")
    for index in range(1, run_count):
        shutil.copytree(directory / "run0", directory / f"run{index}")


def ingest_runs(case: Case, directory: Path) -> None:
    with tempfile.TemporaryDirectory() as out:
        build_dataset([directory], out, ReadOptions(axes=case.axes))


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the least CPU time of all threads. The first call includes start-up."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def compare_speed(name: str, directory: Path) -> None:
    case = CASES[name]
    write_runs(case, directory, RUN_COUNT)
    library = measure_seconds(
        lambda: [bool(case.read_file(p)) for p in directory.rglob(case.pattern)]
    )
    reading = measure_seconds(lambda: [run.name for run in read_runs(directory, axes=case.axes)])
    ingesting = measure_seconds(lambda: ingest_runs(case, directory))
    print(
        f"{name:11} library {library:.3f} s, read_runs {reading / library:.2f} times that, "
        f"ingest {ingesting / library:.2f} times",
        flush=True,
    )


def compare_memory(name: str, directory: Path) -> None:
    for run_count in (RUN_COUNT, 10 * RUN_COUNT):
        write_runs(CASES[name], directory / str(run_count), run_count)
        subprocess.run(
            [sys.executable, __file__, "peak", name, directory / str(run_count)], check=True
        )


if __name__ == "__main__":
    mode, *names = sys.argv[1:] or ["speed"]
    if mode == "peak":
        ingest_runs(CASES[names[0]], Path(names[1]))
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{names[0]:11} {Path(names[1]).name} runs: {megabytes:.0f} MB")
    for case_name in (names or CASES) if mode != "peak" else ():
        with tempfile.TemporaryDirectory() as temp_name:
            (compare_memory if mode == "memory" else compare_speed)(case_name, Path(temp_name))
