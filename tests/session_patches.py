"""Patches that spare every test some slow work, which none of them is about."""

import hashlib
from unittest import mock

import pytest
from matplotlib.layout_engine import ConstrainedLayoutEngine

from mstm_tf.models.model_directory import resolve_model_directory
from mstm_tf.models.surrogate import Surrogate


@pytest.fixture(scope="session", autouse=True)
def cache_surrogates():
    """Make `Surrogate.load` return one traced object for equal files. Tests must not modify it."""
    load_surrogate = Surrogate.load
    surrogates = {}

    def load_cached(model, compiles=True):
        directory = resolve_model_directory(model)
        paths = sorted([*directory.iterdir(), *directory.glob("variables/*")])
        key = tuple((p.name, hashlib.sha256(p.read_bytes()).digest()) for p in paths if p.is_file())
        if key not in surrogates:
            surrogates[key] = load_surrogate(model)
        surrogates[key].compiles = compiles
        return surrogates[key]

    with mock.patch.object(Surrogate, "load", load_cached):
        yield


@pytest.fixture(scope="session", autouse=True)
def skip_figure_layout():
    """Draw figures without fitting their margins. It yields Matplotlib's method that does so."""
    execute_layout = ConstrainedLayoutEngine.execute
    with mock.patch.object(ConstrainedLayoutEngine, "execute", lambda *_: None):
        yield execute_layout
