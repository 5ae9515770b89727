"""Simulations of the built-in problems."""

from functools import cache

import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.errors import InputError, InvalidDesignError
from mstm_tf.hydro.designs import sample_named_designs
from mstm_tf.hydro.geometry import Box
from mstm_tf.hydro.rasterization import _compute_lattice_fill, rasterize_fields
from tests.hydro.problems import create_experiment

PAPER_PROBLEMS = ("porous", "lattice")
LATTICE_DESIGN = {"porosity": 0.5, "angle": 0, "speed": 0.2}
FLYER_MASS = np.pi * 1.9**2 * 0.3175 * 19.30


@cache
def solve_corners(name, strength):
    experiment = create_experiment(name, strength=strength)
    solvers = []
    for design in experiment.list_corners():
        solvers.append(experiment.create_solver(design))
        solvers[-1].advance_to(experiment.build_geometry(design).duration)
    return solvers


@pytest.fixture(scope="module")
def porous_run():
    design = {"thickness": 0.6, "diameter": 2.0, "porosity": 0.5}
    return create_experiment("porous", 90).run_simulation(design)


def integrate_field(run, name):
    ring_volumes = 2 * np.pi * run.cell_centers[1] * np.prod(run.spacing)
    return (run[name] * ring_volumes).sum((1, 2))


@pytest.mark.parametrize("strength", [True, False])
@pytest.mark.parametrize("name", PAPER_PROBLEMS)
def test_solver_conserves_mass_and_energy_at_corners(name, strength):
    for solver in solve_corners(name, strength):
        mass_error, energy_error = np.abs(solver.compute_conservation_errors())
        assert mass_error < 1e-5
        assert energy_error < 1e-3


@pytest.mark.parametrize("strength", [True, False])
def test_solver_has_no_inflow_through_walls(strength):
    for solver in solve_corners("porous", strength):
        assert np.abs(solver.compute_inflow()).max() < 1e-12


def test_solver_leaves_struts_unchanged_ahead_of_wave():
    design = {"porosity": 0.9, "angle": 30, "speed": 0.4}
    solver = create_experiment("lattice", 120).create_solver(design)
    expected = solver.compute_fields()["density"]
    solver.advance_to(0.15)
    actual = solver.compute_fields()["density"]
    assert np.abs(actual - expected)[40:46].max() > 1
    assert actual[68:80] == approx(expected[68:80], abs=1e-3)


def test_run_simulation_stores_frames_on_stored_grid(porous_run):
    assert porous_run.frames.shape == (60, 60, 60, 7)


def test_run_simulation_stores_exact_mass(porous_run):
    disc_deficit = np.pi * 0.6 * (0.5 * 2.703 - 8.93)
    expected = FLYER_MASS + disc_deficit + np.pi * 1.9**2 * (1.1 * 8.93 + 0.5 * 2.638)
    assert integrate_field(porous_run, "density") == approx(expected, rel=1e-5)


def test_run_simulation_stores_constant_energy(porous_run):
    actual = integrate_field(porous_run, "energy")
    assert actual == approx(actual[0], rel=1e-3)
    assert actual[0] == approx(FLYER_MASS * 0.23**2 / 2, rel=0.02)


def test_run_simulation_stores_nonnegative_scalars(porous_run):
    assert porous_run.frames[..., :5].min() >= 0


def test_run_simulation_depends_on_strength():
    design = {"porosity": 0.5, "angle": 10, "speed": 0.1}
    solid, fluid = (
        create_experiment("lattice", strength=strength).run_simulation(design)["density"]
        for strength in (True, False)
    )
    assert np.abs(solid - fluid).mean() > 0.01


@pytest.mark.parametrize("name", PAPER_PROBLEMS)
def test_initial_equals_first_simulated_frame(name):
    experiment = create_experiment(name, 90)
    for design in experiment.list_corners():
        expected = experiment.run_simulation(design, frames=1).frames[0]
        actual = experiment.initial(design)
        assert (np.abs(actual - expected) <= 1e-5 * expected.max((0, 1))).all()


@pytest.mark.parametrize("angle", [0, 20, 45])
def test_rasterize_fields_gives_lattice_its_porosity(angle):
    design = {"porosity": 0.7, "angle": angle, "speed": 0.2}
    partials, _ = rasterize_fields(create_experiment("lattice").build_geometry(design), (120, 120))
    assert 3 * partials[1].mean() / 2.703 == approx(0.3, abs=0.015)


@pytest.mark.parametrize(
    ("override", "expected"), [({"speed": 2}, "speed is 2"), ({"porosity": 1.2}, "porosity is 1.2")]
)
def test_build_geometry_rejects_design_outside_limits(override, expected):
    with pytest.raises(InvalidDesignError, match=expected):
        create_experiment("lattice").build_geometry(LATTICE_DESIGN | override)


def test_build_geometry_rejects_unknown_parameter():
    with pytest.raises(InputError, match="sped"):
        create_experiment("lattice").build_geometry(LATTICE_DESIGN | {"sped": 1})


def test_sample_named_designs_extends_smaller_sample():
    problem = create_experiment("lattice").problem
    expected = list(sample_named_designs(problem, 5, 0, {}).items())
    assert list(sample_named_designs(problem, 64, 0, {}).items())[:5] == expected


def test_sample_named_designs_stratifies_ranges():
    designs = sample_named_designs(create_experiment("lattice").problem, 64, 0, {})
    counts, _ = np.histogram([design["angle"] for design in designs.values()], 16, (0, 45))
    assert (counts == 4).all()


@pytest.mark.parametrize("porosity", [0.1, 0.5, 0.99])
@pytest.mark.parametrize("periods_per_cell", [0.13, 1.7, 70, 130, 250])
def test_lattice_fill_matches_integral_of_holes(porosity, periods_per_cell):
    edges = np.linspace(0, 1, 9)
    box = Box(0, "Al", (0, 1), (0, 1), 0, porosity, pitch=edges[1] / periods_per_cell)
    # Without rotation the holes are a product of two 1D patterns, which have an exact integral.
    periods, phases = np.divmod(edges / box.pitch, 1)
    side = np.sqrt(porosity)
    hole_lengths = periods * side + np.clip(phases - (1 - side) / 2, 0, side)
    fractions = np.diff(hole_lengths) / periods_per_cell
    expected = 1 - np.outer(fractions, fractions)
    np.testing.assert_allclose(_compute_lattice_fill(box, edges, edges), expected, atol=1e-9)
