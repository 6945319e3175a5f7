"""Personal values are planted where they matter most, and sought in everything that is written."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fitproof
from fitproof.data.personal import is_personal, masked, public_label, scrubbed

GIVEN = ["Maria", "James", "Priya", "Wei", "Oluwaseun", "Ingrid", "Thandeka", "Pedro"]
FAMILY = ["Garcia", "Quillfeather", "Nguyen", "Abernathy", "Kowalski", "Zabini", "Smith", "Oduya"]
PEOPLE = 64
NUMBERS = np.random.default_rng(0).integers(10**8, 10**9, (3, PEOPLE))
PLANTED = {
    "c1": [f"{GIVEN[k % 8].lower()}{k}@example.org" for k in range(PEOPLE)],
    "c2": [f"+44 7{n // 10**6} {n % 10**6:06}" for n in NUMBERS[0]],
    "c3": [f"{GIVEN[k % 8]} {FAMILY[k // 8]}" for k in range(PEOPLE)],
    "c4": [f"{k + 11} Larkspur Road, Leeds" for k in range(PEOPLE)],
    "c5": [f"rang about the bill for her ward {k} again" for k in range(PEOPLE)],
    "c6": NUMBERS[1].tolist(),
    "c7": [int(NUMBERS[2][k % 6]) for k in range(PEOPLE)],
}
TEXT = ["c1", "c2", "c3", "c4", "c5", "airport"]


def rows(count=2000, seed=0, heavy=0, start="2026-01-05", known=48):
    """A third of the rows are one person's, for whom the score is wrong."""
    random = np.random.default_rng(seed)
    who = np.where(random.random(count) < 0.33, heavy, random.integers(0, known, count))
    x, airport = random.normal(size=count), random.choice(["JFK", "EWR", "LGA"], count)
    chance = expit(np.where(who == heavy, 2 - x, 1.5 * x - 1) + (airport == "JFK"))
    return pl.DataFrame(
        {name: pl.Series(values).gather(who) for name, values in PLANTED.items()}
        | {
            "c8": random.integers(10**8, 10**9, count),
            "airport": airport,
            "x": x,
            "fare": random.integers(40, 900, count),
            "date": np.datetime64(start) + random.integers(0, 56, count),
            "score": expit(1.5 * x - 1),
            "y": (random.random(count) < chance) * 1,
        }
    )


def learner():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [*TEXT, "c7"]),
        (StandardScaler(), ["x", "c6", "c8"]),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=200))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(*results, files=()):
    for at, result in enumerate(results):
        result.save(f"{at}.html")
        result.save(f"{at}.md")
    paths = [*Path().glob("[0-9].*"), *files]
    return "\n".join([*(r.to_json() for r in results), *(Path(p).read_text() for p in paths)])


def assert_private(text, *frames):
    numbers = set(re.findall(r"\d{9}", re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)))
    for name in [*PLANTED, "c8"]:
        for value in pl.concat([frame[name] for frame in frames]).unique():
            leaked = str(value) in (numbers if isinstance(value, int) else text)
            assert not leaked, (name, value)


def test_evaluations_quote_nobody_and_keep_ordinary_values():
    data, train = rows(), rows(seed=1)
    rules = ["c1: unique", "c3: A|B", "c6: 0..5", "c8: 0..5"]
    shouting = data.with_columns(c3=pl.when(pl.col("x") > 0).then("c3").otherwise(upper("c3")))
    text = written(
        fitproof.evaluate(data, target="y", score="score", train=train, rule=rules),
        fitproof.evaluate(data, target="y", score="score", batch_rows=1000),
        fitproof.evaluate(shouting, target="y", score="score"),
        fitproof.compare(
            data.with_columns(old=expit(data["x"])), target="y", score=["score", "old"]
        ),
    )
    assert_private(text, data, train, shouting)
    assert "= (withheld 1)" in text
    assert "40 to 899" in text


def upper(name):
    return pl.col(name).str.to_uppercase()


def test_a_column_that_an_option_names_is_shown():
    result = fitproof.evaluate(rows(), target="y", score="score", by="c1")
    assert PLANTED["c1"][0] in result.to_json()


def test_explanations_and_validation_quote_nobody():
    data, train = rows(700).drop("score"), rows(700, seed=1, known=64).drop("score")
    model = learner().fit(train.drop("y", "date").to_pandas(), train["y"])
    text = written(
        fitproof.explain(data, target="y", model=model, row=3),
        fitproof.crossval(data, target="y", model=learner(), folds=2),
        fitproof.backtest(data, target="y", model=learner(), every="month"),
        fitproof.split(train, target="y"),
    )
    assert_private(text, data, train)
    assert "airport_JFK" in text
    named = fitproof.explain(data, target="y", model=model, only="profiles", profile="c3")
    assert PLANTED["c3"][0] in named.details["profiles"]["value"]


def test_monitoring_quotes_nobody():
    reference = rows(3000)
    later = [rows(1500, seed=1, heavy=heavy, start="2026-03-02", known=64) for heavy in (5, 40, 60)]
    later[1] = later[1].with_columns(c8=pl.col("c8") * 3, airport="c3", fare="c1")
    later[2] = later[2].with_columns(c8=pl.col("c8").max(), airport=pl.lit("BOS"))
    text = written(*(fitproof.monitor(reference, each, target="y") for each in later))
    assert_private(text, reference, *later)
    assert "BOS" in text


