"""A reader of the report learns what changed, when it was worst, and can look at it."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import fitproof
from fitproof.report.report import Report
from tests.monitored import ROLES, classified

QUICK = ROLES | {"method": "cbpe", "metric": "roc_auc"}
REFERENCE, PRODUCTION = classified(0, 6, 500), classified(1, 6, 500)
PERIOD, B = pl.col("period"), pl.col("b")


def shares(result, column, period):
    rows = result.details["distributions"].filter(column=column)
    return dict(zip(rows["ranges"][0], rows.filter(period=period)["shares"][0], strict=True))


def test_the_verdict_names_the_columns_the_worst_period_and_a_step():
    moved = PRODUCTION.with_columns(B + 5 * (PERIOD >= 3) + 5 * (PERIOD == 4)).drop("y")
    result = fitproof.monitor(REFERENCE, moved, **QUICK)
    assert result.verdict.headline.startswith('The data has changed in "b". Label some')
    assert result.verdict.sentences[0] == "The change is largest in period 4."
    assert result.details["periods"].filter("worst")["period"].to_list() == ["4"]
    assert result.details["columns"].filter(column="y")["size"].is_null().all()
    stored = Report.from_dict(result.to_dict())
    assert stored.to_html() == result.to_html() and "worst" in stored.to_markdown()


def test_the_worst_period_of_a_drop_has_the_worst_value_and_a_sound_run_has_none():
    noise = np.random.default_rng(0).random(3000) < np.repeat([0, 0, 0.6, 1, 0.6, 0.6], 500)
    blind = pl.when(pl.Series(noise)).then(pl.col("y").shuffle(0)).otherwise("y")
    result = fitproof.monitor(REFERENCE, PRODUCTION.with_columns(blind), **QUICK)
    value = result.estimate("roc_auc", dataset="production", period="3", basis="observed").value
    assert f"worst in period 3, where ROC AUC is {value:.3f}" in result.verdict.sentences[0]
    assert not fitproof.monitor(REFERENCE, PRODUCTION, **QUICK).details["periods"]["worst"].any()


def test_distributions_are_the_shares_of_the_rows():
    emptied = pl.when(pl.col("id") % 10 > 0).then(B + 2)
    production = PRODUCTION.with_columns(emptied, pl.col("group").replace("hard", "tough"))
    result, last = fitproof.monitor(REFERENCE, production, **QUICK), production.filter(period=5)
    numbers, groups = shares(result, "b", "5"), shares(result, "group", "5")
    above = next(share for name, share in numbers.items() if name.startswith("above"))
    assert above == pytest.approx((last["b"] > REFERENCE["b"].max()).sum() / 500)
    assert numbers["(empty)"] == 0.1 and sum(numbers.values()) == pytest.approx(1)
    easy = (last["group"] == "easy").mean()
    assert groups == pytest.approx({"easy": easy, "hard": 0, "(new values)": 1 - easy})


def test_distributions_quote_no_personal_value():
    def with_people(frame):
        person = pl.col("id") % 40
        return frame.with_columns(
            mail=pl.format("ann{}@example.org", person), account=4_417_123_456_781 + person**5 * 977
        )

    result = fitproof.monitor(with_people(REFERENCE), with_people(PRODUCTION), **QUICK)
    assert "(withheld 1)" in shares(result, "mail", "0") and shares(result, "account", "0")
    assert "example.org" not in result.to_json() and "4,417" not in result.to_json()


def test_a_page_of_many_columns_and_periods_stays_small():
    def wide(seed, periods):
        cells = np.random.default_rng(seed).normal(seed, size=(periods * 40, 120))
        return pl.concat([classified(seed, periods, 40), pl.DataFrame(cells)], how="horizontal")

    result = fitproof.monitor(wide(0, 4), wide(1, 70), **QUICK)
    assert result.details["distributions"].height < 700 and len(result.to_html().encode()) < 2e6


def test_a_cell_of_the_map_opens_its_column_and_period(browse):
    moved = PRODUCTION.with_columns(B + 5 * (PERIOD >= 3) + 5 * (PERIOD == 4))
    page = browse(fitproof.monitor(REFERENCE, moved, **QUICK))
    titles = page.locator(".view figure:has(svg) h3")
    expect(titles).to_have_text(["b: the reference and 4", "b over time"])
    page.locator(".opens .mark-rect.role-mark path").nth(1).click()
    expect(titles.first).to_have_text("b: the reference and 1")
    page.get_by_label("Column", exact=True).select_option(label="group")
    expect(titles.last).to_have_text("group over time")
