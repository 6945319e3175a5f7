import html
import re

import pytest

import fitproof
from fitproof.tour.steps import STEPS


def test_the_demo_judges_a_real_model_in_a_page_that_draws_offline(browse):
    result = fitproof.demo()
    assert result.estimate("roc_auc")["low"] > 0.6
    assert len(result.to_html().encode()) < 2_000_000
    assert "score_boosted" in browse(result).locator("h1").inner_text()


def test_the_tour_runs_each_step_and_keeps_to_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = fitproof.demo(tour="tour", report="tour/a b/demo.html").details["steps"]
    assert steps.height == len(STEPS)
    assert all((tmp_path / report).is_file() for report in steps["report"])
    index = html.unescape((tmp_path / "tour/index.html").read_text("utf-8"))
    commands = re.findall(r'"command"><pre>(.*?)</pre>', index)
    assert commands == [*steps["command"], "fitproof.demo(tour='tour')"]
    for file in (tmp_path / "tour").rglob("*.html"):
        paths = set(re.findall(r'<a href="([^#"]+)"', file.read_text("utf-8")))
        assert len(paths) == 1 + len(STEPS)
        assert all((file.parent / path).is_file() for path in paths)
    assert [path.name for path in tmp_path.iterdir()] == ["tour"]
    with pytest.raises(fitproof.InputError, match="new or empty folder"):
        fitproof.demo(tour="tour")
