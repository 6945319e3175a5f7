import subprocess

import polars as pl
import pytest
from playwright.sync_api import expect

from fitproof.report import charts, outline
from fitproof.report.charts import Axis
from fitproof.report.document import Cell, Chart, Detail, Section, Table, Text
from fitproof.results.result import Verdict
from tests.report import specimen
from tests.report.programs import program


@pytest.fixture
def full(monkeypatch):
    def build(name="boosted"):
        monkeypatch.setattr(outline, "sections", lambda result: specimen.sections(name))
        return specimen.report(name)

    return build


@pytest.mark.parametrize("name", ["</script><img src=x>a|b.c[0]\\\"'{x}", "constructor"])
def test_every_chart_is_drawn_and_names_stay_text(name, full, browse):
    page = browse(full(name))
    plots = page.locator(".plot").all()
    assert len(plots) == len(specimen.specs(name))
    for plot in plots:
        assert plot.locator(".role-mark path").count() >= 6
        assert name in plot.text_content()
    assert page.locator("h1").text_content() == f"{name} may be no better"
    assert page.locator("img").count() == 0
    page.locator(".hover_marks path").first.hover(force=True)
    assert name in page.locator("#tip").text_content()


def test_charts_follow_the_theme_and_the_width(full, browse):
    page = browse(full())

    def colour():
        return page.evaluate("getComputedStyle(document.querySelector('.mark-line path')).stroke")

    light = colour()
    page.emulate_media(color_scheme="dark")
    assert colour() != light
    page.emulate_media(media="print")
    assert colour() == light

    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator(".plot").first.locator("svg[width='306']").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_notebook_gets_small_outputs_with_charts_in_its_own_theme(full, browse):
    output = full()._repr_html_()
    assert len(output) < 0.7 * len(full().to_html())
    page = browse(f'<meta charset="utf-8"><body style="color: white">{output}')
    frame = page.frames[1]
    frame.locator(".role-mark path").first.wait_for(state="attached")
    assert frame.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"


def test_a_notebook_neither_styles_nor_crops_the_report(full, browse):
    notebook = '<meta charset="utf-8"><style>h1 { display: none }</style>'
    page = browse(notebook + full()._repr_html_())
    frame = page.frames[1]
    assert frame.locator("h1").is_visible()
    assert page.evaluate("typeof vegaEmbed") == "undefined"
    folded = frame.evaluate("document.documentElement.scrollHeight")
    frame.evaluate("document.querySelectorAll('.folded').forEach((part) => (part.open = true))")
    page.wait_for_timeout(300)
    assert frame.evaluate("innerHeight >= document.documentElement.scrollHeight")
    assert frame.evaluate("innerHeight") > 2000 > folded


@pytest.fixture
def showing(monkeypatch):
    def build(*blocks):
        monkeypatch.setattr(outline, "sections", lambda result: [Section("Shown", blocks, True)])
        return specimen.report()

    return build


def column(page, position):
    return page.locator(f"#s1 tbody tr:visible td:nth-child({position})").all_inner_texts()


def test_a_small_laptop_shows_the_verdict_and_its_worst_finding(full, browse):
    report = full()
    sentences = ["A sentence that goes on and on about what was seen. " * 5] * 5
    report.verdict = Verdict(
        "bad", "A headline that needs two lines to say it all. " * 3, sentences
    )
    page = browse(report, viewport={"width": 1366, "height": 650})
    worst = page.locator(".finding").first
    assert "gives the target away" in worst.inner_text()
    assert worst.evaluate("part => part.getBoundingClientRect().bottom") < 650
    assert page.get_by_text("3 more remarks").is_visible()


def test_a_link_in_the_contents_moves_focus_and_sets_the_address(showing, browse):
    page = browse(showing(Text("Here")))
    page.get_by_role("link", name="Shown").press("Enter")
    assert page.url.endswith("#s1")
    assert "Here" in page.evaluate("document.activeElement.textContent")


def test_a_long_table_sorts_by_value_and_filters(showing, browse):
    rising = ["-1,200", "-0.5", "2.0e-07", "+0.25", "9", "10.5", "1,000", "12,000"]
    values = [Cell(text, "1 to 2") for text in reversed(rising)]
    values = ["undefined", "", *values[4:], *values[:4], *[""] * 10]
    rows = [[f"week {20 - at}", value] for at, value in enumerate(values)]
    page = browse(showing(Table(["Week", "Gain"], rows)))
    came = column(page, 1)

    def click(title):
        page.get_by_role("button", name=title).press("Enter")
        return [text.removesuffix("1 to 2") for text in column(page, 2)][:10]

    assert click("Gain") == [*rising, "undefined", ""]
    assert click("Gain") == [*reversed(rising), "undefined", ""]
    click("Gain")
    assert column(page, 1) == came
    click("Week")
    assert column(page, 1) == came[::-1]
    page.get_by_role("searchbox").fill("WEEK 2")
    assert column(page, 1) == ["week 2", "week 20"]
    assert page.get_by_text("2 of 20 rows match").is_visible()


