import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import fitproof
from fitproof import InputError
from fitproof.results.estimates import pick

TOGETHER = "synthetic = together with the real rows"


def rows(count=80, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=count)
    y = (x + random.logistic(size=count) > 0).astype(int)
    other = random.random(count)
    return pl.DataFrame({"x": x, "score": 1 / (1 + np.exp(-x)), "old": other, "y": y})


def width(estimate):
    return estimate["high"] - estimate["low"]


@pytest.mark.parametrize("command", [fitproof.measure, fitproof.evaluate, fitproof.compare])
def test_copies_leave_the_main_numbers_alone_and_narrow_no_interval(command):
    roles = {"target": "y", "score": "score", "baseline": "old"}
    padded = command(fitproof.add_noisy_copies(rows(), target="y", copies=20), **roles)
    plain = command(rows(), **roles)
    assert pick(padded.estimates).equals(pick(plain.estimates))
    assert padded.rows == {"read": 1680, "used": 80, "synthetic": 1600}
    for metric in ("roc_auc", "accuracy", "log_loss"):
        for place in (TOGETHER, "synthetic = noisy copies"):
            apart = padded.estimate(metric, slice=place)
            assert width(apart) > 0.95 * width(plain.estimate(metric))
    assert "80 real rows" in padded.to_markdown()
    assert "noisy copies" in repr(padded)


def test_copies_keep_the_unit_of_their_original_through_a_file(tmp_path):
    data = rows(120).with_columns(ward=pl.int_range(120) // 4 * 1.5)  # a unit that takes noise
    fitproof.add_noisy_copies(data, target="y").write_csv(tmp_path / "padded.csv")
    result = fitproof.measure(tmp_path / "padded.csv", target="y", score="score", unit="ward")
    apart, real = (result.estimate("brier", slice=place) for place in (TOGETHER, None))
    assert width(apart) == pytest.approx(width(real), rel=0.02)


def test_noise_goes_into_features_only_and_a_model_is_run_on_it():
    data = rows().drop("old").with_columns(user_id=pl.int_range(80))
    padded = fitproof.add_noisy_copies(data, target="y", copies=1, noise=0.2, seed=1)
    assert padded[80:].select("score", "y", "user_id").equals(data.select("score", "y", "user_id"))
    assert (padded["x"][80:] - data["x"]).std() == pytest.approx(0.2 * data["x"].std(), rel=0.25)
    model = LogisticRegression().fit(data[["x"]].to_pandas(), data["y"])
    result = fitproof.measure(padded, target="y", model=model)
    noisy = result.estimate("log_loss", slice="synthetic = noisy copies")
    assert noisy["value"] != result.estimate("log_loss")["value"]


def test_presumed_negatives_give_positives_something_to_be_ranked_against():
    known = rows(200).filter(y=1)
    pool = pl.concat([known, rows(500, 1)]).drop("y")
    padded = fitproof.add_negatives(known, pool, target="y")
    assert len(padded) == len(known) + 500  # the known positives were not drawn
    assert len(fitproof.add_negatives(known, pool, target="y", rows=30)) == len(known) + 30
    result = fitproof.evaluate(padded, target="y", score="score")
    assert result.estimate("roc_auc")["value"] is None
    assert result.estimate("roc_auc", slice=TOGETHER)["value"] > 0.55
    assert result.estimate("specificity", slice="synthetic = presumed negatives")["rows"] == 500


def test_bad_input():
    worded = rows().with_columns(y=pl.col("y").replace_strict({0: "ok", 1: "fraud"}))
    with pytest.raises(InputError, match="negative="):
        fitproof.add_negatives(worded, rows(9, 1), target="y")
    with pytest.raises(InputError, match="9 rows"):
        fitproof.add_negatives(rows(), rows(9, 1), target="y", rows=10)
    with pytest.raises(InputError, match="cannot take noise"):
        fitproof.add_noisy_copies(rows(), target="y", features=["y"])
