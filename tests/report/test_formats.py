import io
import json
import re
import sys

import pytest
from markdown_it import MarkdownIt

from fitproof import InputError
from fitproof.progress import announce, listener
from fitproof.report import outline, terminal
from fitproof.report.document import Cell, Detail, Section, Table
from fitproof.report.report import Report
from tests.report import specimen

FORMATS = [str, Report.to_markdown, Report.to_html]


@pytest.fixture
def page(monkeypatch):
    return lambda sections: monkeypatch.setattr(outline, "sections", lambda result: sections)


def test_save_goes_by_the_extension(tmp_path):
    report = specimen.report()
    for name in ("r.HTML", "r.md", "r.json"):
        report.save(tmp_path / name)
    assert (tmp_path / "r.HTML").read_text("utf-8").startswith("<!doctype html>")
    assert (tmp_path / "r.md").read_text("utf-8").startswith("## ")
    assert json.loads((tmp_path / "r.json").read_text()) == report.to_dict()
    with pytest.raises(InputError, match=r"r\.pdf.*\.html, \.md or \.json"):
        report.save(tmp_path / "r.pdf")
    assert not (tmp_path / "r.pdf").exists()


@pytest.mark.parametrize("render", FORMATS)
def test_every_format_holds_the_whole_frame(render):
    shown = render(specimen.report())
    for part in ("ROC AUC", "0.596 to 0.708", "predicts no positives", "The target is"):
        assert part in shown
    assert "no boosted given" in " ".join(shown.split())  # why a check was skipped
    assert "100 left out (empty score)" in shown
    order = ["may be no better", "gives the target away", "A small matter"]
    assert sorted(order, key=shown.index) == order


@pytest.mark.parametrize("render", FORMATS)
def test_a_stored_result_renders_the_same(render):
    report = specimen.report()
    assert render(Report.from_dict(report.to_dict())) == render(report)


@pytest.mark.parametrize("render", FORMATS)
def test_empty_sections_vanish_and_long_tables_say_so(render, page):
    hollow = Section("Hollow", [Table(["a"], []), Detail("Inner", [Table(["a"], [])])], True)
    page([hollow, Section("Long", [Table(["n"], [[f"line{i}"] for i in range(500)])], True)])
    shown = render(specimen.report())
    assert "Hollow" not in shown
    assert f"Showing {len(re.findall(r'line[0-9]+', shown))} of 500 rows" in shown


def test_the_page_stays_small_however_much_there_is(page):
    table = Table(["a"] * 12, [[Cell("é" * 30, "b", hint="c" * 40)] * 12] * 100)
    page([*specimen.sections(), Section("Much", [table] * 30)])
    shown = specimen.report().to_html()
    assert len(shown.encode()) < 2_000_000
    assert "too large for this page" in shown


@pytest.mark.parametrize("render", FORMATS)
def test_every_mark_leads_to_a_note(render, page):
    rows = [[f"row {at}", Cell("0.5", note=f"reason {at}")] for at in range(11)]
    page([Section("Notes", [Table(["Row", "Value"], rows)], main=True)])
    shown = re.sub(r"</?su[pb]>|\\", "", render(specimen.report()))
    marks = re.findall(r"0\.5([*†‡§¶]+)", shown)
    assert len(marks) == 11
    for at, mark in enumerate(marks):
        assert (f"{mark} reason {at}" if at < 8 else f"{mark} 3 other notes") in shown


def test_a_page_without_charts_carries_no_chart_runtime():
    assert len(specimen.report().to_html()) < 35_000


@pytest.mark.parametrize(
    "name", ["a|b", "<script>x</script>", "[a](b) *c* `d` &amp; _e_", "# a", "1. a", "- a", "a\\"]
)
def test_names_stay_text_in_markdown(name, page):
    def tags_and_text(name):
        page(specimen.sections(name))
        html = MarkdownIt().enable("table").render(specimen.report(name).to_markdown())
        return re.findall(r"</?\w+", html), html

    tags, html = tags_and_text(name)
    assert tags == tags_and_text("plain")[0]
    escaped = name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert f">{escaped}</td>" in html


def test_markdown_notifies_nobody():
    assert "@team" not in specimen.report("@team").to_markdown()


def test_names_stay_text_in_the_terminal(page, capsys):
    name = "[red]:smile:\x1b[2J\r\u202e"
    page(specimen.sections(name))
    terminal.show(specimen.report(name), report=name)
    shown = capsys.readouterr().out
    assert "[red]:smile:" in shown
    assert shown.replace("\n", "").isprintable()


def test_a_wide_table_loses_nothing_at_80_columns(page):
    cells = [Cell(f"0.{i}11", f"0.{i}00 to 0.{i}22") for i in range(10)]
    table = Table(["Segment", *"ABCDEFGHIJ"], [["a rather long label " * 3, *cells]])
    page([Section("Wide", [table], main=True)])
    shown = str(specimen.report())
    assert max(map(len, shown.splitlines())) <= 80
    assert all(cell.text in shown and cell.aside in shown for cell in cells)


def test_a_terminal_that_lacks_a_character_still_gets_the_result(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    terminal.show(specimen.report("模型"), report="out.html")
    assert b"may be no better" in written.getvalue()
    assert b"Report: out.html" in written.getvalue()


@pytest.mark.parametrize("watched", [True, False])
def test_progress_shows_only_on_a_terminal(watched, monkeypatch):
    class Screen(io.StringIO):
        def isatty(self):
            return watched

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    with terminal.progress():
        announce("Fitting [folds]")
    assert ("Fitting [folds]" in screen.getvalue()) == watched
    assert listener.get() is None
