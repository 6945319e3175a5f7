"""Texts and embeddings in every command. benchmarks/text.py has the long simulations."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fitproof
from fitproof.data.content import words
from fitproof.data.content.regions import Regions
from fitproof.data.content.shifts import Centre
from fitproof.errors import InputError
from tests.texts import ROLES, TOPICS, corpus, failing, with_word

BOTH = {"text": "text", "embedding": "embedding"}


def rows(count, seed, *change):
    return corpus(count, seed, *change).drop("topic")


def findings(result, code):
    return [finding for finding in result.findings if finding.code == code]


def weak(result):
    return [finding.evidence["slice"] for finding in findings(result, "weak-slice")]


def alerts(result):
    return set(result.details["columns"].filter("alert")["column"])


def test_words_and_phrases_are_those_of_scikit_learn():
    texts = with_word(corpus(1_000, 0), "not bad", 0.1, 0)["text"]
    texts = texts.str.replace(" ", ", ").str.to_uppercase()
    terms = words.common_terms(texts, None, 1_000, 1_000)
    counter = CountVectorizer(binary=True, ngram_range=(1, 2), min_df=words.FEWEST_ROWS)
    expected = counter.fit_transform(texts).toarray().T
    assert sorted(terms) == list(counter.get_feature_names_out())
    assert (words.holding(texts, sorted(terms)) == expected).all()
    phrase = next(term for term in terms if " " in term)
    assert (words.holds(texts, phrase) == expected[counter.vocabulary_[phrase]]).all()


def test_regions_are_about_as_tight_as_those_of_scikit_learn():
    vectors = corpus(1_000, 0)["embedding"].to_numpy()
    regions = Regions.fit(vectors, np.empty((0, 1_000), bool), [])
    peer = KMeans(len(regions.names), random_state=0).fit(vectors)
    assert regions.locate(vectors)[1].sum() == pytest.approx(peer.inertia_, rel=0.02)


@pytest.mark.parametrize("term", ["refund", "not bad", "退"])
def test_a_planted_word_or_phrase_is_named_first(term):
    frame = with_word(rows(3_000, 0), term, 0.05, 0, wrong=0.5)
    if " " in term:  # its words are harmless apart
        frame = with_word(with_word(frame, "not", 0.2, 1, 0), "bad", 0.2, 2, 0)
    result = fitproof.evaluate(frame.drop("embedding"), **ROLES, text="text")
    assert weak(result)[0] == f"text has '{term}'"
    inside = frame["text"].str.contains(rf"\b{term}\b").sum()
    assert findings(result, "weak-slice")[0].evidence["rows"] == inside


def test_weak_slices_by_script_and_length():
    frame = rows(3_000, 0).drop("embedding")
    long = failing(frame, frame["text"].str.len_chars() > 180, 0, 0.5)
    assert weak(fitproof.evaluate(long, **ROLES, text="text"))[0].startswith("length(text) >= 1")
    foreign = pl.int_range(3_000) % 12 == 0
    greek = pl.col("text").str.replace_many(list("abdefgikoprstuvz"), list("αβδεφγικοπρστυωζ"))
    frame = frame.with_columns(text=pl.when(foreign).then(greek).otherwise("text"))
    frame = failing(frame, frame.select(foreign).to_series(), 0, 0.5)
    assert weak(fitproof.evaluate(frame, **ROLES, text="text"))[0] == "script(text) = Greek"


@pytest.mark.parametrize("form", ["lists", "columns", "matrix", "csv"])
def test_a_weak_region_is_described_by_the_column_that_marks_it(form, tmp_path):
    random = np.random.default_rng(0)
    kind = random.integers(12, size=3_000)
    matrix = 3 * random.normal(size=(12, 16))[kind] + random.normal(size=(3_000, 16))
    source = np.where((kind == 0) & (random.random(3_000) < 0.4), "scan", "photo")
    data = failing(rows(3_000, 0), kind == 0, 0, 0.5).select("p", "y", source=pl.Series(source))
    given = {"lists": "e", "columns": "e_*", "matrix": matrix, "csv": "e"}[form]
    if form == "columns":
        data = data.hstack(pl.DataFrame(matrix, [f"e_{at}" for at in range(16)]))
    elif form == "lists":
        data = data.with_columns(e=pl.Series(matrix.tolist()))
    elif form == "csv":
        data.with_columns(e=pl.Series(map(str, matrix.tolist()))).write_csv(tmp_path / "rows.csv")
        data = tmp_path / "rows.csv"
    first = weak(fitproof.evaluate(data, **ROLES, embedding=given))[0]
    assert first.startswith("region(")
    assert first.endswith("(source scan)")


def test_sound_data_raises_nothing():
    for seed in range(3):
        reference, production = rows(1_500, [seed, 0]), rows(1_500, [seed, 1])
        result = fitproof.evaluate(production, train=reference, **ROLES, **BOTH)
        assert not weak(result) + findings(result, "train-test-overlap")
        assert not alerts(fitproof.monitor(reference, production, **ROLES, **BOTH))


def test_the_mean_of_unchanged_embeddings_does_not_move():
    random, scales = np.random.default_rng(0), 1 / np.arange(1, 33)
    draws = (random.standard_t(5, (2, 200, 32)) * scales for _ in range(300))
    assert not any(Centre.fit(before).boundary(after) for before, after in draws)


def test_only_examples_quote_a_text():
    frame = with_word(rows(2_000, 0), "Zofia Wrzesniak <zw@example.org> john", 0.1, 0, 0.6)
    frame = with_word(frame, "quixotic", 0.005, 1, 1).drop("embedding")
    shared = fitproof.evaluate(frame, **ROLES, text="text")
    written = (shared.to_json() + shared.to_markdown()).lower()
    private = ["zofia", "wrzesniak", "example.org", "john", "quixotic", *frame["text"]]
    assert not [text for text in private if text in written]
    examples = fitproof.evaluate(frame, **ROLES, text="text", examples=1).details["examples"]
    assert examples["text"].is_in(frame["text"].implode()).all()


def test_a_new_topic_is_found_with_its_words():
    production = corpus(2_000, 1, TOPICS, 0.1)
    result = fitproof.monitor(rows(2_000, 0), production.drop("y", "topic"), **ROLES, **BOTH)
    assert {"shift(text)", "shift(embedding)"} <= alerts(result)
    word = findings(result, "surging-words")[0].evidence["words"][0]
    assert (production.filter(pl.col("text").str.contains(word))["topic"] == TOPICS).mean() > 0.5


@pytest.mark.parametrize("role", BOTH)
def test_garbled_production_is_an_alert(role):
    reference = rows(1_000, 0).select("p", "y", role)
    garbled = {"text": pl.col("text").str.reverse(), "embedding": pl.col("embedding").arr.reverse()}
    production = rows(1_000, 1).select("p", garbled[role])
    result = fitproof.monitor(reference, production, **ROLES, **{role: role}, fail_on_alert=True)
    assert result.exit_status == 1


def test_estimates_follow_a_word_on_which_the_model_fails(tmp_path):
    reference = with_word(rows(3_000, 0), "refund", 0.1, 0, 0.5)
    production = with_word(rows(2_000, 1), "refund", 0.5, 1, 0.5)
    truth = ((production["p"] >= 0.5) == production["y"]).mean()
    history = str(tmp_path / "history")
    fitproof.monitor(reference, history=history, metric="accuracy", **ROLES, **BOTH)
    for part in (production, production.head(60)):  # rows that are sent again count once
        result = fitproof.monitor(history, part.drop("y"))
    (estimate,) = result.estimates.filter(basis="estimated", dataset="production").to_dicts()
    assert estimate["rows"] == 2_000
    assert estimate["value"] == pytest.approx(truth, abs=0.04)
    assert estimate["high"] < 0.8


def test_the_gates_watch_in_the_terms_of_the_benchmark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fitproof.toml").write_text(
        "\n".join(f"{key} = {json.dumps(value)}" for key, value in (ROLES | BOTH).items())
    )
    fitproof.check(rows(2_000, 0))
    fitproof.accept(reason="the first model")
    for seed in (0, 1):
        assert fitproof.check(rows(2_000, seed)).exit_status == 0
    changed = fitproof.check(rows(2_000, 2, TOPICS, 0.2))
    assert changed.exit_status
    assert ["shift(text)"] in [finding.columns for finding in findings(changed, "drift")]


@pytest.mark.parametrize("role", BOTH)
def test_near_copies_are_overlap(role):
    train, noise = rows(2_000, 0), np.random.default_rng(0).normal(0, 0.02, (100, 48))
    copies = train.head(100).with_columns(
        pl.col("text").str.to_uppercase() + " too!",
        embedding=(train["embedding"].head(100).to_numpy() + noise).astype(np.float32),
    )
    test = pl.concat([rows(900, 1), copies]).select("p", "y", role)
    result = fitproof.evaluate(test, train=train, **ROLES, **{role: role})
    (finding,) = findings(result, "train-test-overlap")
    assert 90 <= finding.evidence["rows"] <= 102
    assert finding.severity != "info"


@pytest.mark.parametrize("dimensions", [2, 4, 8])
def test_close_neighbours_on_a_surface_are_no_copies(dimensions):
    random = np.random.default_rng(0)
    vectors = random.random((4_000, dimensions)) @ random.normal(size=(dimensions, 32))
    frame = rows(4_000, 0).select("p", "y", embedding=pl.Series(vectors))
    result = fitproof.evaluate(frame[:1_000], train=frame[1_000:], **ROLES, embedding="embedding")
    assert not findings(result, "train-test-overlap")


@pytest.mark.parametrize("folds_case", [True, False])
def test_explain_finds_a_model_that_depends_on_case(folds_case):
    def model(frame):
        texts = pl.Series(list(frame["text"]))
        texts = texts.str.to_lowercase() if folds_case else texts
        return np.where(texts.str.contains("ok"), 0.9, 0.1)

    frame = with_word(rows(400, 0), "ok", 0.4, 0).select("text")
    frame = frame.with_columns(y=np.random.default_rng(0).binomial(1, model(frame)))
    result = fitproof.explain(frame, model=model, target="y", text="text", only="robustness")
    flipped = dict(result.details["rewrites"].select("change", "flipped").rows())
    expected = 0 if folds_case else frame["text"].str.contains("ok").mean()
    assert flipped["upper case"] == pytest.approx(expected)
    assert flipped["extra spaces"] == 0
    assert bool(findings(result, "fragile-text")) != folds_case


def test_a_pipeline_that_takes_a_list_of_texts_is_run_and_fitted():
    frame = with_word(rows(400, 0), "ok", 0.4, 0).select("text", "p")
    frame = frame.with_columns(y=pl.col("text").str.contains(r"\bok\b"))
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    folds = fitproof.crossval(frame, target="y", model=model, text="text")
    assert folds.estimate("roc_auc").value > 0.99
    model.fit(frame["text"].to_list(), frame["y"])
    result = fitproof.explain(frame.rename({"p": "x"}), target="y", model=model, text="text")
    assert result.estimates.filter(metric="roc_auc")["value"][0] == 1
    assert result.details["rewrites"].filter(change="upper case")["shift"].item() == 0
    terms = result.details["coefficients"]["term"]
    assert terms[0] == "ok"
    quoted = terms.filter(~terms.str.starts_with("(withheld"))
    assert 0 < len(quoted) < len(terms)
    assert all(frame["text"].str.contains(term).sum() >= 20 for term in quoted)


@pytest.mark.parametrize("count", [2, 30, 300])
def test_few_rows_and_empty_cells(count):
    some = pl.int_range(count) % 5 != 4
    frame = rows(count, 0).with_columns(
        pl.when(some).then(pl.col("text", "embedding")), y=pl.int_range(count) % 2
    )
    assert fitproof.evaluate(frame, train=frame.reverse(), **ROLES, **BOTH).rows["used"] == count


@pytest.mark.parametrize(
    ("values", "role", "message"),
    [
        ([[1.0, 2.0], [1.0, 2.0, 3.0]], "embedding", "2 numbers in some rows and 3 in others"),
        ([0.5, 0.7], "embedding", "has 1 number in a row"),
        (["a cat", "a dog"], "embedding", "other than numbers"),
        ([[1.0, 2.0], [3.0, 4.0]], "text", "Give a column of text"),
    ],
)
def test_bad_columns_are_refused(values, role, message):
    frame = pl.DataFrame({"y": [0, 1], "p": [0.2, 0.7], "x": values})
    with pytest.raises(InputError, match=message):
        fitproof.evaluate(frame, **ROLES, **{role: "x"})
