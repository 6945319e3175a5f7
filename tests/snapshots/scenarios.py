"""One run of every command on every kind of task, on seeded data with a weak region."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression

import fitproof
from benchmarks.forecasts import simulate
from tests import texts

KINDS = ("binary", "multiclass", "regression", "counts")
CLASSES = ("ant", "bee", "cat")
FEATURES = ["age", "size"]
COSTS = {"binary": "fp=1,fn=4", "multiclass": "wrong=2", "regression": "over=1,under=3"}
ROWS = 3600


@cache
def table(kind):
    """Outcomes, with the predictions of a `new` model and a noisier `old` one."""
    random = np.random.default_rng(0)
    age, size = random.integers(18, 80, ROWS), random.normal(size=ROWS).round(3)
    region = random.choice(["east", "north", "west"], ROWS, p=[0.5, 0.35, 0.15])
    signal = size + (age - 50) / 25
    truth = np.where(region == "west", -signal / 2, signal)
    links = {"new": signal, "old": signal + random.normal(0, 0.7, ROWS)}
    columns = {"id": np.arange(ROWS), "age": age, "size": size, "region": region}
    columns["date"] = np.datetime64("2026-01-05") + np.arange(ROWS) * 84 // ROWS
    if kind == "multiclass":
        slopes = np.array([-1, 0, 1])
        choice = (truth[:, None] * slopes + random.gumbel(size=(ROWS, 3))).argmax(1)
        columns["y"] = np.array(CLASSES)[choice]
        for name, link in links.items():
            scores = softmax(link[:, None] * slopes, axis=1).T.round(10)  # ties, on any processor
            columns |= {f"{name}_{c}": score for c, score in zip(CLASSES, scores, strict=True)}
        return pl.DataFrame(columns)
    mean, draw = {
        "binary": (lambda link: expit(link - 1), lambda mean: random.binomial(1, mean)),
        "regression": (lambda link: 20 + 3 * link, lambda mean: random.normal(mean, 2)),
        "counts": (lambda link: np.exp(link / 2), random.poisson),
    }[kind]
    return pl.DataFrame(columns | {"y": draw(mean(truth))} | {n: mean(v) for n, v in links.items()})


def outputs(kind, name="new"):
    if kind == "multiclass":
        return {"class_scores": f"{name}_*"}
    return {"score" if kind == "binary" else "prediction": name}


def predictions(kind):
    return table(kind).select(pl.exclude("^old.*$"))


def roles(kind):
    return {"target": "y"} | outputs(kind)


def unscored(kind):
    return table(kind).select(pl.exclude("^(old|new).*$"))


def learning(kind):
    numbers = kind in ("regression", "counts")
    model = LinearRegression() if numbers else LogisticRegression()
    return {"target": "y", "features": FEATURES, "model": model}


def evaluate(kind):
    rows = predictions(kind)
    settings = {"by": "region", "every": "month", "cost": COSTS.get(kind), "rule": {"age": "< 79"}}
    return fitproof.evaluate(rows[1200:], train=rows[:1250], **roles(kind), **settings)


def measure(kind):
    rows = predictions(kind).with_columns(weight=1 + pl.col("id") % 3, user=pl.col("id") // 9)
    return fitproof.measure(rows, **roles(kind), weight="weight", unit="user", by="age")


def evaluate_in_batches(kind):
    sizes = {"batch_rows": 1000, "sample_rows": 2000}
    return fitproof.evaluate(predictions(kind).lazy(), **roles(kind), by="region", **sizes)


def compare(kind):
    ((role, old),) = outputs(kind, "old").items()
    both = {role: [outputs(kind)[role], old]}
    return fitproof.compare(table(kind), target="y", **both, by="region")


def explain(kind):
    rows, settings = unscored(kind), learning(kind)
    settings["model"].fit(rows[:1800].select(FEATURES), rows["y"][:1800])
    return fitproof.explain(rows[1800:], **settings)


def inspect():
    return fitproof.inspect(unscored("binary"), target="y")


def explain_one_row():
    rows, settings = unscored("binary"), learning("binary")
    settings["model"].fit(rows.select(FEATURES), rows["y"])
    return fitproof.explain(rows, **settings, row=7, only="contributions")


def explain_without_outcomes(kind):
    rows, model = unscored(kind), learning(kind)["model"]
    model.fit(rows.select(FEATURES), rows["y"])
    return fitproof.explain(rows.select(FEATURES), model=model)


def crossval(kind):
    return fitproof.crossval(unscored(kind), **learning(kind))


def backtest(kind):
    return fitproof.backtest(unscored(kind), **learning(kind), every="week")


def split(kind):
    unscored(kind).write_csv("rows.csv")
    return fitproof.split("rows.csv", target="y")


def monitor(kind):
    rows = predictions(kind)
    older = pl.when(pl.col("id") >= 3000).then(pl.col("age") + 25).otherwise("age")
    later = rows[1800:].with_columns(age=older, y=pl.when(pl.col("id") < 2700).then("y"))
    return fitproof.monitor(rows[:1800], later, **roles(kind), every="week", by="region")


def init(kind):
    predictions(kind).write_parquet("holdout.parquet")
    return fitproof.init("holdout.parquet", **roles(kind), by="region")


def accept(kind):
    init(kind)
    fitproof.check()
    return fitproof.accept(reason="The first release.")


def check(kind):
    accept(kind)
    older = table(kind).select(pl.exclude("^new.*$"))
    return fitproof.check(older.rename(lambda name: name.replace("old", "new")))


def history(kind):
    check(kind)
    return fitproof.history()


def log():
    random = np.random.default_rng(0)
    arm = random.choice(["old", "new"], ROWS)
    bought = random.random(ROWS) < np.where(arm == "new", 0.26, 0.2)
    day = np.arange(ROWS) * 6 // ROWS
    return pl.DataFrame({"arm": arm, "bought": bought, "day": day, "chance": 0.5, "best": "new"})


def experiment():
    return fitproof.experiment(log(), arm="arm", control="old", outcome="bought", period="day")


def experiment_plan():
    return fitproof.experiment(base=0.1, effect="10%")


def replay():
    columns = {"action": "arm", "probability": "chance", "outcome": "bought", "policy": "best"}
    return fitproof.replay(log(), **columns)


def lists():
    """The rows of the counts as 180 queries of 20 items."""
    place = {"query": pl.col("id") // 20, "item": pl.col("id") % 20}
    rows = table("counts").select("y", "new", "old", "region", **place)
    return rows.with_columns(pl.col("region").first().over("query"))


def evaluate_ranking():
    return fitproof.evaluate(lists().drop("old"), query="query", item="item", score="new")


def compare_ranking():
    return fitproof.compare(lists(), query="query", score="new", baseline="old", by="region")


def tags():
    """Each label is there as often as the `new` model says."""
    rows, random = table("multiclass"), np.random.default_rng(1)
    drawn = {f"y_{name}": random.binomial(1, rows[f"new_{name}"]) for name in CLASSES}
    return rows.drop("y").with_columns(**drawn)


def evaluate_tags():
    return fitproof.evaluate(tags(), target="y_*", class_scores="new_*", by="region", tune="f1")


def compare_tags():
    return fitproof.compare(tags(), target="y_*", class_scores="old_*", baseline="new_*")


def grades():
    """Two systems as a lenient judge grades them, and as people grade every tenth row."""
    rows, random = table("binary"), np.random.default_rng(2)
    systems = []
    for name in ("new", "old"):
        good = random.random(ROWS) < rows[name].to_numpy()
        judge = good | (random.random(ROWS) < 0.15)
        human = np.where(np.arange(ROWS) % 10 == 0, good, np.nan)
        graded = rows.select("id", "age", "region", system=pl.lit(name))
        systems.append(graded.with_columns(judge=judge, human=human))
    return pl.concat(systems)


def evaluate_graded():
    rows = grades().filter(system="new").drop("system")
    return fitproof.evaluate(rows, grade="judge", human="human", by="region")


def compare_graded():
    return fitproof.compare(grades(), grade="judge", system="system", id="id", baseline="old")


def evaluate_forecast():
    forecasts, history = simulate(0, horizons=3)
    return fitproof.evaluate(forecasts, train=history)


def compare_protected():
    groups = {"protected": "region", "favourable": 0}
    return fitproof.compare(table("binary"), **roles("binary"), baseline="old", **groups)


def evaluate_text():
    rows = texts.with_word(texts.corpus(1_500, 0), "refund", 0.1, 0, 0.5).drop("topic", "embedding")
    return fitproof.evaluate(rows, **texts.ROLES, text="text")


OF_EACH_KIND = [
    *(evaluate, measure, evaluate_in_batches, compare, explain, explain_without_outcomes),
    *(crossval, backtest, split, monitor, init, accept, check, history),
]
SCENARIOS = {f"{run.__name__}-{kind}": (run, kind) for run in OF_EACH_KIND for kind in KINDS}
SCENARIOS |= {"evaluate-ranking": (evaluate_ranking,), "compare-ranking": (compare_ranking,)}
SCENARIOS |= {"evaluate-tags": (evaluate_tags,), "compare-tags": (compare_tags,)}
SCENARIOS |= {"evaluate-graded": (evaluate_graded,), "compare-graded": (compare_graded,)}
SCENARIOS["evaluate-text"] = (evaluate_text,)
SCENARIOS["evaluate-forecast"] = (evaluate_forecast,)
SCENARIOS["compare-protected"] = (compare_protected,)
SCENARIOS |= {run.__name__: (run,) for run in (experiment, experiment_plan, replay)}
SCENARIOS |= {run.__name__: (run,) for run in (inspect, explain_one_row)}
