import numpy as np
import pytest
from PIL import Image
from pytest import approx

from mstm_tf.data.readers import read_file
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.rollout import rollout
from tests.searches import LATTICE
from tests.synthetic import create_pulse

TRUTH = create_pulse()


@pytest.fixture(scope="module")
def output_directory(create_shared_directory, residual_run):
    """A directory with `TRUTH` in truth.hdf5, and its rollout in out.hdf5 and out.gif."""

    def write_rollout(path):
        source = path / "truth.hdf5"
        write_trajectory(TRUTH, source)
        rollout(residual_run, source=source, out=path / "out.hdf5", animate=path / "out.gif")

    return create_shared_directory("rollout", write_rollout)


@pytest.fixture
def prediction(output_directory):
    return read_file(output_directory / "out.hdf5")[0].load()


@pytest.fixture(scope="module")
def long_prediction(residual_run, tmp_path_factory):
    """A rollout from one frame, for three times the trained duration."""
    directory = tmp_path_factory.mktemp("long")
    source = directory / "seed.hdf5"
    write_trajectory(create_pulse(frames=1), source)
    out = directory / "out.hdf5"
    return rollout(residual_run, source=source, out=out, steps=27, extrapolate=True)


def test_rollout_starts_with_seed_frames(prediction):
    np.testing.assert_array_equal(prediction.frames[:5], TRUTH.frames[:5])


def test_rollout_writes_pvd(residual_run, output_directory, prediction, tmp_path):
    rollout(residual_run, source=output_directory / "truth.hdf5", out=tmp_path / "run.pvd")
    (actual,) = read_file(tmp_path / "run.pvd")
    assert actual.predicted
    np.testing.assert_array_equal(actual.load().frames, prediction.frames)


def test_rollout_keeps_times_and_design_of_source(prediction):
    assert prediction.times == approx(TRUTH.times)
    assert prediction.design == TRUTH.design


def test_rollout_beats_persistence(prediction):
    persistence_error = np.abs(TRUTH.frames[4:] - TRUTH.frames[4]).max()
    assert np.abs(prediction.frames - TRUTH.frames).max() < persistence_error / 2


def test_rollout_animates_every_frame(output_directory):
    with Image.open(output_directory / "out.gif") as animation:
        assert animation.n_frames == 9


def test_long_rollout_conserves_mass(long_prediction):
    mass = long_prediction["density"].sum((1, 2), np.float64)
    assert len(mass) == 28
    assert mass == approx(mass[0], rel=1e-5)


def test_long_rollout_stays_non_negative(long_prediction):
    assert long_prediction.frames.min() >= 0


@pytest.mark.parametrize(
    ("run", "options", "cause"),
    [
        (create_pulse(speed=3.0), "", "--extrapolate allows it"),
        (create_pulse(design={}), "", "add --design speed=VALUE"),
        (TRUTH, "--steps 0", "--steps must be above 0"),
        (TRUTH, "--steps 99999999", "--steps must be 1 to 100,000"),
        (TRUTH, "--steps 300", "300 steps exceed the trained duration, 9 frames"),
        (TRUTH.with_frames(TRUTH.frames * np.float32(1e30)), "--extrapolate", "diverged"),
    ],
)
def test_rollout_rejects_invalid_input_and_writes_nothing(
    residual_run, tmp_path, run_failing_command, run, options, cause
):
    source = tmp_path / "run.hdf5"
    write_trajectory(run, source)
    paths = ("--from", source, "--out", tmp_path / "out.hdf5")
    (line,) = run_failing_command("rollout", residual_run, *paths, *options.split())
    assert cause in line
    assert list(tmp_path.iterdir()) == [source]


def test_rollout_rejects_output_over_2_gib(tmp_path, run_failing_command):
    options = [
        "--design",
        "porosity=0.5",
        "angle=9",
        "speed=0.3",
        "--steps",
        "99999",
        "--extrapolate",
    ]
    (line,) = run_failing_command("rollout", LATTICE, *options, "--out", tmp_path / "out.hdf5")
    assert "--steps is limited" in line


def test_rollout_of_longer_source_stops_at_trained_duration(residual_run, tmp_path):
    write_trajectory(create_pulse(frames=40), tmp_path / "run.hdf5")
    actual = rollout(residual_run, source=tmp_path / "run.hdf5", out=tmp_path / "out.hdf5")
    assert actual.times == approx(TRUTH.times)


def test_rollout_does_not_overwrite_simulation(residual_run, raw, run_failing_command):
    paths = ("--from", raw / "run1.hdf5", "--out", raw / "run2.hdf5")
    assert "is not this command's" in run_failing_command("rollout", residual_run, *paths)[0]
