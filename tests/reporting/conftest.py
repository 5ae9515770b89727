import shutil

import pytest
from playwright.sync_api import sync_playwright


# While Playwright is open, its event loop prevents other modules from running their own.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
