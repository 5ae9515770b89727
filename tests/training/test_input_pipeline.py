import numpy as np
import pytest
from pytest import approx

from mstm_tf.data.dataset import Dataset
from mstm_tf.training.input_pipeline import build_input_pipeline
from mstm_tf.training.sampler import WindowSampler


@pytest.mark.parametrize("replica_count", [1, 2])
@pytest.mark.parametrize(("input_length", "unroll"), [(3, 1), (1, 2)])
def test_input_pipeline_distributes_sampled_windows_over_replicas(
    data, replica_count, input_length, unroll
):
    dataset = Dataset.find_in(data)
    runs = dataset.manifest.get_runs("train")
    fields = ["pressure", "density"]
    run_lengths = [run.frame_count for run in runs]
    sampler = WindowSampler(run_lengths, input_length, 5, unroll, unroll > 1, 0, seed=1)
    block = sampler.get_block(4)
    expected = [
        dataset.read_frames(runs[run_index], fields, start, start + input_length + 1)
        for run_index, start in zip(block.run_index.flat, block.first_frame.flat)
    ]
    pipeline = build_input_pipeline(
        dataset, runs, sampler, fields, ["speed"], 4, replica_count, range(replica_count)
    )
    batches = list(pipeline.take(replica_count).as_numpy_iterator())
    actual = np.concatenate([batch.frames[batch.windows] for batch in batches])
    np.testing.assert_array_equal(np.concatenate(actual[:5]), expected)
    assert sum(batch.weight.sum() for batch in batches) == approx(1)
