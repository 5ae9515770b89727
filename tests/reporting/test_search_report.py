"""The page that `optimize` writes, in a browser."""

import numpy as np
import pytest
from playwright.sync_api import expect
from pytest import approx

from mstm_tf.models.surrogate import Surrogate
from mstm_tf.optimize import optimize
from tests.searches import CUSTOM_QUANTITY, LATTICE, read_design_rows, read_solver_run


@pytest.fixture
def open_report(browser):
    """`open_report(directory)` returns its page. A script error or a remote request fails."""
    page = browser.new_page(offline=True)
    errors = []
    page.on("pageerror", errors.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or errors.append(r.url))

    def load_page(directory):
        page.goto((directory / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield load_page
    page.close()
    assert not errors


def test_report_shows_solver_field_at_selected_time(constrained_search, open_report):
    run = read_solver_run(constrained_search, read_design_rows(constrained_search)[0])
    page = open_report(constrained_search)
    page.select_option("#field", "pressure (Mbar)")
    page.fill("#time", "30")
    expect(page.locator("#time-label")).to_have_text(f"time (µs): {run.times[30]:.3g}")
    actual = np.array(page.evaluate("fields.children[1].data[0].z")).T
    expected = run["pressure"][30]
    assert np.median(np.abs(actual - expected)) < 0.01 * run["pressure"].max()
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.99


def test_report_maps_selected_quantity(constrained_search, open_report):
    page = open_report(constrained_search)
    page.select_option("#map-quantity", "areal_mass")
    masses = page.evaluate("overview.children[1].data[0].z")
    # The aluminum layer's mass, between porosities of 0.1 and 0.9.
    assert masses[0] - masses[-1] == approx(0.3175 * 2.707 * 0.8, rel=0.03)


def test_report_map_passes_through_best_design_within_ranges(constrained_search, open_report):
    best = read_design_rows(constrained_search)[0]
    page = open_report(constrained_search)
    porosities = page.evaluate("overview.children[1].data[0].x")
    assert float(best["porosity"]) in porosities
    assert page.evaluate("overview.children[1].layout.xaxis.range") == [0.1, 0.9]


def test_report_shows_selected_units(pareto_search, open_report):
    page = open_report(pareto_search)
    pressure = float(read_design_rows(pareto_search)[0]["transmitted_pressure"])
    expect(page.locator("#trials .ytitle")).to_have_text("transmitted_pressure (GPa)")
    assert page.evaluate("trials.data[3].y[0]") == approx(100 * pressure)
    expect(page.locator("tbody tr").first).to_contain_text(f"{100 * pressure:.4g}")


def test_report_plots_pareto_front(pareto_search, open_report):
    front = open_report(pareto_search).evaluate("trials.data[2].x")
    assert len(front) >= len(read_design_rows(pareto_search))


def test_report_opens_if_every_rollout_diverges(open_report, tmp_path, monkeypatch):
    def predict_nan(self, seed, steps, designs):
        return np.full((len(seed), steps, *seed.shape[2:]), np.nan)

    monkeypatch.setattr(Surrogate, "predict_frames", predict_nan)
    fixed = {"angle": 9, "porosity": 0.3}
    optimize(LATTICE, out=tmp_path, minimize="impulse", fix=fixed, budget=2, verify=0)
    page = open_report(tmp_path)
    expect(page.locator("body")).to_contain_text("there are no fields to show")
    assert page.evaluate("overview.children.length") == 2


def test_report_shows_markup_in_names_as_text(candidate_search, open_report):
    page = open_report(candidate_search)
    expect(page.locator("#trials .ytitle")).to_have_text(CUSTOM_QUANTITY)
    assert page.locator("img, b").count() == 0


@pytest.mark.parametrize(
    ("search_fixture", "expected_text"),
    [
        ("constrained_search", "Best of 1 verified design"),
        ("contradicted_search", "The solver contradicts the prediction"),
        ("pareto_search", "as predicted, unverified"),
        ("candidate_search", "as predicted, unverified"),
    ],
)
def test_report_warns_unless_solver_confirms_best_design(
    request, open_report, search_fixture, expected_text
):
    directory = request.getfixturevalue(search_fixture)
    note = read_design_rows(directory)[0]["note"]
    page = open_report(directory)
    expect(page.locator(".summary")).to_contain_text(expected_text)
    is_warning = "unverified" in note or "contradicts" in note
    assert page.locator(".summary.warning").count() == is_warning
