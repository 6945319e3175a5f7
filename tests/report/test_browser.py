import pytest

from fitproof.report import outline
from tests.report import specimen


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
