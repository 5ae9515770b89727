"""Functions that the tests of the data package share."""

import numpy as np
from pytest import approx

from mstm_tf.core.read_options import ReadOptions, ReadSettings
from mstm_tf.data.discovery import find_files, find_runs
from mstm_tf.data.errors import ErrorCollector


def open_runs(source, designs=None, target_units=None, reading=None, **options):
    errors = ErrorCollector()
    options |= {"settings": ReadSettings(**reading)} if reading else {}
    runs = find_runs(
        find_files([source]), ReadOptions(**options), designs, errors, target_units=target_units
    )
    errors.raise_errors()
    return runs


def load_runs(source, *arguments, **options):
    return [run.load() for run in open_runs(source, *arguments, **options)]


def read_notes(source, **options):
    return "\n".join(open_runs(source, **options)[0].notes)


def compute_mass(run, name="density"):
    """Return the mass of each frame of a planar run."""
    return run[name].sum((1, 2), dtype=np.float64) * np.prod(run.spacing)


def assert_runs_equal(actual, expected, has_spacing=True, has_times=True):
    for name in expected.fields:
        np.testing.assert_array_equal(actual[name], expected[name])
    assert not has_spacing or actual.spacing == approx(expected.spacing)
    assert not has_times or actual.times == approx(expected.times)


def assert_histories_equal(actual, expected):
    assert list(actual.columns) == list(expected.columns)
    np.testing.assert_allclose(actual.times, expected.times, rtol=1e-14)
    for name, values in expected.columns.items():
        np.testing.assert_allclose(actual.columns[name], values, rtol=1e-14)
