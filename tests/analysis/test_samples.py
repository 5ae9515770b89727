from dataclasses import replace
from types import SimpleNamespace

import pytest
from pytest import approx

from mstm_tf.analysis.quantities import define_quantities
from mstm_tf.analysis.samples import measure_coarse_run
from mstm_tf.core.errors import IncompatibleDataError
from mstm_tf.models.card import CoarseConfig
from tests.paired_runs import compute_true_peak, create_pair

RECORDED, _ = create_pair("shot", 1)
UNRECORDED = replace(RECORDED, gauge_histories=None)
FRAME_PEAK = RECORDED["pressure"][:, -1].mean(1).max()


def measure_peak(run, trained_with_histories):
    """`trained_with_histories` is None for a model that is not a corrector."""
    coarse = None
    if trained_with_histories is not None:
        coarse = CoarseConfig(None, trained_with_histories, "", "")
    card = SimpleNamespace(coarse=coarse, has_true_peaks=True)
    quantities = define_quantities(run.description, run.fields)
    return measure_coarse_run(card, quantities, run)["transmitted_pressure"]


@pytest.mark.parametrize(
    ("run", "trained_with_histories", "expected"),
    [
        (RECORDED, True, compute_true_peak(1)),
        (RECORDED, None, compute_true_peak(1)),
        (RECORDED, False, FRAME_PEAK),
        (UNRECORDED, False, FRAME_PEAK),
        (UNRECORDED, None, FRAME_PEAK),
    ],
)
def test_measure_coarse_run_reads_peak_as_in_training(run, trained_with_histories, expected):
    assert measure_peak(run, trained_with_histories) == approx(expected)


def test_measure_coarse_run_rejects_run_without_required_histories():
    with pytest.raises(IncompatibleDataError, match="shot: the coarse run has no gauge histories"):
        measure_peak(UNRECORDED, True)
