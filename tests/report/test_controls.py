from functools import partial
from random import Random

import pytest
from playwright.sync_api import expect

from fitproof.report import outline
from fitproof.report.document import Chooser, Section, Text, View
from tests.report import specimen

NAME = "</script><img src=x>'\"a"


@pytest.fixture
def report(monkeypatch):
    monkeypatch.setattr(outline, "sections", lambda result: specimen.controls(NAME))
    return specimen.report()


def test_formats_without_controls_show_the_first_view(report):
    for shown in (str(report), report.to_markdown()):
        assert "0.50 (in use" in shown
        assert "150 caught" in shown
        assert f"fitproof evaluate {NAME}" in shown
    assert "57 caught" in report.to_markdown()  # the other marked view
    assert "57 caught" not in str(report)


def test_a_slider_moves_its_blocks_and_the_rule_together(report, browse):
    page = browse(report)
    view, rule = page.locator(".view").first, page.locator(".mark-rule.role-mark line").first
    middle = rule.bounding_box()["x"]
    page.get_by_role("slider").press("ArrowRight")
    expect(view).to_contain_text("357 rows")
    expect(view).to_contain_text("153 caught")
    step = rule.bounding_box()["x"] - middle
    page.get_by_role("button", name="best: 0.19").click()
    expect(view).to_contain_text("57 caught")
    expect(page.locator("output").first).to_have_text("0.19 (best)")
    assert step > 0
    assert rule.bounding_box()["x"] - middle == pytest.approx(-31 * step, rel=0.15)


def test_a_list_or_a_tap_on_a_cell_chooses_a_view(report, browse):
    page = browse(report, has_touch=True)
    page.get_by_label("Column", exact=True).select_option(index=25)
    expect(page.locator(".view figure:has(svg) h3")).to_have_text(f"{NAME} 25 over time")
    page.locator(".opens .mark-rect.role-mark path").nth(3).tap()
    expect(page.locator(".view .view")).to_have_text(f"{NAME} 1 in w2")
    assert page.locator("img").count() == 0


def test_a_command_is_copied(report, browse):
    page = browse(report, permissions=["clipboard-read"])
    page.get_by_role("button", name="Copy").first.press("Enter")
    assert page.evaluate("navigator.clipboard.readText()") == f"fitproof evaluate {NAME}"


def test_without_javascript_the_first_view_stays_and_the_handles_go(report, chromium):
    with chromium.new_page(java_script_enabled=False, offline=True) as page:
        page.set_content(report.to_html())
        assert "Threshold: 0.50 (in use)" in page.locator("main").inner_text()
        assert page.get_by_text("150 caught").is_visible()
        assert page.locator(":is(button, input, select):visible").count() == 0


def test_controls_work_in_a_notebook(report, browse):
    frame = browse(f'<meta charset="utf-8">{report._repr_html_()}').frames[1]
    frame.get_by_role("button", name="best: 0.19").click()
    expect(frame.locator(".view").first).to_contain_text("57 caught")


@pytest.mark.parametrize(("size", "whole"), [(500, True), (20_000, False)])
def test_views_fill_the_page_no_further_than_its_limit(size, whole, monkeypatch):
    def noise(seed):
        yield Text(Random(seed).randbytes(size).hex())

    chooser = Chooser("Column", [View(f"column {at}", partial(noise, at)) for at in range(500)])
    sections = [Section("Columns", [chooser]), *specimen.sections()]
    monkeypatch.setattr(outline, "sections", lambda result: sections)
    page = specimen.report().to_html()
    assert len(page.encode()) < 2_000_000
    assert ("column 499" in page) == whole
    assert ("of 500; the JSON has all" in page) != whole
    assert "too large" not in page