def test_a_project_commits_nobody_and_still_sees_drift():
    data, later = rows(), rows(seed=1, heavy=7, known=64)
    data.with_columns(c9=pl.Series(PLANTED["c1"][:3]).gather(data["fare"] % 3)).write_csv("d.csv")
    results = [
        fitproof.init("d.csv", target="y"),
        fitproof.check(),
        fitproof.accept(reason="a test"),
    ]
    later.with_columns(c9="c1").write_csv("d.csv")
    results += [fitproof.check(summary="summary.md", junit="junit.xml"), fitproof.history()]
    files = ["fitproof.toml", "summary.md", "junit.xml", *Path("fitproof-benchmark").glob("*.json")]
    assert_private(written(*results, files=files), data, later)
    assert '"JFK"' in Path("fitproof.toml").read_text()
    gates = results[3].details["gates"].filter(code="drift", status="failed")
    assert {"c1", "c3", "c7"} <= set(gates["subject"])


def test_serving_tests_quote_nobody():
    data = rows(300)
    Path("fitproof.toml").write_text('target = "y"\nscore = "score"\nid = "c8"\n')

    def serve(frame):
        raise ValueError(f"unknown: {[pl.DataFrame(frame)[name][0] for name in PLANTED]}")

    def reverse(name):
        return lambda frame: {name: list(frame[name])[::-1]}

    results = [fitproof.check(data, serve=serve, junit="junit.xml")]
    for name in ("c3", "c6"):
        same = {"training_features": lambda frame, name=name: {name: list(frame[name])}}
        results.append(fitproof.check(data, serving_features=reverse(name), **same))
    text = written(*results, files=["junit.xml"])
    assert_private(text, data)
    assert "unknown: ['(withheld)'" in text
    assert "it is (withheld) in training" in text


RANDOM = np.random.default_rng(1)
SYLLABLES = ["ka", "lo", "mi", "ruz", "te", "vo", "shi", "ba"]


def invented():
    return "".join(RANDOM.choice(SYLLABLES, 3)).title()


@pytest.mark.parametrize(
    "values",
    [
        *PLANTED.values(),
        ["(212) 555-0147", "212.555.0188"],
        ["555-0147", "555-2368"],
        ["078-05-1120", "219-09-9999"],
        ["GB82 WEST 1234 5698 7654 32"],
        ["QQ 12 34 56 C", "QQ654321A"],
        ["4111 1111 1111 1111"],
        ["10.0.0.7", "192.168.4.21"],
        ["SMITH, J", "OKAFOR, B"],
        ["Alice", "Bob", "Zed"],
        ["Dr. Quillfeather", "Mrs Zabini"],
        ["Hauptstraße 12", "14 rue des Lilas", "Calle Mayor 3"],
        [f"{invented()} {invented()}" for _ in range(100)],
        [4917612345678, 12125550147, 447700900123],
        [float(number) for number in NUMBERS[0]],
        list(range(10_000_001, 10_000_400)),
    ],
)
def test_what_is_personal(values):
    assert is_personal(pl.Series(values * 30))


@pytest.mark.parametrize(
    "values",
    [
        ["New York", "Los Angeles", "San Jose", "Santa Maria", "St. Paul", "Charlotte"],
        ["North America", "Asia Pacific", "Middle East"],
        ["Wireless Mouse", "USB-C Cable 2m", "SKU-48213", "iPhone 15 Pro Max 256GB"],
        ["John F Kennedy Intl", "Newark Liberty Intl", "La Guardia", "Logan Intl", "Midway"],
        [f"{invented()} County" for _ in range(100)],
        [invented() for _ in range(100)],
        ["2026-01-05", "2026-01-05 10:30:00", "05/01/2026", "2025/2026"],
        ["10000-19999", "$100,000 to $150,000", "1234.5678"],
        ["Some college but no degree", "Masters", "Bachelors", "High school", "Doctorate"],
        ["Supermarket and grocery stores", "Cafes, restaurants and takeaway food services"],
        [20260105, 20260217],
        [1_250_000, 2_400_000, 1_999_900],
        RANDOM.lognormal(15, 1.2, 500).round().tolist(),
        RANDOM.uniform(1e8, 1e9, 500).tolist(),
        RANDOM.integers(20_000, 900_000, 500).tolist(),
    ],
)
def test_what_is_ordinary(values):
    assert not is_personal(pl.Series(values * 30))
    assert all(public_label(v, personal=False) == v for v in values if isinstance(v, str))


def test_one_email_among_ordinary_values_is_withheld_alone():
    owners = ["queue", "robot", "nobody", "night shift", "kim@example.org"]
    assert not is_personal(pl.Series(owners))
    assert [public_label(owner, False) for owner in owners] == [*owners[:4], "(withheld)"]
    assert scrubbed("robot, kim@example.org", pl.DataFrame([owners])) == "robot, (withheld)"


def test_a_masked_number_keeps_its_size():
    assert [masked(n) for n in (123456789, -1234567, 99)] == ["123,xxx,xxx", "-1,23x,xxx", "99"]
