"""An interrupted run resumes to exactly the weights of an uninterrupted one."""

import os
import shutil
import signal
import time

import numpy as np
import pytest

from mstm_tf.core.errors import DivergenceError, StorageError, TrainingInterrupted
from mstm_tf.training.trainer import Trainer
from tests.synthetic import TINY_PAPER
from tests.training.runner import SHORT_RUN_OPTIONS, train_weights


def assert_equal_state(actual_run, expected_run):
    for name in ("checkpoint.npz", "weights.npz"):
        actual = np.load(actual_run / name)
        expected = np.load(expected_run / name)
        for key in set(actual) - {"seconds", "budget_start"}:
            np.testing.assert_array_equal(actual[key], expected[key], key)


def call_before_step(monkeypatch, step, callback):
    """Call `callback` with the trainer, before it takes `step` (from 1)."""
    train_step = Trainer.train_step

    def train_step_with_callback(self, progress):
        if self.step_count + 1 == step:
            callback(self)
        return train_step(self, progress)

    monkeypatch.setattr(Trainer, "train_step", train_step_with_callback)


@pytest.fixture
def interrupted_run(create_shared_directory, data, tmp_path):
    """A copy of a run with the options of `paper_run`, which SIGINT stopped at step 2."""

    def train_until_signal(path):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(TrainingInterrupted):
            call_before_step(patch, 2, lambda _: os.kill(os.getpid(), signal.SIGINT))
            train_weights(data, path, epochs=1, **TINY_PAPER)

    source = create_shared_directory("interrupted", train_until_signal)
    return shutil.copytree(source, tmp_path / "run")


def test_training_resumes_exactly_after_sigkill(train_on_one_device, raw, tmp_path, python):
    expected_run = train_on_one_device("residual")
    options = SHORT_RUN_OPTIONS["residual"].items()
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options]
    process = python("-m", "mstm_tf.fit", raw, "--out", tmp_path, *flags)
    while not ((tmp_path / "checkpoint.npz").exists() and list(tmp_path.glob(".partial*"))):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.002)
    process.kill()
    process.wait()

    actual_step, final_step = (
        np.load(run / "checkpoint.npz")["steps"] for run in (tmp_path, expected_run)
    )
    assert actual_step < final_step
    assert_equal_state(train_weights(raw, tmp_path), expected_run)
    assert not list(tmp_path.glob(".partial*"))


def test_training_resumes_exactly_after_signals_and_extension(
    interrupted_run, paper_run, data, monkeypatch
):
    train_weights(data, interrupted_run, epochs=1, **TINY_PAPER)
    call_before_step(monkeypatch, 6, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(TrainingInterrupted, match="Stopped at step 6 and saved"):
        train_weights(data, interrupted_run, epochs=2, **TINY_PAPER)
    train_weights(data, interrupted_run, epochs=2, **TINY_PAPER)
    assert_equal_state(interrupted_run, paper_run)


def test_training_keeps_checkpoint_when_disk_is_full(interrupted_run, data, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    expected = (interrupted_run / "checkpoint.npz").read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(StorageError, match="No space left"):
        train_weights(data, interrupted_run, epochs=1, **TINY_PAPER)
    assert np.load(interrupted_run / "checkpoint.npz")["steps"] == 2
    assert (interrupted_run / "checkpoint.npz").read_bytes() == expected


def test_training_keeps_checkpoint_when_loss_is_not_finite(paper_run, data, tmp_path, monkeypatch):
    def assign_nan_bias(trainer):
        bias = trainer.surrogate.network.dense.bias
        bias.assign(bias * np.nan)

    run = shutil.copytree(paper_run, tmp_path / "run")
    call_before_step(monkeypatch, 10, assign_nan_bias)
    with pytest.raises(DivergenceError, match="not finite at step 10"):
        train_weights(data, run, epochs=5, **TINY_PAPER)
    assert_equal_state(run, paper_run)
