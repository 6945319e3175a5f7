"""Models that are right, and models with a planted weak slice."""

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, ndtri, softmax

from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.checks.slices import weak_slices
from fitproof.evaluation.evaluate import EvaluateOptions
from fitproof.evaluation.predictions import read

x = [pl.col(f"x{at}") for at in range(4)]
# Each holds for 5% of the rows. x0 and x1 drive the outcome, and the other features do not.
SLICES = {
    "tail": x[2] > ndtri(0.95),
    "band": x[2].is_between(ndtri(0.4), ndtri(0.45)),
    "category": pl.col("shop") == "s7",
    "missing": pl.col("gappy").is_null(),
    "tail of a driver": x[0] > ndtri(0.95),
    "two ranges": (x[2] > ndtri(1 - 0.05**0.5)) & (x[3] < ndtri(0.05**0.5)),
    "category and driver": (pl.col("region") == "east") & (x[1] > ndtri(0.8)),
}
MODELS = ("regression", "probabilities", "labels")
CLEAN = (
    *MODELS,
    "shuffled errors",
    "ranking scores",
    "three classes",
    "rare events",
    "proportional errors",
    "heavy tails",
    "counts",
    "intervals",
    "samples",
)
SAMPLINGS = ("independent", "weighted", "clustered", "bad days", "units and days")
_DAYS = 56


def draw(model, rows, random, sampling="independent", planted=None):
    """A frame with 20 features, and its roles. In a `planted` slice the error is twice as high."""
    frame, roles, shock = _rows(rows, random, sampling)
    inside = (
        np.zeros(rows, bool) if planted is None else frame.select(planted).to_series().to_numpy()
    )
    signal = (0.8 * frame["x0"] + 0.6 * frame["x1"]).to_numpy()
    if model in ("probabilities", "labels", "ranking scores", "rare events", "shuffled errors"):
        columns, own = _binary(model, signal, shock, inside, random)
    elif model == "three classes":
        logits = 1.5 * frame.select(x[:3]).to_numpy()
        columns = dict(zip("abc", softmax(logits, axis=1).T, strict=True))
        columns["y"] = np.array(list("abc"))[(logits + random.gumbel(size=(rows, 3))).argmax(1)]
        own = {"class_scores": "a,b,c"}
    else:
        columns, own = _numbers(model, signal, shock, inside, random)
    return frame.with_columns(**columns), {"target": "y", **roles, **own}


def examine(frame, roles):
    """The evidence of the two checks."""
    options = EvaluateOptions(data=frame, **roles)
    evaluation = Evaluation.of(read(options, features=True), options)
    consistency = diagnostics_of(evaluation.dataset).checks()["consistency"]
    return weak_slices(evaluation) + consistency(evaluation)


def first_result(frame, evidence, planted):
    """Whether the first slice is the planted one, and whether it raised a warning."""
    if "slices" not in evidence.details:
        return False, False
    first = evidence.details["slices"].row(0, named=True)
    found, truth = (
        frame.select(e).to_series().fill_null(False) for e in (parse(first["slice"]), planted)
    )
    same = (found & truth).sum() >= 0.5 * (found | truth).sum()
    return same, same and first["kind"] == "weak"


def parse(rule):
    """A rule's text, read as a user would read it."""
    parts = []
    for text in rule.split(" and "):
        match text.split(" "):
            case [name, "is", "missing"]:
                parts.append(pl.col(name).is_null())
            case [name, "=", value] if not value[-1].isdigit() or value[0].isalpha():
                parts.append(pl.col(name) == value)
            case [low, "<=", name, below, high]:
                parts.append(pl.sql_expr(f"{name} >= {low} and {name} {below} {high}"))
            case _:
                parts.append(pl.sql_expr(text))
    return pl.all_horizontal(parts)


