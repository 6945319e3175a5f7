"""Find the groups of rows in which a new model is worse than an old one.

Two searches propose groups. One looks for where the predictions moved most. It reads no outcome,
so every row can test its groups. The other looks for where the loss rose most in a part of the
units, and the part that was held out tests those.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fitproof.data.dataset import Model
from fitproof.data.task import Loss, Task
from fitproof.engine.design import choose_design, deal
from fitproof.engine.diagnostics import diagnostics_of
from fitproof.engine.estimate import means
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.guards import guards
from fitproof.engine.losses import row_loss
from fitproof.engine.standing import p_of
from fitproof.engine.subjects import supports
from fitproof.evaluation.outcome import outcome_labels
from fitproof.evaluation.slices.sample import Part, Sample, sides, slicing_sample
from fitproof.evaluation.slices.search import Rule
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import counted, number, percent, some, with_interval
from fitproof.stats.metrics import Metric
from fitproof.stats.rows import Array, Groups, weighted

CODE = "worse-segment"
_ROUNDS, MOST_GROUPS = 2, 3
_BY_MOVEMENT = 0.75  # the first search's share of the risk
_LEAD_LOST = 0.5  # a group matters if it loses this share of the lead, or its loss doubles
_STANDS_OUT = 3  # its rise in loss over that of the other rows
# Retraining seldom moves a group so many times more than the rest, so a milder test will do.
_SINGLED_OUT = {3: 0.01, 5: 0.05}
_LEAST_OF_SERIES = 0.01  # of all the loss, which some series must add to matter


def worse_groups(
    evaluation: Evaluation, new: Model, old: Model, names: tuple[str, str], risk: float
) -> Evidence:
    """Both models have the evaluation's rows, and `names` are theirs in a sentence."""
    if evaluation.dataset.task.in_series and (broken := _worse_series(evaluation, new, old, names)):
        return Evidence.checked(CODE, [broken])
    sample = evaluation.once(slicing_sample)
    if sample.obstacle:
        return Evidence.skipped(CODE, sample.obstacle)
    dataset, metrics = sample.dataset, searched_losses(evaluation, new, old)
    new, old, risk = new.take(sample.rows), old.take(sample.rows), risk / len(metrics)
    moved = list(_moved(sample, diagnostics_of(dataset).movement(new, old), _BY_MOVEMENT * risk))
    for metric in metrics:  # each loss is blind to some faults
        after, before = (row_loss(dataset, model, metric) for model in (new, old))
        if after.name != before.name:
            return Evidence.skipped(CODE, "the two models have no loss in common")
        rise = after.values - before.values
        lead = abs(lead_over_constants(dataset.task, before, metric))
        rose = list(sample.proposals([(rise, _ROUNDS)]))
        tests = moved + [(*each, (1 - _BY_MOVEMENT) * risk / len(rose)) for each in rose]
        findings, covered = [], np.zeros(len(rise), bool)
        for rule, judge, level in tests:
            inside = rule.sampled
            if (
                covered[inside].mean() < 0.5
                and _p_of_harm(rule, judge, rise, before, lead) <= level
            ):
                covered |= inside
                groups = Groups(inside.astype(np.intp), ("", str(rule)))
                test = means(dataset, sample.design, {"": rise}, groups).row(-1, named=True)
                findings.append(finding(_group(test, before, inside), rule.columns, names))
        if findings:
            return Evidence.checked(CODE, findings[:MOST_GROUPS])
    return Evidence.checked(CODE)


def _moved(sample: Sample, movement: Array, risk: float) -> Iterator[tuple[Rule, Part, float]]:
    """The rules under which predictions moved most, each with its judge and its test's level."""
    whole = Part(sample, np.arange(len(movement)), sample.dataset.count)
    rules = whole.propose([(movement, _ROUNDS)])
    for rule in rules:
        outside, inside = whole.sides(rule, movement)
        milder = (level for times, level in _SINGLED_OUT.items() if inside >= times * outside)
        yield rule, whole, max(milder, default=risk / len(rules))
        if inside >= max(_SINGLED_OUT) * outside and not whole.design.independent:
            # It may be one shop or one week, which is broken whatever the others would do.
            by_row = replace(sample, design=deal(replace(sample.dataset, unit=None), sample.seed))
            yield rule, Part(by_row, whole.rows, sample.dataset.count), risk / len(rules)


