"""A new kind of task gets every workflow from its own class, its options and a line in the list."""

import sys
from dataclasses import make_dataclass
from importlib import import_module
from typing import NamedTuple
from unittest import mock

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="module")
def fitproof():
    """A fresh import of the package, with the new kinds and their options listed."""
    with mock.patch.dict(sys.modules):
        loaded_before = set(sys.modules)
        for name in [name for name in sys.modules if name.partition(".")[0] == "fitproof"]:
            del sys.modules[name]
        options, listed = map(import_module, ("fitproof.options", "fitproof.tasks.options"))
        column = options.Given[options.Column]
        fields = [
            ("race", column, options.option("the race", metavar="COLUMN")),
            ("mark", column, options.option("a mark", metavar="COLUMN", repeat=True)),
        ]
        frozen = import_module("fitproof.io.reading").Reading.__dataclass_params__.frozen
        listed.TaskOptions = make_dataclass(
            "NewOptions", fields, bases=(listed.TaskOptions,), kw_only=True, frozen=frozen
        )
        for name in ("Bearings", "Marks", "Races"):
            import_module("fitproof.tasks").KINDS[name.lower()] = f"tests.tasks.new_kinds:{name}"
        yield import_module("fitproof")
        libraries = {
            name: module
            for name, module in sys.modules.items()
            if name.partition(".")[0] not in ("fitproof", "tests") and name not in loaded_before
        }
    sys.modules.update(libraries)  # compiled ones cannot be imported twice


def context(rng, cases):
    return {
        "id": np.arange(cases) + rng.integers(10**9),
        "region": rng.choice(["east", "west"], cases),
        "period": np.arange(cases) * 8 // cases,
    }


def bearings(rng, cases=1200):
    bearing = rng.uniform(0, 360, cases)
    noise = {"good": 10, "bad": 40}
    guesses = {name: (bearing + rng.normal(0, by, cases)) % 360 for name, by in noise.items()}
    return pl.DataFrame({"bearing": bearing, **guesses, **context(rng, cases)})


def marks(rng, cases=1200):
    given = {"good": rng.beta(8, 2, cases), "bad": rng.beta(5, 5, cases)}
    return pl.DataFrame(given | context(rng, cases))


def races(rng, cases=1200):
    meeting = pl.DataFrame(context(rng, cases)).rename({"id": "race"})
    runners = meeting[np.repeat(np.arange(cases), rng.integers(3, 9, cases))]
    speed = rng.normal(size=len(runners))
    noise = {"good": 0.3, "bad": 2}
    runners = runners.with_columns(
        **{name: speed + rng.normal(0, by, len(speed)) for name, by in noise.items()},
        speed=speed,
        jockey=rng.integers(50, size=len(speed)),
    )
    won = (pl.col("speed") == pl.col("speed").max().over("race")).cast(int)
    return runners.with_columns(won=won).drop("speed").sample(fraction=1, shuffle=True, seed=0)


def beaten(frame):
    behind = (pl.col("good") < pl.col("good").filter(pl.col("won") == 1).first()).sum()
    return frame.group_by("race").agg(behind / (pl.len() - 1))["good"].mean()


class Kind(NamedTuple):
    name: str
    make: object
    roles: dict
    model_role: str
    metric: str
    value: object  # of the good model, worked out apart from the task

    def data(self, seed=0):
        return self.make(np.random.default_rng(seed))

    def served(self, model, seed=0):
        """The data with one model's column, under the name that `options` gives."""
        return self.data(seed).with_columns(live=model).drop("good", "bad")

    @property
    def options(self):
        return self.roles | {self.model_role: "live"}


def angle(frame):
    apart = np.exp(1j * np.radians((frame["good"] - frame["bearing"]).to_numpy()))
    return np.abs(np.angle(apart, deg=True)).mean()


KINDS = [
    Kind("bearings", bearings, {}, "prediction", "angle", angle),
    Kind("marks", marks, {}, "mark", "mean_mark", lambda frame: frame["good"].mean()),
    Kind("races", races, {"race": "race", "target": "won"}, "prediction", "beaten", beaten),
]
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)


@every_kind
@pytest.mark.parametrize("command", ["measure", "evaluate"])
def test_it_is_measured_and_reported(fitproof, kind, command, tmp_path):
    result = getattr(fitproof, command)(kind.served("good"), **kind.options, by="region")
    estimate = result.estimate(kind.metric)
    assert result.about["task"] == kind.name
    assert estimate["value"] == pytest.approx(kind.value(kind.data()))
    assert estimate["low"] < estimate["value"] < estimate["high"]
    assert "region = east" in result.estimates["slice"]
    assert not {"majority class", "random guesser", "mean"} & set(result.estimates["model"])
    assert not [finding for finding in result.findings if finding.severity == "error"]
    result.save(tmp_path / "report.html")
    title = import_module("fitproof.data.task").metric_title(kind.metric)
    assert title != kind.metric
    assert title in (tmp_path / "report.html").read_text(encoding="utf-8")


