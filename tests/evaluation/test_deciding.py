"""What someone who is sent the page decides from: its headline, its cards and its slider."""

import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from scipy.special import expit
from sklearn import metrics

import fitproof
from fitproof.report import outline
from fitproof.report.document import Card

ROLES = {"target": "late", "score": "risk"}
COSTS = "fp=10,fn=2*fare"


def flights(rows=4000, seed=0):
    random = np.random.default_rng(seed)
    origin = random.choice(["EWR", "JFK"], rows, p=[0.6, 0.4])
    risk = expit(random.normal(-1.2, 0.9, rows)).round(3)
    columns = {"late": random.random(rows) < risk, "risk": risk, "origin": origin}
    return pl.DataFrame(columns | {"fare": random.integers(5, 50, rows), "w": random.random(rows)})


def money(frame, flagged, weight=1):
    late = frame["late"].to_numpy()
    return -(weight * np.where(late, 2 * frame["fare"].to_numpy() * ~flagged, 10 * flagged)).sum()


def cards(result):
    blocks = (block for section in outline.sections(result) for block in section.blocks)
    return [block for block in blocks if isinstance(block, Card)]


@pytest.fixture(scope="module")
def costly():
    return fitproof.evaluate(flights(), **ROLES, cost=COSTS, protected="origin")


def test_a_model_that_loses_money_is_told_which_threshold_saves_how_much(costly):
    frame, cut = flights(), costly.details["thresholds"]["threshold"][0]
    now, best, always = (money(frame, frame["risk"].to_numpy() >= at) for at in (0.5, cut, 0))
    assert costly.verdict.tone == "bad"
    assert costly.verdict.headline == (
        f'"risk" loses money: it leaves you {always - now:,} worse off than calling every row '
        f'"late". Move the threshold from 0.5 to {cut:g}, which saves {best - now:,}.'
    )
    first, *others = cards(costly)
    assert (first.figure.text, first.figure.tone) == (f"{now - always:,}", "bad")
    assert [card.figure.tone for card in others] == ["neutral"] * 3
    assert 'A miss (fn) costs 2 times "fare".' in costly.to_markdown().replace("\\", "")

    mended = fitproof.evaluate(frame, **ROLES, cost=COSTS, threshold=cut)
    assert mended.verdict.headline.startswith(f'"risk" leaves you {best - always:,} better off')
    assert {card.figure.tone for card in cards(mended)} == {"good"}


def test_no_threshold_is_offered_as_the_cure_of_a_model_without_skill():
    frame = flights().with_columns(pl.col("risk").shuffle(0))
    verdict = fitproof.evaluate(frame, **ROLES, cost=COSTS).verdict
    assert verdict.tone == "bad"
    assert "Move" not in verdict.headline


def test_the_worst_of_several_faults_leads_the_verdict_and_the_findings():
    frame = flights().with_columns(fare=pl.when(pl.col("w") < 0.05).then(-999).otherwise("fare"))
    slight = fitproof.evaluate(frame, **ROLES)
    assert slight.verdict.headline.startswith('"fare" seems to use -999 for missing values.')
    assert slight.verdict.sentences[0] == '"risk" beats a constant probability.'
    leaking = frame.with_columns(refunded="late")
    for result in (fitproof.evaluate(leaking, **ROLES), fitproof.inspect(leaking, target="late")):
        assert result.verdict.headline.startswith('"refunded" gives "late" away.')
        assert result.findings[0].code == "leakage"


def test_a_mere_doubt_follows_the_answer():
    frame = flights().with_columns(origin=pl.lit("JFK"))
    verdict = fitproof.evaluate(frame, **ROLES, protected="origin").verdict
    assert verdict.tone == "unsure"
    assert verdict.headline.startswith('"risk" beats a constant probability. But fairness by')


def test_a_winner_that_is_worse_than_no_model_is_not_good_news():
    frame = flights().with_columns(old=pl.col("risk") / 2)
    verdict = fitproof.compare(frame, **ROLES, baseline="old", cost=COSTS).verdict
    assert verdict.tone == "bad"
    assert re.match('"risk" is better than "old" .*But "risk" loses money', verdict.headline)


