"""Tags, against scikit-learn and against simulations whose truth is known."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn import metrics

import fitproof

LABELS = ["art", "bread", "cars", "dogs", "elm"]
ROLES = {"target": "tags", "class_scores": "p_*"}


def draw(seed=0, rows=2000, noise=0.0):
    """Outcomes, and the probabilities that they were drawn with."""
    random = np.random.default_rng(seed)
    link = 2.5 * random.normal(size=(rows, len(LABELS))) - [0.5, 1, 2, 3, 5]
    outcome = (random.random(link.shape) < expit(link)).astype(int)
    return outcome, expit(link + noise * np.random.default_rng(99).normal(size=link.shape))


def as_lists(matrix):
    return [[label for label, has in zip(LABELS, row, strict=True) if has] for row in matrix]


def columns(prefix, matrix):
    return {prefix + label: values for label, values in zip(LABELS, matrix.T, strict=True)}


def table(outcome, score, start=0):
    at = np.arange(len(outcome))
    context = {"id": at + start, "region": np.where(at % 3, "east", "west")}
    called = {"tags": as_lists(outcome), "called": as_lists(score >= 0.5)}
    return pl.DataFrame(context | called | columns("p_", score))


def value(result, metric, **where):
    return result.estimate(metric, **where).value


def codes(result, severity=None):
    return {f.code for f in result.findings if severity in (None, f.severity)}


@pytest.mark.parametrize("weighted", [False, True])
def test_values_match_scikit_learn(weighted):
    outcome, score = draw(rows=600)
    score = score.round(2)
    score[:, -1] *= 0.4  # never predicted
    called, weight = score >= 0.5, np.arange(600) % 3 + 1.0 if weighted else None
    same = {"sample_weight": weight}
    expected = {
        "subset_accuracy": metrics.accuracy_score(outcome, called, **same),
        "hamming_loss": metrics.hamming_loss(outcome, called, **same),
        "lrap": metrics.label_ranking_average_precision_score(outcome, score, **same),
        "ranking_loss": metrics.label_ranking_loss(outcome, score, **same),
        "brier": sum(
            metrics.brier_score_loss(y, p, **same) for y, p in zip(outcome.T, score.T, strict=True)
        ),
        "log_loss": sum(
            metrics.log_loss(y, p, **same) for y, p in zip(outcome.T, score.T, strict=True)
        ),
    }
    for how in ("micro", "macro", "weighted", "samples"):
        for name in ("precision", "recall", "f1", "jaccard"):
            peer = getattr(metrics, f"{name}_score")
            expected[f"{name}_{how}"] = peer(outcome, called, average=how, zero_division=0, **same)
        for name in ("roc_auc", "average_precision") if how != "samples" else ():
            peer = getattr(metrics, f"{name}_score")
            expected[f"{name}_{how}"] = peer(outcome, score, average=how, **same)
    result = fitproof.measure(
        target=outcome, class_scores=score, classes=LABELS, weight=weight, metric=list(expected)
    )
    assert {name: value(result, name) for name in expected} == pytest.approx(expected)
    each = [value(result, "f1", class_=label) for label in LABELS]
    assert each == pytest.approx(metrics.f1_score(outcome, called, average=None, **same))
    assert value(result, "precision", class_="elm") is None
    rates = np.broadcast_to(np.average(outcome, 0, weight), outcome.shape)
    for name, peer in (("log_loss", metrics.log_loss), ("brier", metrics.brier_score_loss)):
        each = (peer(y, p, **same) for y, p in zip(outcome.T, rates.T, strict=True))
        assert value(result, name, model="label rates") == pytest.approx(sum(each))
    for how in ("micro", "macro"):
        baseline = value(result, f"average_precision_{how}", model="label rates")
        peer = metrics.average_precision_score(outcome, rates, average=how, **same)
        assert baseline == pytest.approx(peer)


def test_no_constant_set_of_labels_beats_the_baselines():
    outcome, score = draw(rows=300)
    result = fitproof.measure(table(outcome, score), **ROLES)
    sets = [np.broadcast_to(n >> np.arange(5) & 1, outcome.shape) for n in range(32)]
    best = max(metrics.f1_score(outcome, each, average="micro") for each in sets)
    assert value(result, "f1_micro", model="commonest labels") == pytest.approx(best)
    best = max(metrics.accuracy_score(outcome, each) for each in sets)
    assert value(result, "subset_accuracy", model="commonest set") == pytest.approx(best)


def written(spell):
    def roles(outcome, called, folder):
        texts = {"y": outcome, "hat": called}
        pd.DataFrame({k: map(spell, as_lists(v)) for k, v in texts.items()}).to_csv(
            folder / "t.csv"
        )
        return {"data": folder / "t.csv", "target": "y", "prediction": "hat", "task": "multilabel"}

    return roles


def given(shape):
    return lambda outcome, called, _: {"target": shape(outcome), "prediction": shape(called)}


FORMS = {
    "bars": written("|".join),
    "commas": written(", ".join),
    "json": written(json.dumps),
    "pandas' lists": written(str),
    "lists": given(as_lists),
    "sets": given(lambda matrix: pd.Series(map(set, as_lists(matrix)))),
    "numbers": given(lambda matrix: [np.flatnonzero(row) for row in matrix]),
    "matrix": given(np.asarray),
    "nested": given(np.ndarray.tolist),
    "sparse": given(sparse.csr_array),
    "frame": given(lambda matrix: pd.DataFrame(matrix, columns=LABELS)),
    "columns": lambda outcome, called, _: {
        "data": columns("y_", outcome) | dict(reversed(columns("hat_", called).items())),
        "target": "y_*",
        "prediction": "hat_*",
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_value(form, tmp_path):
    outcome, score = draw(rows=200)
    result = fitproof.measure(**FORMS[form](outcome, score >= 0.5, tmp_path), metric="f1_macro")
    expected = metrics.f1_score(outcome, score >= 0.5, average="macro")
    assert value(result, "f1_macro") == pytest.approx(expected)
    assert result.rows["used"] == 200


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pl.exclude("p_elm"), {}, 'none for "elm"'),
        (pl.all(), {"classes": LABELS[:4]}, 'has the label "elm" at row'),
        (pl.all(), {"class_scores": None, "prediction": "tags"}, "both the outcome and"),
        (pl.all(), {"target": "p_*", "class_scores": None, "prediction": "called"}, "0 or 1"),
        (pl.all(), {"metric": "f1"}, "such as f1_micro"),
        (pl.when(pl.col("id") > 0).then(pl.all()).name.keep(), {}, '"tags" has 1 empty cell'),
    ],
)
def test_bad_input_is_refused(change, options, message):
    with pytest.raises(fitproof.InputError, match=message):
        fitproof.measure(table(*draw(rows=200)).select(change), **ROLES | options)


def test_segments_and_batches_give_the_values_of_their_rows(tmp_path):
    data = table(*draw()).with_columns(w=pl.col("id") % 4 + 1)
    data.write_parquet(tmp_path / "tags.parquet")
    west = fitproof.measure(data.filter(region="west"), **ROLES, weight="w")
    for scaling in ({}, {"batch_rows": 700, "sample_rows": 1000}):
        result = fitproof.measure(
            tmp_path / "tags.parquet", **ROLES, weight="w", by="region", **scaling
        )
        for name in ("f1_micro", "f1_macro", "log_loss", "average_precision_micro"):
            there = value(result, name, slice="region = west")
            assert there == pytest.approx(value(west, name), abs=1e-4)


def test_intervals_cover_the_truth():
    names = ["f1_micro", "f1_macro", "f1_samples", "average_precision_micro", "hamming_loss"]
    outcome, score = draw(rows=60_000)
    sample = np.arange(60_000) // 400
    result = fitproof.measure(target=outcome, class_scores=score, metric=names, period=sample)
    for name in names:
        runs = result.estimates.filter(pl.col("class").is_null(), model="model", metric=name)
        runs, truth = runs.drop_nulls("period"), value(result, name)
        assert 0.9 <= ((runs["low"] <= truth) & (truth <= runs["high"])).mean() < 1


def test_a_sound_model_raises_nothing_and_a_faulty_one_is_named(tmp_path):
    outcome, score = draw()
    assert (
        fitproof.evaluate(table(outcome, score).drop("called"), target="tags").verdict.tone
        == "good"
    )
    score[:, 2:4] = score[:, [3, 2]]
    score[:, 4] /= 3
    result = fitproof.evaluate(table(outcome, score), **ROLES)
    (missed,) = [f for f in result.findings if f.code == "missed-class"]
    assert missed.evidence["classes"] == ["elm"]
    assert result.details["confused_labels"].row(0)[1:3] == ("cars", "dogs")
    result.save(tmp_path / "report.html")
    assert "Confused labels" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_each_label_gets_its_own_threshold():
    outcome, score = draw(rows=6000)
    score[:, 0] = expit(logit(score[:, 0]) - 3)
    result = fitproof.evaluate(table(outcome, score), **ROLES, tune="f1")
    tuned = result.details["label_thresholds"].filter(metric="f1")
    assert tuned["threshold"][0] < 0.1 < 0.25 < tuned["threshold"][1]
    assert tuned["low"][0] > value(result, "f1", class_="art")
    strict = fitproof.evaluate(table(outcome, score), **ROLES, require="precision>=0.9")
    assert strict.details["label_thresholds"].filter(metric="precision")["high"].min() > 0.9


def lose(score, how):
    score = score.copy()
    score[:, -1] = {"zero": 0, "faint": score[:, -1] / 3, "shuffled": score[::-1, -1]}[how]
    return score


@pytest.mark.parametrize("roles", [ROLES, {"target": "tags", "prediction": "called"}], ids=str)
def test_a_model_that_loses_a_rare_label_is_stopped(roles, tmp_path, monkeypatch):
    def check(*arrays, start=0):
        table(*arrays, start).select(
            "id", "tags", "^p_.*$" if roles is ROLES else "called"
        ).write_parquet("tags.parquet")
        return fitproof.check("tags.parquet")

    monkeypatch.chdir(tmp_path)
    outcome, score = draw()
    table(outcome, score).select(
        "id", "tags", "^p_.*$" if roles is ROLES else "called"
    ).write_parquet("tags.parquet")
    fitproof.init("tags.parquet", **roles)
    assert check(outcome, score).exit_status == 0
    fitproof.accept(reason="the first model")
    assert check(*draw(noise=0.1)).exit_status == 0
    other, other_score = draw(seed=1)
    assert check(other, other_score, start=10**4).exit_status == 0
    stopped = [check(outcome, lose(score, how)) for how in ("zero", "faint", "shuffled")]
    for result in [*stopped, check(other, lose(other_score, "faint"), start=10**4)]:
        assert result.exit_status == 1
        assert any("F1 of elm got worse" in finding.message for finding in result.findings)
    assert "f1_micro" in fitproof.history().estimates["metric"]


def test_compare_names_the_label_that_was_lost():
    outcome, score = draw()
    data = table(outcome, score).with_columns(**columns("q_", lose(score, "faint")))
    result = fitproof.compare(data, target="tags", class_scores="q_*", baseline="p_*")
    assert any("F1 of elm is 0 " in finding.message for finding in result.findings)


@pytest.mark.parametrize("stored", [False, True], ids=["at once", "in a history"])
def test_monitor_sees_a_drop_by_late_labels_and_a_lost_label(stored, tmp_path):
    def weeks(outcome, score, first):
        data = table(outcome, score, first * 1000).drop("called")
        return data.with_columns(period=first + pl.int_range(2000) // 500)

    def alerts(name, outcome, score):
        reference, live = weeks(*draw(), 0), weeks(outcome, score, 4)
        late = {"labels": live.select("id", "tags")}
        if not stored:
            return fitproof.monitor(reference, live.drop("tags"), **ROLES, **late)
        fitproof.monitor(reference, history=tmp_path / name, **ROLES)
        fitproof.monitor(tmp_path / name, live.drop("tags"))
        return fitproof.monitor(tmp_path / name, **late)

    outcome, score = draw(seed=1)
    assert not codes(alerts("sound", outcome, score), "error")
    assert "performance-drop" in codes(alerts("noisy", *draw(seed=1, noise=2)), "error")
    lost = alerts("lost", outcome, lose(score, "faint"))
    assert any('predicts "elm" for 0%' in finding.message for finding in lost.findings)


def test_a_first_model_that_lacks_a_common_label_is_stopped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome, score = draw()
    table(outcome, lose(score, "zero")).write_parquet("tags.parquet")
    for roles, code in (
        ({"prediction": "called"}, "unused-label"),
        (ROLES, "constant-predictions"),
    ):
        fitproof.init("tags.parquet", **{"target": "tags"} | roles, out=f"{code}.toml")
        gates = fitproof.check(config=f"{code}.toml").details["gates"]
        assert gates.filter(status="failed")["code"].to_list() == [code]


def test_outcomes_may_come_in_another_file():
    outcome, score = draw(rows=200)
    data = table(outcome, score).with_columns(**columns("y_", outcome))
    expected = pytest.approx(metrics.f1_score(outcome, score >= 0.5, average="micro"))
    submission, truth = data.select("id", tags="called"), data.reverse()
    assert value(fitproof.measure(submission, labels=truth["id", "tags"]), "f1_micro") == expected
    wide = {"labels": truth.select("id", "^y_.*$"), "target": "y_*"}
    assert value(fitproof.measure(data.select("id", "^p_.*$"), **wide), "f1_micro") == expected
    with pytest.raises(fitproof.InputError, match="both have"):
        fitproof.measure(data, **wide, class_scores="y_*")


def test_one_hit_is_not_lost_quietly_where_nothing_else_changed():
    outcome, score = draw()
    old, new = lose(score, "zero") >= 0.5, lose(score, "zero") >= 0.5
    old[outcome[:, -1].argmax(), -1] = True
    data = {"tags": as_lists(outcome), "old": as_lists(old), "new": as_lists(new)}
    result = fitproof.compare(data, target="tags", prediction="new", baseline="old")
    assert any("F1 of elm is 0 " in finding.message for finding in result.findings)


def test_a_rare_label_is_not_lost_on_other_rows_or_from_the_data_too(tmp_path, monkeypatch):
    def rows(seed, there=15, found=6):
        outcome, score = draw(seed)
        outcome[:, -1], score[:, -1] = np.arange(2000) < there, np.arange(2000) < found
        return table(outcome, score, seed * 10**4).select("id", "tags", "called")

    monkeypatch.chdir(tmp_path)
    rows(0, found=12).write_parquet("tags.parquet")
    fitproof.init("tags.parquet", target="tags", prediction="called")
    for first, lost in ((rows(0), rows(1, found=0)), (rows(0, 40, 30), rows(1, 0, 0))):
        fitproof.check(first)
        fitproof.accept(reason="it finds some")
        assert any("of elm" in finding.message for finding in fitproof.check(lost).findings)
    assert fitproof.check(rows(1, 20, 14)).exit_status == 0  # it became rarer, and is still found


def test_a_column_that_gives_a_label_away_is_a_leak():
    outcome, score = draw()
    data = table(outcome, score).drop("called").with_columns(signal=logit(score[:, 1]))
    assert "leakage" not in codes(fitproof.evaluate(data, **ROLES))
    data = data.with_columns(garage=outcome[:, 2], p_cars=0.1 + 0.8 * outcome[:, 2])
    (leak,) = [f for f in fitproof.evaluate(data, **ROLES).findings if f.code == "leakage"]
    assert (leak.severity, leak.message[:26]) == ("error", '"garage" gives "cars" away')
    copied = fitproof.evaluate(table(outcome, outcome * 1.0), **ROLES)
    assert "predictions-equal-target" in codes(copied, "error")