def _rows(rows, random, sampling):
    """The features, the roles that describe the sampling, and an effect that rows share."""
    values = random.normal(size=(16, rows))
    units = max(rows // 50, 20)
    unit, day = random.integers(0, units, rows), np.sort(random.integers(0, _DAYS, rows))
    columns, roles, shock = {}, {}, np.zeros(rows)
    if sampling == "weighted":
        columns["w"], roles["weight"] = random.lognormal(0, 0.7, rows), "w"
    if sampling in ("clustered", "units and days"):
        values[4:10] = random.normal(size=(6, units))[:, unit]
        columns["user"], roles["unit"] = unit, "user"
        shock += random.normal(size=units)[unit]
    if sampling in ("bad days", "units and days"):
        values[10:] = lfilter([1], [1, -0.5], random.normal(size=(6, _DAYS)))[:, day]
        columns["date"], roles["time"] = np.datetime64("2024-01-01") + day.astype("m8[D]"), "date"
        daily = lfilter([0.5], [1, -0.5], random.normal(size=_DAYS))
        daily[3 + 7 * random.choice(_DAYS // 7, 4, replace=False)] += 2.5  # four bad Thursdays
        shock += (daily - daily.mean())[day]
    features = {f"x{at}": column for at, column in enumerate(values)}
    features["weekday"] = day % 7 if "date" in columns else random.integers(0, 7, rows)
    features["region"] = pl.Series(["north", "east", "south", "west"])[random.integers(0, 4, rows)]
    features["shop"] = pl.Series([f"s{at}" for at in range(20)])[random.integers(0, 20, rows)]
    gappy = np.where(random.random(rows) < 0.05, np.nan, random.normal(size=rows))
    features["gappy"] = pl.Series(gappy, nan_to_null=True)
    return pl.DataFrame(features | columns), roles, shock


def _binary(model, signal, shock, inside, random):
    """The scores are calibrated, and a tenth of their labels are wrong."""
    rows = len(signal)
    logit = 1.5 * signal - 5.6 if model == "rare events" else 5.3 * signal
    score = expit(logit)
    label = score >= 0.5
    # Shared effects decide which rows are unlucky, and leave each row's chance as it was.
    luck = (random.normal(size=rows) - 0.5 * shock).argsort().argsort() / rows
    luck = luck if shock.any() else random.random(rows)
    chance = np.minimum(score, 1 - score)
    if inside.any():
        chance = np.where(
            inside, chance + 2 * chance[~inside].mean() - chance[inside].mean(), chance
        )
    wrong = luck < chance
    if model == "shuffled errors":
        wrong = random.permutation(wrong)
    target = (label ^ wrong).astype(int)
    if model in ("labels", "shuffled errors"):
        return {"y": target, "guess": label.astype(int)}, {"prediction": "guess"}
    return {"y": target, "p": logit if model == "ranking scores" else score}, {"score": "p"}


def _numbers(model, signal, shock, inside, random):
    rows, roles = len(signal), {"prediction": "guess"}
    noise = random.standard_t(2.5, rows) if model == "heavy tails" else random.normal(size=rows)
    if model in ("intervals", "samples"):  # a spread that the model knows of
        noise = (noise + 0.5 * shock) / np.sqrt(1 + 0.25 * shock.var())
        guess, spread = 3 * signal, np.exp(0.5 * signal)
        columns = {"y": guess + spread * noise, "guess": guess}
        if model == "samples":
            draws = guess[:, None] + spread[:, None] * random.normal(size=(rows, 20))
            return columns, roles | {"samples": draws, "by": "region"}
        columns |= {"low": guess + ndtri(0.05) * spread, "high": guess + ndtri(0.95) * spread}
        return columns, roles | {"interval": "low,high", "coverage": 0.9, "by": "shop"}
    noise = noise * np.exp(0.3 * shock) * (1 + inside)
    if model == "proportional errors":
        guess = np.exp(3 + signal)
        return {"y": guess * np.exp(0.3 * noise), "guess": guess}, roles
    if model == "counts":
        guess = np.exp(1 + signal)
        target = random.poisson(guess * np.exp(0.3 * shock)) * 1.0
        return {"y": target, "guess": guess}, roles | {"task": "regression"}
    return {"y": 30 + 3 * signal + 2 * noise, "guess": 30 + 3 * signal}, roles
