"""Measure the time from a slider's move to the picture, in `explore`. It needs Chromium."""

import shutil
import threading
import time
from pathlib import Path

import cyclopts
import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from mstm_tf.reporting.display_units import DATA_UNITS
from mstm_tf.reporting.explorer.server import HOST, create_app, create_server
from mstm_tf.workflows.exploration import open_catalog

# Resolves to the milliseconds from the input event to the paint that follows the page's mark.
MOVE_SLIDER = """() => {
  const start = performance.now();
  const waitFor = (name) => new Promise((resolve) => new PerformanceObserver((list, observer) => {
    if (!list.getEntriesByName(name).length) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  }).observe({ type: "mark" }));
  window.latencies = { picture: waitFor("picture"), view: waitFor("view") };
  const slider = document.getElementById("slider-0");
  slider.stepUp();
  slider.dispatchEvent(new Event("input"));
}"""


def read_cpu_milliseconds() -> np.ndarray:
    """Return the CPU time so far of this process, which is the server, and of the browser."""
    children = psutil.Process().children(recursive=True)
    browser_time = sum(sum(c.cpu_times()[:2]) for c in children if "chrom" in c.name())
    return 1000 * np.array([time.process_time(), browser_time])


def measure_move(page: Page) -> list[list[float]]:
    """Return the wall, server and browser milliseconds to the picture, and to the whole view."""
    start = read_cpu_milliseconds()
    page.evaluate(MOVE_SLIDER)
    return [
        [page.evaluate(f"latencies.{stage}"), *(read_cpu_milliseconds() - start)]
        for stage in ("picture", "view")
    ]


def main(model: Path, *, moves: int = 9) -> None:
    """Print the median times with the middle frame shown, and with the last one.

    Args:
        model: A model of a built-in problem.
        moves: How many times to move the first slider, by one step.
    """
    server = create_server(create_app(open_catalog(model), DATA_UNITS), 0)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 680})
        page.goto(f"http://{HOST}:{server.port}/", timeout=0)
        page.wait_for_selector("main[aria-busy=false]", timeout=0)
        last_frame = int(page.get_attribute("#time", "max"))
        print("frame  until     wall ms  server CPU ms  browser CPU ms")
        for frame in (last_frame // 2, last_frame):
            page.fill("#time", str(frame))
            measure_move(page)
            medians = np.median([measure_move(page) for _ in range(moves)], 0)
            for stage, (wall, server_time, browser_time) in zip(("picture", "view"), medians):
                print(f"{frame:5}  {stage:8}{wall:9.0f}{server_time:15.0f}{browser_time:16.0f}")


if __name__ == "__main__":
    cyclopts.run(main)