def test_a_phone_cuts_no_number_and_a_tap_gives_the_tooltip(showing, browse):
    cells = [Cell("-1,234,567", "-2,345,678 to +123,456", hint=f"hint {at}") for at in range(6)]
    table = Table(["Metric", *"ABCDEF"], [["Average precision", *cells]])
    page = browse(showing(table), viewport={"width": 360, "height": 640}, has_touch=True)
    for cell in page.locator("#s1 td").all():
        assert cell.evaluate("c => c.getBoundingClientRect().right < 348")
        assert cell.evaluate("c => c.scrollWidth <= c.clientWidth + 1")
    page.locator("#s1 td").last.tap()
    assert page.locator("#tip").inner_text() == "hint 5"


def test_a_chart_tells_of_the_line_that_is_touched_and_has_its_numbers_as_a_table(showing, browse):
    # Midway along recall, the nearest point is one of accuracy's.
    points = [("recall", 0.0, 0.1), ("recall", 1.0, 0.9)]
    points += [("accuracy", 0.0, 1.0), ("accuracy", 0.6, 0.62), ("accuracy", 1.0, 0.0)]
    frame = pl.DataFrame(points, ["metric", "x", "y"], orient="row")
    drawing = charts.lines(frame, Axis("x", "At"), Axis("y", "Value", True), series="metric")
    page = browse(showing(Chart("Metrics", drawing)), has_touch=True)
    recall = page.locator(".mark-line path").first
    recall.scroll_into_view_if_needed()
    box = recall.bounding_box()
    page.touchscreen.tap(box["x"] + 0.55 * box["width"], box["y"] + 0.45 * box["height"])
    assert page.locator("#tip").inner_text() == "recall\nAt: 1\nValue: 90%"
    page.get_by_text("As a table").press("Enter")
    expect(page.locator("figure th")).to_have_text(["Metric", "At", "Value"])
    assert column(page, 3) == ["10%", "90%", "100%", "62%", "0%"]


@pytest.mark.parametrize("log", [False, True])
def test_a_heat_map_has_a_scale_that_no_value_passes(log, showing, browse):
    frame = pl.DataFrame({"x": list("abcd"), "y": "row", "size": [0.1, 1.0, 2.0, 40.0]})
    drawing = charts.heatmap(frame, "x", "y", Axis("size", "Size", domain=(0, 1), log=log))
    page = browse(showing(Chart("Map", drawing)))
    cells = page.locator(".mark-rect.role-mark path").all()
    shades = [float(cell.get_attribute("fill-opacity")) for cell in cells]
    assert shades == sorted(set(shades))
    assert (shades[1] > 0.2) == log
    assert page.locator(".legend span").last.text_content() == "040.0"


def test_a_printed_page_holds_what_is_folded_wide_or_not_yet_drawn(showing, browse, tmp_path):
    frame = pl.DataFrame({"x": [0, 1], "y": [0, 1]})
    chart = Chart("Chart", charts.lines(frame, Axis("x", "Folded axis"), "y"))
    wide = Table([f"Column {at}" for at in range(16)], [[f"123,456,7{at:02}" for at in range(16)]])
    page = browse(showing(Detail("Folded", [chart, wide])))
    page.evaluate("all('.plot').forEach((plot) => plot.replaceChildren((plot.drawnAt = '')))")
    page.pdf(path=tmp_path / "page.pdf", format="A4")
    text = subprocess.check_output([program("pdftotext"), tmp_path / "page.pdf", "-"], text=True)
    assert all(part in text for part in ["Folded axis", *wide.rows[0]])
    assert "As a table" not in text
    assert page.locator("details[open]").count() == 0


def test_a_value_between_gaps_is_drawn_as_a_dot(showing, browse):
    frame = pl.DataFrame({"x": list("abcde"), "y": [0.1, 0.2, None, 0.4, None]})
    page = browse(showing(Chart("Gaps", charts.lines(frame, "x", "y"))))
    assert page.locator(".mark-symbol.role-mark path[opacity='1']").count() == 1
