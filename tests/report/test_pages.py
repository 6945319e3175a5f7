import numpy as np
import polars as pl
import pytest

import fitproof
from fitproof.report import outline
from fitproof.report.document import Card, Chart, Table

HOSTILE = '<script>a|b.c["\\'


def frame(rows=900):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=rows)
    chances = rng.dirichlet([0.6] * 3, rows)
    names = np.array(["a", "b", HOSTILE])
    return pl.DataFrame(
        {
            "y": rng.random(rows) < 1 / (1 + np.exp(-2 * signal)),
            "new": 1 / (1 + np.exp(-2 * signal)),
            HOSTILE + "old": 1 / (1 + np.exp(-signal - rng.normal(size=rows))),
            "amount": 50 + 10 * signal + rng.normal(size=rows),
            "guess": 50 + 10 * signal,
            "rough": 50 + 8 * signal,
            "kind": names[(chances.cumsum(1) < rng.random((rows, 1))).sum(1)],
            **{name: chances[:, code] for code, name in enumerate(names.tolist())},
            "group": rng.choice(["north", HOSTILE], rows),
            "week": rng.choice(["w1", "w2", "w3"], rows),
        }
    )


BINARY = {"target": "y", "score": "new"}
REGRESSION = {"target": "amount", "prediction": "guess"}
CASES = {
    "binary": ("evaluate", BINARY | {"cost": "fp=1,fn=3"}, ["ROC curve", "Calibration", "Lift"]),
    "multiclass": (
        "evaluate",
        {"target": "kind", "class_scores": ["a", "b", HOSTILE], "classes": ["a", "b", HOSTILE]},
        ["Confusion matrix", "F1 by class", "How many classes off"],
    ),
    "regression": ("evaluate", REGRESSION, ["Predicted against actual", "Residuals by prediction"]),
    "pair": ("compare", BINARY | {"baseline": HOSTILE + "old"}, ["Difference in ROC AUC overall"]),
    "trio": (
        "compare",
        REGRESSION | {"prediction": ["guess", "rough", "new"]},
        ["Difference in MAE by group: guess minus rough"],
    ),
    "measure": ("measure", BINARY, []),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    command, roles, titles = CASES[request.param]
    run = getattr(fitproof, command)
    return run(frame(), **roles, by="group", period="week", features=["week"]), titles


def blocks(result, kind):
    sections = outline.pruned(outline.sections(result))
    return [block for section in sections for block in section.blocks if isinstance(block, kind)]


def test_a_page_draws_its_charts_on_a_phone(case, browse):
    result, titles = case
    page = browse(result, viewport={"width": 375, "height": 700})
    drawn = page.locator("figure:has(svg) h3").all_text_contents()
    assert set(titles) <= set(drawn)
    assert bool(titles) == bool(drawn)
    assert f"group = {HOSTILE}" in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_stored_page_is_the_same(case):
    result, _ = case
    stored = fitproof.Report.from_dict(result.to_dict())
    assert stored.to_html() == result.to_html()
    assert stored.to_markdown() == result.to_markdown()


def test_a_page_fits_the_terminal(case):
    shown = str(case[0])
    assert max(map(len, shown.splitlines())) <= 80
    assert "group = north" in shown


def test_the_best_baseline_stands_beside_each_number():
    data = frame()
    result = fitproof.measure(data, **BINARY, metric=["accuracy", "recall"])
    accuracy, recall = blocks(result, Table)[0].rows
    majority = max(data["y"].mean(), 1 - data["y"].mean())
    assert float(accuracy[2].text) == pytest.approx(majority, abs=5e-4)
    assert accuracy[3].tone == "good"
    assert (recall[2].aside, recall[3].tone) == ("always y = true", "neutral")


@pytest.mark.parametrize(
    ("new", "old", "tone"), [("guess", "rough", "good"), ("rough", "guess", "bad")]
)
def test_a_comparison_is_coloured_by_its_outcome(new, old, tone):
    result = fitproof.compare(frame(), target="amount", prediction=new, baseline=old)
    assert blocks(result, Card)[-1].figure.tone == tone


@pytest.mark.parametrize(
    "roles",
    [
        {"target": [0, 1, 1], "score": [0.5, 0.5, 0.5]},
        {"target": [0, 0, 0], "score": [0.1, 0.2, 0.7], "by": ["a", "a", "b"]},
        {"target": [0.0, 0.0], "prediction": [0.5, 0.5], "task": "regression"},
        {"target": ["a", "b", "c"], "prediction": ["a", "b", "c"]},
    ],
)
def test_tiny_and_degenerate_data_still_draws(roles, browse):
    result = fitproof.evaluate(**roles)
    assert browse(result).locator(".plot svg").count() >= len(blocks(result, Chart)) > 0


def scored(rows, columns=0, shift=0.0):
    rng = np.random.default_rng(rows)
    score = rng.random(rows)
    features = {f"feature {at}": rng.normal(shift * (at % 2), size=rows) for at in range(columns)}
    return pl.DataFrame({"y": rng.random(rows) < score, "new": score, **features})


def many_columns():
    week = pl.int_range(pl.len()) // 100
    reference, production = scored(400, 500), scored(800, 500, shift=1.0)
    frames = reference.with_columns(week=week - 4), production.with_columns(week=week)
    return fitproof.monitor(*frames, **BINARY, period="week")


def many_classes():
    chances = np.random.default_rng(0).dirichlet([0.1] * 100, 2000)
    return fitproof.evaluate(target=np.arange(2000) % 100, class_scores=chances)


def many_segments():
    shops = [f"shop {row % 2000}" for row in range(8000)]
    return fitproof.evaluate(scored(8000), **BINARY, by=shops)


@pytest.mark.parametrize("make", [many_columns, many_classes, many_segments])
def test_a_page_of_many_things_stays_under_two_megabytes(make):
    page = make().to_html()
    assert len(page.encode()) < 2_000_000
    assert "too large for this page" not in page
