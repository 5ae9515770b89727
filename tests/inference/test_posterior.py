from types import SimpleNamespace

import numpy as np
import pytest

from mstm_tf.inference.posterior import Posterior, Status
from mstm_tf.inference.sampling import Chain
from mstm_tf.inference.space import ParameterBox

PRIOR = ParameterBox(["a"], np.array([[10.0], [20.0]]), {})
NORMAL = np.random.default_rng(0).standard_normal(2000)


def create_posterior(points, box=PRIOR, r_hat=1.0):
    chain = Chain(np.column_stack([points, points]), 32, 1000, 10, r_hat)
    return Posterior(PRIOR, SimpleNamespace(box=box, compute_misfit=lambda: 0), chain, 0.04)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (0.5 + 0.05 * NORMAL, Status.DETERMINED),
        (0.004 + 0.001 * NORMAL, Status.DETERMINED),
        (0.05 * abs(NORMAL), Status.AT_LOWER_LIMIT),
        (1 - 0.05 * abs(NORMAL), Status.AT_UPPER_LIMIT),
        (np.linspace(0.3, 1, 100), Status.UNDETERMINED),
    ],
)
def test_posterior_status_describes_interval(points, expected):
    assert create_posterior(points).estimates[0].status == expected


def test_posterior_of_unconverged_chain_is_not_determined():
    assert create_posterior(0.5 + 0.05 * NORMAL, r_hat=1.2).estimates[0].status == "not converged"


def test_posterior_at_side_of_local_box_has_not_converged():
    box = PRIOR.narrow_to(np.array([[14.0], [15.0]]))
    assert create_posterior(0.5 + 0.05 * NORMAL, box).has_converged
    assert not create_posterior(0.05 * abs(NORMAL), box).has_converged
