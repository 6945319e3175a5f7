import pytest
from playwright.sync_api import expect

from fitproof.report import outline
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