@pytest.mark.parametrize(
    ("labels", "positive", "name"),
    [
        ((0, 1), None, "late"),
        ((False, True), None, "late"),
        (("no", "yes"), "no", "not late"),
        (("ok", "delayed"), "delayed", "delayed"),
    ],
)
def test_outcomes_go_by_their_names(labels, positive, name):
    frame = flights().with_columns(pl.col("late").replace_strict([False, True], labels))
    score = 1 - pl.col("risk") if name == "not late" else pl.col("risk")
    result = fitproof.evaluate(frame.with_columns(risk=score), **ROLES, positive=positive)
    assert f'the chance that a "{name}" row scores above' in " ".join(result.verdict.sentences)
    assert "always positive" not in str(result)


def test_a_model_that_flags_nothing_finds_none():
    result = fitproof.evaluate(flights(), **ROLES, threshold=0.99)
    assert result.verdict.headline.startswith('"risk" finds none of the "late" rows.')


@pytest.mark.parametrize("safer", [False, True])
def test_every_stop_of_the_slider_matches_scikit_learn(safer):
    frame = flights(1500)
    frame = frame.with_columns(risk=(1 - pl.col("risk")).round(3)) if safer else frame
    options = {"higher_is_safer": "risk" if safer else (), "protected": "origin", "weight": "w"}
    details = fitproof.evaluate(frame, **ROLES, cost=COSTS, **options).details
    late, risk, origin, weight = (frame[c].to_numpy() for c in ("late", "risk", "origin", "w"))
    stops = details["curves"].drop_nulls("threshold")
    assert stops.height > 60
    assert sorted(stops["mark"].drop_nulls()) == ["in use", "recommended"]
    gaps = details["gaps_by_threshold"].filter(metric="false_negative_rate")
    gaps = dict(gaps["threshold", "gap"].rows())
    for stop in stops.iter_rows(named=True):
        typed = float(f"{stop['threshold']:.12g}")
        flagged = risk <= typed if safer else risk >= typed
        counts = metrics.confusion_matrix(late, flagged, sample_weight=weight).ravel()
        assert [stop[name] for name in ("tn", "fp", "fn", "tp")] == pytest.approx(counts)
        assert stop["f1"] == pytest.approx(metrics.f1_score(late, flagged, sample_weight=weight))
        assert stop["value"] * weight.sum() == pytest.approx(money(frame, flagged, weight))
        first, second = (
            np.average(~flagged, weights=weight * late * (origin == name))
            for name in ("EWR", "JFK")
        )
        assert gaps[stop["threshold"]] == pytest.approx(second - first)


def test_in_batches_the_slider_is_exact_at_the_threshold_in_use_and_close_elsewhere():
    frame = flights(20_000)
    result = fitproof.evaluate(frame.lazy(), **ROLES, cost=COSTS, batch_rows=5000, sample_rows=5000)
    late, risk = frame["late"].to_numpy(), frame["risk"].to_numpy()
    for stop in result.details["curves"].drop_nulls("threshold").gather_every(5).to_dicts():
        flagged = risk >= stop["threshold"]
        assert stop["recall"] == pytest.approx(flagged[late].mean(), abs=0.04)
        assert stop["value"] * 20_000 == pytest.approx(money(frame, flagged), rel=0.08)
    in_use = result.details["curves"].filter(mark="in use").select("tn", "fp", "fn", "tp").row(0)
    assert in_use == pytest.approx(metrics.confusion_matrix(late, risk >= 0.5).ravel())
    assert "estimated from a sample" in result.to_markdown()


def test_the_slider_moves_counts_metrics_money_and_gaps_together(costly, browse):
    page, frame = browse(type(costly).from_dict(costly.to_dict())), flights()
    late, risk, origin = (frame[name].to_numpy() for name in ("late", "risk", "origin"))

    def shows(threshold):
        flagged, view = risk >= threshold, page.locator(".view").first
        gap = flagged[origin == "JFK"].mean() - flagged[origin == "EWR"].mean()
        expect(view).to_contain_text(f"{money(frame, flagged):,}")
        expect(view).to_contain_text(f"{metrics.precision_score(late, flagged):.0%}")
        expect(
            view.get_by_role("cell", name=f"{(flagged & late).sum():,}", exact=True)
        ).to_be_visible()
        expect(view).to_contain_text(f"{100 * gap:+z.1f}")

    shows(0.5)
    page.get_by_role("button", name="recommended").click()
    shows(cut := costly.details["thresholds"]["threshold"][0])
    page.get_by_role("slider").press("ArrowRight")
    shows(costly.details["curves"].filter(pl.col("threshold") > cut)["threshold"].min())
