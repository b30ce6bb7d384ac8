import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1200, "height": 900})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url))
        yield page
        assert not errors
