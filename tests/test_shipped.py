"""The models in `saved_models` do what the manual says, on unseen designs."""

from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx

from mstm_tf import load_model
from mstm_tf.analysis.physical_metrics import compute_quiescence_error, find_quiescent_cells
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.readers import read_file
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.hydro.problem import BUILT_IN
from mstm_tf.models.card import Card
from mstm_tf.rollout import rollout
from tests.synthetic import SHIPPED

DESIGNS = {
    "lattice": {"porosity": 0.45, "angle": 12, "speed": 0.27},
    "porous": {"thickness": 0.55, "diameter": 1.7, "porosity": 0.35},
}


class Comparison(NamedTuple):
    """A model's card, its rollout for three times the trained duration, and the solver's frames."""

    card: Card
    run: Trajectory
    truth: np.ndarray


@pytest.fixture(scope="module", params=DESIGNS)
def comparison(request, create_shared_directory):
    name = request.param
    card = Card.read(SHIPPED / name)

    def write_runs(path):
        options = {"steps": 3 * card.frame_count, "extrapolate": True}
        rollout(SHIPPED / name, design=DESIGNS[name], out=path / "prediction.hdf5", **options)
        truth = Experiment(card.description.recipe).run_simulation(DESIGNS[name])
        np.save(path / "truth.npy", truth.frames)

    directory = create_shared_directory(f"shipped-{name}", write_runs)
    run = read_file(directory / "prediction.hdf5")[0].load()
    return Comparison(card, run, np.load(directory / "truth.npy"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_shipped_model_is_under_5_mb(name):
    assert sum(path.stat().st_size for path in (SHIPPED / name).rglob("*")) < 5e6


@pytest.mark.parametrize("name", BUILT_IN)
def test_shipped_model_has_current_emulator(name):
    model = load_model(SHIPPED / name)
    assert model.emulator.index.regressions.keys() >= model.calibration.intervals.keys() > set()


def test_shipped_corrector_beats_coarse_solver():
    model = load_model(SHIPPED / "flyer")
    design = {"speed": 0.04, "yield_strength": 0.2, "spall_strength": 1.3}
    truth, coarse = (
        experiment.run_simulation(design).frames
        for experiment in (model.experiment, model.experiment.create_coarse())
    )
    span = model.card.frame_spec.normalizer.span
    errors = [
        (((x - truth) / span) ** 2).mean() for x in (model.predict_runs(design)[0].frames, coarse)
    ]
    assert errors[0] < 0.5 * errors[1]


def test_shipped_model_has_its_reported_accuracy(comparison):
    card, run, truth = comparison
    errors = (run.frames[: card.frame_count] - truth) / card.frame_spec.normalizer.span
    assert (errors**2).mean() < 2 * card.scores["mse"]["mean"]


def test_shipped_model_preserves_quiescent_material(comparison):
    card, run, truth = comparison
    frames = run.frames[: card.frame_count]
    masks = find_quiescent_cells(card.frame_spec, truth, card.reach)
    assert np.nanmean(compute_quiescence_error(card.frame_spec, truth, frames, masks)) < 1e-3


def test_shipped_model_conserves_mass(comparison):
    card, run, _ = comparison
    mass = (run["density"] * card.frame_spec.volume_fractions).sum((1, 2))
    assert mass == approx(mass[0], rel=1e-5)


def test_shipped_model_stays_bounded(comparison):
    card, run, _ = comparison
    assert run.frames[..., :5].min() >= 0
    assert np.abs(card.frame_spec.normalizer.normalize_frames(run.frames)).max() < 2
