"""Fixtures for the whole suite."""

import gc
import os
import shutil

import pytest

from tests.projects import Project

gc.set_threshold(50_000)  # frequent collections scan every imported library, and slow the suite


@pytest.fixture(scope="module")
def chromium():
    """The browser on the PATH. Playwright keeps an event loop running, so it ends with a module."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def browse(chromium, tmp_path):
    """Open a report, or any HTML, and return the Playwright page once its charts are drawn.

    Keywords go to the page, as in color_scheme="dark". The test fails on any console message,
    script error, dialog or network request.
    """
    pages, faults = [], []

    def open_page(report, **settings):
        path = tmp_path / f"page{len(pages)}.html"
        path.write_text(report if isinstance(report, str) else report.to_html(), encoding="utf-8")
        pages.append(page := chromium.new_page(offline=True, **settings))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        for _ in range(1200):
            blank = sum(frame.locator(".plot:empty").count() for frame in page.frames)
            if faults or not blank:
                break
            page.wait_for_timeout(50)
        assert not faults
        assert not blank
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
