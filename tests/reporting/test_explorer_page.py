"""The page of `explore`, in a browser."""

import threading
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pytest import approx

from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.prediction.model import Model
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.explorer.server import HOST, create_app, create_server
from mstm_tf.workflows.exploration import open_catalog
from tests.small_lattice import DESIGN, create_small_lattice
from tests.synthetic import create_pulse

LAPTOP = {"width": 1366, "height": 680}
MARKUP_NAME = "<img src=x> & <b>"
PARAMETER_COUNT = 16
SPEEDS = {"slow": 1.0, "medium": 2.0, MARKUP_NAME: 4.0}


@pytest.fixture(scope="module")
def open_page(browser):
    """`open_page(source, query)` returns a page. A script error or a remote request fails."""
    errors = []
    with ExitStack() as stack:

        def load_page(source, query=""):
            server = create_server(create_app(open_catalog(source), DisplayUnits("GPa km/s")), 0)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
            url = f"http://{HOST}:{server.port}/"
            page = stack.enter_context(browser.new_page(viewport=LAPTOP))
            page.set_default_timeout(120_000)
            page.on("pageerror", errors.append)
            prefixes = (url, "data:", "blob:")
            page.on("request", lambda r: r.url.startswith(prefixes) or errors.append(r.url))
            page.goto(url + query)
            wait_for_view(page)
            return page

        yield load_page
    assert not errors


@pytest.fixture(scope="module")
def model_page(open_page, small_lattice_model):
    """The page of an untrained model, which repeats the initial state. Its tests share it."""
    return open_page(small_lattice_model, "?field=density&frame=3")


@pytest.fixture(scope="module")
def runs_page(open_page, tmp_path_factory):
    """The page of three 1D runs with 16 parameters, opened at a URL with a state."""
    directory = tmp_path_factory.mktemp("explorer")
    for name, speed in SPEEDS.items():
        design = {f"porosity_{index}": speed for index in range(PARAMETER_COUNT)}
        run = create_pulse(speed=speed, cells=(20, 1), design=design)
        write_trajectory(run, directory / f"{name}.hdf5")
    return open_page(directory, "?run=file:slow&frame=2&x=0.55")


def wait_for_view(page):
    page.wait_for_selector("main[aria-busy=false]")


def type_value(page, selector, value):
    page.fill(selector, str(value))
    page.press(selector, "Enter")


def set_design(page, design):
    type_value(page, "#value-0", design["porosity"])
    type_value(page, "#value-2", 10 * design["speed"])
    wait_for_view(page)


def read_trace(page, chart, key, index=0):
    script = """([chart, key, index]) => Array.from(
        document.getElementById(chart).data[index][key], (row) => row.length ? [...row] : row)"""
    return np.array(page.evaluate(script, [chart, key, index]))


def compute_initial_density(**overrides):
    return create_small_lattice().initial(DESIGN | overrides)[..., 0].T


def test_slider_moves_field_by_keyboard(model_page):
    set_design(model_page, DESIGN)
    model_page.press("#slider-0", "ArrowRight")
    wait_for_view(model_page)
    expected = compute_initial_density(porosity=0.251)
    assert read_trace(model_page, "field-run", "z") == approx(expected, abs=1e-4)
    model_page.wait_for_url(lambda url: "run=model:porosity=0.251,angle=10,speed=0.25&" in url)


def test_typed_value_outside_range_keeps_design(model_page):
    set_design(model_page, DESIGN)
    type_value(model_page, "#value-0", 0.9)
    expect(model_page.locator("#value-0:invalid")).to_be_visible()
    assert model_page.input_value("#slider-0") == "0.25"


def test_design_far_from_training_runs_is_marked(model_page, monkeypatch):
    monkeypatch.setattr(Model, "compute_novelty", lambda self, design: 10 * design["porosity"])
    set_design(model_page, DESIGN | {"porosity": 0.22})
    expect(model_page.locator("#novelty.warning")).to_contain_text(
        "Far from the training runs: 2.2"
    )