def _p_of_harm(rule: Rule, judge: Part, rise: Array, before: Loss, lead: float) -> float:
    """The one-sided p-value of a group's rise in loss, or 1 if that is too small to matter."""
    rises = judge.sides(rule, rise)
    if not matters(rises, judge.sides(rule, before.values), lead):
        return 1.0
    # Counting the other rows as 0 takes the error about no effect, so a few rows prove little.
    excess = (rule.sampled * (rise - max(rises[0], 0)))[judge.rows]
    return p_of(means(judge.dataset, judge.design, {"": excess}).row(0, named=True)) / 2


def _group(rise: Row, before: Loss, inside: Array) -> Row:
    """The estimate of a group's rise in loss, as `finding` takes it."""
    return {key: rise[key] for key in ("slice", "rows", "value", "low", "high")} | {
        "measure": before.name,
        "old": float(sides(inside, before.values, before.rows.weight)[1]),
        "share": float(np.average(inside, weights=before.rows.weight)),
    }


def _worse_series(
    evaluation: Evaluation, new: Model, old: Model, names: tuple[str, str]
) -> Finding | None:
    """The series whose forecasts moved far more than the usual one's, if those got worse.

    The same series are forecast again, so the test is over time and not over series.
    """
    dataset, (times, level) = evaluation.dataset, max(_SINGLED_OUT.items())
    if dataset.series is None or not supports(old, evaluation.primary):
        return None
    hashes, codes = np.unique(dataset.series, return_inverse=True)
    series = Groups(codes, ("",) * len(hashes))
    movement = series.mean(diagnostics_of(dataset).movement(new, old))
    if not (moved := movement > times * np.median(movement)).any():
        return None
    after, before = (row_loss(dataset, model, evaluation.primary) for model in (new, old))
    inside, rise = moved[codes], after.values - before.values
    rises, losses = (sides(inside, values, dataset.mass) for values in (rise, before.values))
    share = float(np.average(inside, weights=dataset.mass))
    whole = float(np.average(before.values, weights=dataset.mass))
    if not (matters(rises, losses, whole) and share * rises[1] > _LEAST_OF_SERIES * whole):
        return None
    rows = dataset.take(index := np.flatnonzero(inside))
    by_time = choose_design(replace(rows, unit=None), evaluation.options.seed)
    test = means(rows, by_time, {"rise": rise[index]}).row(0, named=True)
    if p_of(test) / 2 > level or test["error"] is None:
        return None
    column, totals = dataset.columns["series"], series.sum(weighted(rise, dataset.mass))
    worst = hashes[moved][np.argsort(-totals[moved])].tolist()
    which = some([dataset.series_names.get(key, "") for key in worst])
    test["slice"] = f"{column} is {'one of ' if len(worst) > 1 else ''}{which}"
    return finding(_group(test, before, inside), [column], names)


def searched_losses(evaluation: Evaluation, *models: Model) -> list[Metric]:
    """The metrics whose loss on each row is searched, the steadiest first."""
    losses = guards(evaluation.metrics, *models).losses[:2][::-1]
    if losses and outcome_labels(evaluation.dataset):
        return list(losses)
    return list(dict.fromkeys([evaluation.primary, *losses]))


def lead_over_constants(task: Task, loss: Loss, metric: Metric) -> float:
    """How far the mean loss is below the best constant's. Without one, the loss is the scale."""
    rows, whole = loss.rows, Groups.whole(len(loss.values))
    rivals = [loss.term(each.rows(rows, whole)) for each in task.constants(rows, whole, [metric])]
    leads = [rival - loss.values for rival in rivals] or [loss.values]
    return float(min(np.average(lead, weights=rows.weight) for lead in leads))


def matters(rises: Iterable[float], old_losses: Iterable[float], lead: float) -> bool:
    """Whether a group's loss rose by much. Each pair is of the other rows, and then the group."""
    (rise_elsewhere, rise), (elsewhere, old) = rises, old_losses
    scale = max(1, old / elsewhere) if elsewhere else 1  # large amounts have large errors
    return rise > max(min(_LEAD_LOST * lead * scale, old), _STANDS_OUT * rise_elsewhere)


def finding(group: Row, columns: list[str], names: tuple[str, str]) -> Finding:
    """`group` is an estimate of the rise in loss, with the `old` loss and the rows' `share`."""
    return Finding(
        CODE,
        "warning",
        f"Where {group['slice']} ({counted(group['rows'], 'row')}, {percent(group['share'])} of "
        f"those searched), {names[0]} is worse than {names[1]}: {group['measure']} is "
        f"{number(group['old'] + group['value'])} against {number(group['old'])}, a change of "
        f"{with_interval(group | {'against': ''})}.",
        "Check how these rows' features are made, and that training had rows like them.",
        columns,
        evidence=group,
        headline=f"Where {group['slice']}, {names[0]} is worse. Find out why before you switch.",
    )
