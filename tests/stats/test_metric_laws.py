"""What must hold for every declared metric, whoever adds it."""

import numpy as np
import pytest

import fitproof
from fitproof.data.task import Settings, task_named
from fitproof.stats.metrics import ordered
from fitproof.stats.metrics.declaration import listed
from tests.samples import sample, subset

COSTS = {"binary": "fp=1,fn=4", "multiclass": "wrong=1,cat>dog=5", "regression": "over=1,under=3"}
EVERY_METRIC = [
    (metric, kind)
    for kind in COSTS
    for metric in listed(task_named(kind)().metrics(Settings()))
    if metric.name != "favourable_rate"  # the selection rate of a class that an option names
]


def pytest_generate_tests(metafunc):
    of_classes = "classes" in metafunc.function.__name__
    cases = [(m, kind) for m, kind in EVERY_METRIC if not (of_classes and kind == "regression")]
    metafunc.parametrize(("metric", "kind"), cases, ids=[f"{m.name}-{kind}" for m, kind in cases])


def run(metric, kind, roles, **more):
    more.setdefault("cost", COSTS[kind] if metric.name == "value" else None)
    if metric in ordered.METRICS:
        more["classes"] = list(roles["class_scores"])
    if metric.needs == "range":
        more["samples"] = roles["prediction"][:, None] + np.linspace(-2, 2, 21)
    return fitproof.measure(**roles, metric=metric.name, **more)


def values(result):
    """The model's and every baseline's."""
    table = result.estimates.filter(result.estimates["slice"].is_null())
    return table["value"].fill_null(-99).to_list()


def test_the_value_lies_in_its_interval_and_its_range(metric, kind):
    row = run(metric, kind, sample(kind)).estimate(metric.name)
    assert metric.range[0] <= row["low"] <= row["value"] <= row["high"] <= metric.range[1]
    assert row["low"] < row["high"]
    assert row["method"]


def test_row_order_changes_nothing(metric, kind):
    roles = sample(kind)
    shuffled = subset(roles, np.random.default_rng(1).permutation(400))
    assert values(run(metric, kind, shuffled)) == pytest.approx(values(run(metric, kind, roles)))


@pytest.mark.parametrize("role", ["weight", "count"])
def test_weight_two_is_a_repeated_row_and_zero_a_deleted_one(metric, kind, role):
    roles, times = sample(kind), np.random.default_rng(2).integers(0, 4, 400)
    repeated = run(metric, kind, subset(roles, np.repeat(np.arange(400), times)))
    assert values(run(metric, kind, roles, **{role: times})) == pytest.approx(values(repeated))


def test_the_scale_of_weights_changes_neither_value_nor_interval(metric, kind):
    roles, weight = sample(kind), np.random.default_rng(3).random(400) + 0.1
    small, large = (
        run(metric, kind, roles, weight=weight * scale).estimate(metric.name)
        for scale in (1e-3, 1e3)
    )
    assert small == pytest.approx(large)


def test_a_segment_equals_a_run_on_it_alone(metric, kind):
    roles, side = sample(kind), np.tile(["left", "left", "right"], 134)[:400]
    by_side = run(metric, kind, roles, by={"side": side}).estimates.filter(slice="side = right")
    alone = run(metric, kind, subset(roles, side == "right")).estimates
    alone = alone.filter(alone["against"].is_null())
    assert by_side["model"].to_list() == alone["model"].to_list()
    assert by_side["value"].fill_null(-99).to_list() == pytest.approx(alone["value"].fill_null(-99))


def test_better_predictions_score_better(metric, kind):
    roles = sample(kind)
    good = run(metric, kind, roles).estimate(metric.name)["value"]
    spoiled = roles | {"target": np.roll(roles["target"], 7)}
    if kind == "regression":
        spoiled["target"] += 1
    bad = run(metric, kind, spoiled).estimate(metric.name)["value"]
    if metric.name == "coverage":  # best at the level that the model states
        assert good > bad
    elif metric.directed:
        assert metric.advantage(good - bad) > 0
    elif metric.ideal is not None and kind == "regression":
        assert abs(good - metric.ideal) < abs(bad - metric.ideal)
    else:  # a total does not depend on which row had which outcome
        assert good == pytest.approx(bad)


def test_renaming_classes_changes_no_number(metric, kind):
    roles = sample(kind)
    if kind == "binary":
        renamed = roles | {"target": np.where(roles["target"], "a", "z"), "positive": "a"}
    else:
        names = {"ant": "zebra", "bee": "1", "cat": "cat", "dog": "dog"}
        scores = {names[name]: score for name, score in roles["class_scores"].items()}
        renamed = {"target": [names[name] for name in roles["target"]], "class_scores": scores}
    before, after = (run(metric, kind, r).estimate(metric.name) for r in (roles, renamed))
    assert after == pytest.approx(before)
