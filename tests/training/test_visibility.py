"""With few runs, the network gets only the parameters that the initial state does not show."""

import numpy as np
import pytest

from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.hydro.designs import sample_named_designs
from mstm_tf.models.card import Card
from mstm_tf.workflows.training import prepare_training
from tests.hydro.problems import create_experiment
from tests.small_lattice import write_simulations
from tests.synthetic import create_pulse
from tests.training.runner import create_fit_options, create_untrained_model


def prepare_card(directory, **options):
    with prepare_training(
        create_fit_options(directory / "raw", directory / "run", **options)
    ) as run:
        return run.card


def test_network_gets_frame_spacing_but_not_geometry(solver_corrector):
    card = Card.read(solver_corrector)
    assert card.design == ["porosity", "angle", "speed", "dt"]
    assert card.network_design == ["dt"]


def test_network_gets_material_constants(tmp_path):
    experiment = create_experiment("flyer", 24, replacements={"[200, 1]": "[24, 1]", "= 45": "= 7"})
    designs = sample_named_designs(experiment.problem, 4, 0, {}).values()
    write_simulations(experiment, designs, tmp_path / "raw")
    assert prepare_card(tmp_path).network_design == ["yield_strength", "spall_strength"]


@pytest.mark.parametrize(
    ("run_count", "fields", "expected"),
    [
        (16, None, ["viscosity"]),
        (16, ["density"], ["speed", "viscosity"]),
        (5, None, ["speed", "viscosity"]),
        (24, None, ["speed", "viscosity"]),
    ],
)
def test_other_code_withholds_parameter_only_with_evidence_and_few_runs(
    tmp_path, run_count, fields, expected
):
    """The initial pressure is proportional to `speed`, and nothing depends on `viscosity`."""
    for index, values in enumerate(np.random.default_rng(0).uniform(0.5, 1.5, (run_count, 2))):
        run = create_pulse(speed=values[0], design=dict(zip(["speed", "viscosity"], values)))
        write_trajectory(run, tmp_path / f"raw/run{index}.hdf5")
    assert prepare_card(tmp_path, fields=fields).network_design == expected


def test_init_with_many_runs_accepts_newly_varying_visible_parameter(tmp_path):
    for name, speeds in (("first", [1.0] * 4), ("second", np.linspace(0.5, 1.5, 16))):
        for index, speed in enumerate(speeds):
            run = create_pulse(speed=speed, design={"speed": speed})
            write_trajectory(run, tmp_path / name / f"raw/run{index}.hdf5")
    init = create_untrained_model(tmp_path / "first/raw", tmp_path / "first/run")
    assert prepare_card(tmp_path / "second", init=init).visible_parameters == ["speed"]


def test_ranges_of_few_runs_reach_ends_of_sampled_range(solver_corrector):
    assert Card.read(solver_corrector).ranges["porosity"] == pytest.approx((0.1, 0.9), abs=0.015)