@every_kind
def test_its_weak_slice_is_found(fitproof, kind):
    east = pl.when(pl.col("region") == "east").then("bad").otherwise("good")
    result = fitproof.evaluate(kind.served(east), **kind.options)
    assert any("east" in f.message for f in result.findings if f.code == "weak-slice")


@every_kind
@pytest.mark.parametrize("command", ["evaluate", "explain", "crossval", "backtest"])
def test_it_is_not_taken_for_the_task_of_a_model(fitproof, kind, command):
    model = import_module("sklearn.dummy").DummyRegressor().fit([[0]], [0])
    refusal = import_module("fitproof.errors").InputError
    with pytest.raises(refusal, match=f"A {kind.name} task cannot run or train a model"):
        getattr(fitproof, command)(kind.served("good"), **kind.options, model=model)


@every_kind
def test_two_models_are_compared(fitproof, kind):
    result = fitproof.compare(kind.data(), **kind.roles, **{kind.model_role: ["good", "bad"]})
    gap = result.estimates.filter(pl.col("against").is_in(["good", "bad"]), metric=kind.metric)
    assert gap["low"][0] * gap["high"][0] > 0
    assert '"good"' in result.verdict.headline


@every_kind
def test_a_worse_model_is_stopped_at_release(fitproof, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind.served("good").write_parquet("data.parquet")
    fitproof.init("data.parquet", **kind.options)
    fitproof.check("data.parquet")
    fitproof.accept(reason="the first model")
    assert fitproof.check("data.parquet").exit_status == 0
    kind.served("bad").write_parquet("data.parquet")
    assert fitproof.check("data.parquet").exit_status == 1
    assert kind.metric in fitproof.history().estimates["metric"]


@every_kind
@pytest.mark.parametrize("stored", [False, True], ids=["at once", "in a history"])
def test_a_drop_in_production_raises_an_alert(fitproof, kind, stored, tmp_path):
    def alerts(model):
        reference = kind.served("good")
        production = kind.served(model, seed=1).with_columns(pl.col("period") + 8)
        if stored:
            fitproof.monitor(reference, history=tmp_path / model, **kind.options)
            result = fitproof.monitor(tmp_path / model, production)
        else:
            result = fitproof.monitor(reference, production, **kind.options)
        return [finding for finding in result.findings if finding.severity == "error"]

    assert not alerts("good")
    assert alerts("bad")


def test_its_options_reach_the_command_line(fitproof, tmp_path, capsys):
    KINDS[1].data().write_csv(tmp_path / "marks.csv")
    main = import_module("fitproof.cli").main
    assert main(["measure", str(tmp_path / "marks.csv"), "--mark", "good", "--task", "marks"]) == 0
    assert "Mean mark" in capsys.readouterr().out


def test_cases_take_their_context_from_their_rows(fitproof):
    kind = KINDS[2]
    data = kind.served("good").with_columns(stake=pl.col("race") % 3 + 1)
    result = fitproof.evaluate(data, **kind.options, weight="stake", metric="placed@2")
    place = pl.col("live").rank(descending=True).filter(pl.col("won") == 1).first()
    each = data.group_by("race").agg(placed=place <= 2, stake=pl.col("stake").first())
    expected = np.average(each["placed"], weights=each["stake"])
    assert result.estimate("placed@2")["value"] == pytest.approx(expected)
    assert result.estimate("placed@2")["rows"] == len(each)
    assert "field = large" in result.estimates["slice"]
    assert "mid-field" in result.estimates["against"]
    assert any('Left "jockey" out of the features' in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "jockey"}, '"jockey" varies within one race'),
        ({"metric": "roc_auc"}, "does not apply to a races task"),
        ({"cost": "fp=1"}, "do not apply to a races task"),
        ({"horizon": 1}, "--horizon does not apply"),
        ({"positive": 1}, "--positive does not apply"),
        ({"task": "regression"}, "--race does not apply to --task regression"),
        ({"task": "races", "race": None}, "needs --race"),
        ({"task": "dance"}, "Choose from: binary, .*races"),
    ],
)
def test_what_it_lacks_is_refused(fitproof, options, message):
    with pytest.raises(fitproof.InputError, match=message):
        fitproof.measure(KINDS[2].served("good"), **KINDS[2].options | options)