def test_slow_answer_does_not_replace_newer_one(model_page):
    set_design(model_page, DESIGN)
    routes = []
    model_page.route("**/api/view*", lambda route: routes.append(route), times=1)
    with model_page.expect_request("**/api/view*"):
        model_page.fill("#slider-0", "0.21")
    model_page.evaluate("performance.clearMarks()")
    model_page.fill("#slider-0", "0.29")
    model_page.wait_for_function("() => performance.getEntriesByName('picture').length")
    routes[0].continue_()
    wait_for_view(model_page)
    actual = model_page.evaluate("performance.getEntriesByType('mark').map((mark) => mark.detail)")
    assert set(actual) == {"model:porosity=0.29,angle=10,speed=0.25"}


def test_pinned_design_shows_difference(model_page):
    set_design(model_page, DESIGN)
    model_page.click("#pin")
    set_design(model_page, DESIGN | {"porosity": 0.3})
    expected = compute_initial_density(porosity=0.3) - compute_initial_density()
    assert read_trace(model_page, "field-difference", "z") == approx(expected, abs=1e-3)
    expect(model_page.locator("#reference-label")).to_have_text("Pinned: porosity 0.25")


def test_solver_check_shows_simulation_as_reference(model_page):
    set_design(model_page, DESIGN)
    model_page.click("#check")
    model_page.wait_for_selector("#reference-label:has-text('Solver: the same design')")
    wait_for_view(model_page)
    expected = create_small_lattice().run_simulation(DESIGN)["density"][3].T
    assert read_trace(model_page, "field-reference", "z") == approx(expected)
    model_page.click("#clear")


def test_clicked_cell_is_selected(model_page):
    wait_for_view(model_page)
    area = model_page.locator("#field-run .nsewdrag")
    box = area.bounding_box()
    area.click(position={"x": 3.5 / 8 * box["width"], "y": 1.5 / 8 * box["height"]}, force=True)
    model_page.wait_for_url(lambda url: "x=0.416719&y=0.773906" in url)
    expected = read_trace(model_page, "field-run", "z")[6, 3]
    assert read_trace(model_page, "cell-chart", "y")[3] == approx(expected)


def test_url_restores_run_time_and_cell(runs_page):
    expected = 100 * create_pulse(cells=(20, 1))["pressure"][..., 0]
    assert read_trace(runs_page, "profile-chart", "y") == approx(expected[2])
    assert read_trace(runs_page, "cell-chart", "y") == approx(expected[:, 5])
    assert read_trace(runs_page, "xt-run", "z") == approx(expected)


def test_page_fits_16_parameters_and_charts_on_laptop(runs_page):
    for selector in (f"#slider-{PARAMETER_COUNT - 1}", "#xt-run", "#cell-chart"):
        expect(runs_page.locator(selector)).to_be_in_viewport(ratio=1)


def test_arrow_key_selects_next_run(runs_page):
    runs_page.select_option("#run", "slow")
    runs_page.press("#slider-0", "ArrowRight")
    assert runs_page.input_value("#run") == "medium"


def test_nearest_run_becomes_reference(runs_page):
    runs_page.select_option("#run", "medium")
    runs_page.press("#nearest", "n")
    wait_for_view(runs_page)
    expect(runs_page.locator("#xt-difference .gtitle")).to_have_text("medium − slow")


def test_page_shows_markup_in_names_as_text(runs_page):
    runs_page.select_option("#run", MARKUP_NAME)
    wait_for_view(runs_page)
    expect(runs_page.locator("#xt-run .gtitle")).to_contain_text(MARKUP_NAME)
    assert runs_page.locator("img, b").count() == 0


def test_play_advances_time(runs_page):
    runs_page.fill("#time", "0")
    runs_page.click("#play")
    runs_page.wait_for_function("() => document.getElementById('time').valueAsNumber > 1")
    runs_page.click("#play")
    expect(runs_page.locator("#play")).to_have_text("Play")


def test_downloaded_figure_shows_charts(runs_page):
    runs_page.click("#download")
    with runs_page.expect_download() as download:
        runs_page.click("[value='figure.png']")
    with Image.open(download.value.path()) as image:
        pixels = np.asarray(image.convert("RGB"))
    viridis_low = (68, 1, 84)
    assert (pixels == viridis_low).all(-1).mean() > 0.002
