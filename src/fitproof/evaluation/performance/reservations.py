"""What qualifies a comparison's outcome: guards, other metrics or groups that got worse."""

from collections.abc import Iterator, Sequence

from fitproof.data.dataset import Model
from fitproof.engine.evaluation import Evaluation, Row
from fitproof.engine.guards import guards
from fitproof.engine.scoring import MARGIN, headline
from fitproof.engine.standing import in_sentence
from fitproof.evaluation.performance.comparison import Comparison, widened, worse_segments
from fitproof.evaluation.performance.harm import (
    RISK,
    Difference,
    gap_from_constant,
    judge_guards,
    with_class_shares,
)
from fitproof.evaluation.slices.worsening import CODE as WORSE_SEGMENT
from fitproof.evaluation.slices.worsening import worse_groups
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import listing, number, quoted
from fitproof.results.result import Verdict
from fitproof.stats.metrics import Metric

CODE = "worse-on-other-metrics"


def reservations(evaluation: Evaluation, comparisons: Sequence[Comparison]) -> Evidence:
    """What is worse about each model that the primary metric does not rule out."""
    pairs = list(_contenders(evaluation, comparisons))
    measured = with_class_shares(evaluation)
    losses = (_on_other_metrics(measured, new, old, len(pairs)) for new, old in pairs)
    searches = [
        worse_groups(
            evaluation, new, old, (quoted(new.name), quoted(old.name)), RISK["search"] / len(pairs)
        )
        for new, old in pairs
    ]
    named = list(worse_segments(comparisons))
    known = {finding.evidence["slice"] for finding in named}
    groups = [f for each in searches for f in each.findings if f.evidence["slice"] not in known]
    checks = [check for each in searches for check in each.checks]
    evidence = Evidence.checked(CODE, filter(None, losses))
    if all(check.status == "skipped" for check in checks) and not any(c.place for c in comparisons):
        return evidence + Evidence(checks=checks[:1])
    return evidence + Evidence.checked(WORSE_SEGMENT, named + groups)


def qualified(verdict: Verdict, evidence: Evidence) -> Verdict:
    """The verdict with the catches that the findings show."""
    catches = [f for f in evidence.findings if f.code in (CODE, WORSE_SEGMENT)]
    if not catches or verdict.tone == "bad":
        return verdict
    words = {CODE: "not on every metric", WORSE_SEGMENT: "not everywhere"}
    if verdict.tone not in ("good", "neutral"):
        words = {CODE: "other metrics show a loss", WORSE_SEGMENT: "a group got worse"}
    first = {finding.code: finding.message for finding in reversed(catches)}
    sentences = [*verdict.sentences, *(first[code] for code in words if code in first)]
    named = listing(catch for code, catch in words.items() if code in first)
    return Verdict("unsure", f"{verdict.headline.removesuffix('.')}, but {named}.", sentences)


def _contenders(
    evaluation: Evaluation, comparisons: Sequence[Comparison]
) -> Iterator[tuple[Model, Model]]:
    """Each model with its rival. Without a baseline, either of a pair may be the one chosen."""
    dataset = evaluation.dataset
    models = {model.name: model for model in (*dataset.models, *dataset.baselines)}
    for each in comparisons:
        new, old = models[each.gap["model"]], models[each.gap["against"]]
        if not each.place and (dataset.baselines or each.outcome != "worse"):
            yield new, old
        if not each.place and not dataset.baselines and each.outcome != "better":
            yield old, new


def _on_other_metrics(evaluation: Evaluation, new: Model, old: Model, pairs: int) -> Finding | None:
    """The guards that `check` would stop on, and other main metrics that are clearly worse."""
    gaps = {
        metric: gap
        for metric in evaluation.metrics
        if (gap := _gap(evaluation, new.name, old.name, metric))
    }
    differences = {m.name: _difference(evaluation, m, gap) for m, gap in gaps.items()}
    judged = judge_guards(evaluation, guards(evaluation.metrics, new, old), differences, pairs)
    worse = [each.difference.metric for each in judged if each.harmed]
    shown = headline(evaluation.metrics, evaluation.options)
    others = [metric for metric in gaps if metric.name in shown and not metric.one_sided]
    for metric in others:
        gap, rival = widened(gaps[metric], len(others) * pairs), differences[metric.name].expected
        if max(metric.advantage(gap[end]) for end in ("low", "high")) < -MARGIN * abs(rival):
            worse.append(metric)
    worse = [metric for metric in dict.fromkeys(worse) if metric is not evaluation.primary]
    if not worse:
        return None
    changes = (
        f"{in_sentence(metric)} is {number(each.expected + each.value)} against "
        f"{number(each.expected)}"
        for metric in worse
        for each in [differences[metric.name]]
    )
    return Finding(
        CODE,
        "warning",
        f"On other metrics {quoted(new.name)} is worse than {quoted(old.name)}: "
        f"{listing(changes)}.",
        "Put the metric that matters most first (--metric). Where ranking is as good, another "
        "threshold or recalibration usually closes such a gap.",
        columns=[new.name, old.name],
        evidence={metric.name: gaps[metric]["value"] for metric in worse},
    )


def _gap(evaluation: Evaluation, new: str, old: str, metric: Metric) -> Row | None:
    """`new` less `old`, with its interval, whichever way round the pair was estimated."""
    gap = evaluation.overall(new, metric.name, old) or evaluation.overall(old, metric.name, new)
    if not gap or gap["low"] is None:
        return None
    if gap["model"] == new:
        return gap
    turned = {"value": -gap["value"], "low": -gap["high"], "high": -gap["low"]}
    return gap | turned | {"model": new, "against": old}


def _difference(evaluation: Evaluation, metric: Metric, gap: Row) -> Difference:
    new = evaluation.overall(gap["model"], metric.name)
    assert new is not None
    lead = gap_from_constant(evaluation, gap["model"], metric)
    return Difference(
        metric=metric,
        expected=new["value"] - gap["value"],
        value=gap["value"],
        error=gap["error"],
        dof=gap["dof"],
        new_lead=metric.advantage(lead["value"]) if lead else None,
        new_error=new["error"],
    )
