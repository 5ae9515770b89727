"""Any number of replicas takes the same optimizer steps as one device."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mstm_tf.models.surrogate import Surrogate
from mstm_tf.models.weights import read_weights
from tests.training.runner import SHORT_RUN_OPTIONS


@pytest.mark.parametrize(
    ("model", "launcher"),
    [
        ("paper", "3"),
        ("residual", "2"),
        ("paper", "tf_config"),
        ("residual", "slurm"),
    ],
)
def test_distributed_training_matches_one_device(
    model, launcher, data, train_on_one_device, tmp_path, python, request
):
    options = SHORT_RUN_OPTIONS[model] | {"data": str(data), "out": str(tmp_path)}
    options["distributed"] = launcher == "slurm"
    is_multi_worker = not launcher.isdecimal()
    is_restarted = launcher == "tf_config"
    process = python(
        Path(__file__).with_name("worker.py"),
        launcher,
        json.dumps(options),
        prefix=request.getfixturevalue("isolated") if is_multi_worker else (),
    )
    expected_run = train_on_one_device(model)
    output, _ = process.communicate(timeout=400)
    assert process.returncode == 0, output
    assert ("2 CPUs on 2 workers" if is_multi_worker else f"{launcher} CPUs") in output
    assert ("Resumed" in output) == is_restarted
    assert len(list((tmp_path / "logs").iterdir())) == 1 + is_restarted

    for actual, expected in zip(read_weights(tmp_path), read_weights(expected_run), strict=True):
        assert_allclose(actual, expected, atol=1e-5, rtol=0)
    scores = [np.load(run / "weights.npz")["score"] for run in (tmp_path, expected_run)]
    assert_allclose(*scores, rtol=1e-4)


@pytest.mark.parametrize("model", SHORT_RUN_OPTIONS)
def test_one_device_updates_exceed_comparison_tolerance(model, train_on_one_device):
    weights = Surrogate.load(train_on_one_device(model)).network.weights
    # These biases are initialized to zero.
    biases = [array for array in weights if "lstm" not in array.path and array.ndim == 1]
    assert max(np.abs(bias).max() for bias in biases) > 1e-3
