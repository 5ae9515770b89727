"""Correctors of 12 runs: of another code's paired files, and of the built-in solver's runs."""

from dataclasses import replace
from unittest import mock

import msgspec
import numpy as np
import pytest

from mstm_tf.core.description import Zone
from mstm_tf.core.gauges import GaugeHistories
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.fit import fit
from mstm_tf.hydro.designs import sample_named_designs
from tests.small_lattice import create_small_lattice, write_simulations
from tests.synthetic import DESCRIPTION, create_pulse

RUN_COUNT = 12


def compute_true_peak(speed):
    """The gauge's peak is a spike between two frames, of twice the pulse's pressure."""
    return 0.6 * speed


def create_pair(name, speed):
    """Return a fine pulse, and a coarse one on half the cells, whose pressure is 30% low."""
    description = msgspec.structs.replace(DESCRIPTION, gauges={"rear_wall": Zone("x_high")})
    fine = create_pulse(name, speed, cells=(12, 4), description=description)
    times = np.linspace(0, fine.times[-1], 65)
    pressure = np.interp(times, fine.times, fine["pressure"][:, -1].mean(1))
    pressure[4] = compute_true_peak(speed)
    coarse = create_pulse(name, speed, cells=(6, 2), description=description, spacing=(0.2, 0.4))
    return (
        replace(fine, gauge_histories=GaugeHistories(times, {"rear_wall_pressure": pressure})),
        replace(coarse, frames=coarse.frames * np.float32([1, 0.7, 1])),
    )


def write_pairs(directory, count=RUN_COUNT, first=0):
    """Write run0, run1, … into `directory`/fine and `directory`/coarse."""
    for index in range(first, first + count):
        runs = create_pair(f"run{index}", 0.5 + (index * 0.618) % 1)
        for kind, run in zip(("fine", "coarse"), runs):
            write_trajectory(run, directory / kind / f"{run.name}.hdf5")
    return directory


@pytest.fixture(scope="session")
def paired_directory(create_shared_directory):
    """Holds `fine`, `coarse`, and the corrector `run` that is trained on them."""

    def train_corrector(path):
        write_pairs(path)
        fit(path / "fine", coarse=path / "coarse", out=path / "run", epochs=12, folds=2)

    return create_shared_directory("paired", train_corrector)


@pytest.fixture(scope="session")
def solver_corrector(create_shared_directory):
    """A corrector of the small lattice, solved on 16 cells, which made its own coarse runs."""

    def train_corrector(path):
        experiment = create_small_lattice(cells=16)
        designs = sample_named_designs(experiment.problem, RUN_COUNT, 0, {}).values()
        source = write_simulations(experiment, designs, path / "fine")
        # The tests export the other corrector, which has the same network.
        with mock.patch("mstm_tf.workflows.finalization.export_version"):
            fit(source, model="corrector", out=path / "run", epochs=2, folds=0)

    return create_shared_directory("solver-corrector", train_corrector) / "run"
