import numpy as np
from pytest import approx

from mstm_tf.inference.likelihood import Instrument
from mstm_tf.inference.posterior import Status
from mstm_tf.inference.refinement import InferenceSettings, infer_parameters, sample_designs
from tests.inference.waves import PRIOR, TIME_OFFSET, TRUTH, create_record, simulate_waves


def infer_waves(record, run_budget=0, simulate=simulate_waves):
    runs = simulate_waves(sample_designs(PRIOR, 16, seed=0))
    settings = InferenceSettings(Instrument(), tolerance=0.04, seed=0)
    return infer_parameters(record, PRIOR, runs, simulate, run_budget, settings)


def test_infer_parameters_recovers_truth_with_runs_near_it():
    designs = []

    def simulate_recorded(new_designs):
        designs.extend(new_designs)
        return simulate_waves(new_designs)

    posterior = infer_waves(create_record(), 12, simulate_recorded)
    height, depth, unused = posterior.estimates
    assert [design["height"] for design in designs] == approx([TRUTH["height"]] * 12, rel=0.1)
    assert height[1:4] == approx([TRUTH["height"]] * 3, abs=0.006)
    assert depth[1:4] == approx([TRUTH["depth"]] * 3, abs=0.015)
    assert np.median(posterior.time_offsets) == approx(TIME_OFFSET, abs=0.003)
    assert [height.status, unused.status] == [Status.DETERMINED, Status.UNDETERMINED]


def test_infer_parameters_gives_no_estimate_if_nothing_fits():
    estimates = infer_waves(create_record(depth=1.8)).estimates
    assert all(row.status == Status.NO_FIT and np.isnan(row.median) for row in estimates)
