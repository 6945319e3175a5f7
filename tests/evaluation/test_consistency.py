import numpy as np
import polars as pl
import pytest
from scipy import stats

import fitproof
from fitproof.errors import InputError
from tests.failures import draw, examine

CODE = "inconsistent-predictions"
ROWS = 4_000


def found(evidence):
    return [each for each in evidence.findings if each.code == CODE]


def numbers(noise, seed=0, **roles):
    """A model that claims standard normal errors, whatever they are."""
    random = np.random.default_rng(seed)
    guess, group = random.normal(0, 3, ROWS), random.integers(0, 8, ROWS)
    columns = {"y": guess + noise(random, group), "guess": guess, "group": group}
    columns |= {f"q{level}": guess + stats.norm.ppf(level / 100) for level in (1, 5, 95, 99)}
    columns |= {f"draw_{at}": guess + random.normal(size=ROWS) for at in range(39)}
    frame = pl.DataFrame(columns)
    return frame, examine(frame, {"target": "y", "prediction": "guess", **roles})


def normal(mean=0, spread=1):
    return lambda random, group: random.normal(mean, spread, ROWS)


@pytest.mark.parametrize(("spread", "severities"), [(1, []), (1.3, ["warning"]), (0.7, ["info"])])
def test_an_interval_must_cover_what_it_claims(spread, severities):
    frame, evidence = numbers(normal(0, spread), interval="q5,q95", coverage=0.9)
    assert [each.severity for each in found(evidence)] == severities
    covered = frame.select(pl.col("y").is_between("q5", "q95").mean()).item()
    assert evidence.details["consistency"]["value"].item() == pytest.approx(covered)


@pytest.mark.parametrize(
    ("noise", "statistic"),
    [
        (normal(0.4), "the mean outcome"),
        (normal(0, 1.3), "outcomes inside the 50% interval"),
        (
            lambda random, _: 0.9 * random.standard_t(3, ROWS),
            "outcomes at or above the 97.5% quantile",
        ),
    ],
)
def test_samples_reveal_a_wrong_mean_spread_or_tail(noise, statistic):
    evidence = numbers(noise, samples="draw_*")[1]
    assert found(evidence)[0].severity == "warning"
    assert statistic in evidence.details["consistency"].filter("fails")["statistic"]


def test_a_segment_can_fail_while_the_whole_holds():
    def noise(random, group):
        return random.normal(size=ROWS) * np.where(group == 3, 1.5, 0.94)

    evidence = numbers(noise, quantiles="0.95=q95,0.05=q5", by="group")[1]
    assert found(evidence)[0].evidence["slice"] == "group = 3"


def test_counts_that_tie_with_their_quantiles_are_consistent():
    random = np.random.default_rng(1)
    rate = random.gamma(2, 1, ROWS)
    levels = {level: stats.poisson.ppf(level, rate) for level in (0.1, 0.5, 0.9)}
    for factor, flagged in ((1, False), (2, True)):
        given = {"target": random.poisson(factor * rate), "prediction": rate, "task": "regression"}
        assert bool(found(fitproof.evaluate(**given, quantiles=levels))) == flagged


def test_confident_mistakes_are_counted_against_the_odds_given():
    random = np.random.default_rng(2)
    frame, roles = draw("probabilities", 20_000, random)
    flipped = frame.with_columns(y=pl.col("y") ^ pl.Series(random.random(20_000) < 0.01).cast(int))
    assert "under a 5% chance" in found(examine(flipped, roles))[0].message
    p = frame["p"].to_numpy()
    simulated = np.where(random.random((200, 20_000)) < p, p, 1 - p) < 0.05
    table = examine(frame, roles).details["consistency"]
    assert table["expected"][-1] == pytest.approx(simulated.mean(), rel=0.03)


def test_a_miscalibrated_model_gets_one_finding_that_says_which_way():
    frame, roles = draw("probabilities", 5_000, np.random.default_rng(5))
    for power, lean in ((3, "too sure of itself"), (1 / 3, "too cautious")):
        odds = (pl.col("p") / (1 - pl.col("p"))) ** power
        result = fitproof.evaluate(frame.with_columns(p=1 - 1 / (1 + odds)), **roles)
        said = [f for f in result.findings if f.code in (CODE, "miscalibrated")]
        assert [lean in f.message for f in said] == [True]
        assert next(c.status for c in result.checks if c.code == CODE) == "flagged"


def test_the_observed_coverage_has_a_sound_interval_on_clustered_rows():
    random = np.random.default_rng(3)
    held = []
    for _ in range(100):
        user, guess = random.integers(0, 100, 1_000), random.normal(size=1_000)
        error = (random.normal(size=100)[user] + random.normal(size=1_000)) / 2**0.5
        roles = {"target": guess + error, "prediction": guess, "unit": user, "coverage": 0.6827}
        table = examine(None, roles | {"interval": (guess - 1, guess + 1)}).details["consistency"]
        held.append(table["low"][0] < 0.6827 < table["high"][0])
    assert np.mean(held) >= 0.9


def test_the_columns_are_no_features():
    frame, roles = draw("intervals", 500, np.random.default_rng(4))
    result = fitproof.evaluate(frame.select("y", "guess", "low", "high"), **roles | {"by": None})
    assert "no features" in next(c.reason for c in result.checks if c.code == "weak-slice")


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"interval": "q5,q95"}, "go together"),
        ({"interval": "q5", "coverage": 0.9}, "has 1 column"),
        ({"interval": "q95,q5", "coverage": 0.9}, "lower end first"),
        ({"interval": "q5,y", "coverage": 0.9}, "includes the target"),
        ({"quantiles": "5=q5"}, "between 0 and 1"),
        ({"quantiles": "0.05=q5", "samples": "draw_*"}, "Keep one"),
        ({"samples": "drew_*"}, "drew_"),
        ({"samples": np.zeros((10, 5))}, "has 10 rows"),
        ({"samples": np.full((ROWS, 5), np.nan)}, "empty cells"),
    ],
)
def test_bad_input_is_refused(roles, message):
    with pytest.raises(InputError, match=message):
        numbers(normal(), **roles)
