"""What qualifies a comparison's outcome: segments, or other metrics, that point another way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.performance.comparison import Comparison, widened
from fitproof.analyses.standing import in_sentence
from fitproof.engine.scoring import MARGIN, headline
from fitproof.results.findings import Evidence, Finding
from fitproof.results.phrases import listing, quoted, with_interval
from fitproof.results.result import Verdict

CODE = "worse-on-other-metrics"


def on_other_metrics(evaluation: Evaluation, found: Sequence[Comparison]) -> Evidence:
    """Main metrics on which a model is clearly worse, though it is not on the primary one."""
    shown = headline(evaluation.metrics, evaluation.options)
    others = [
        metric
        for metric in evaluation.metrics
        if metric.name in shown and metric is not evaluation.primary and not metric.one_sided
    ]
    if not others:
        return Evidence.skipped(CODE, "there is only one metric (--metric)")
    overall = [each for each in found if not each.place]

    def losses(model: str, against: str) -> Iterator[Comparison]:
        for metric in others:
            gap = evaluation.overall(model, metric.name, against)
            rival = evaluation.overall(against, metric.name)
            if gap and rival and gap["low"] is not None:
                gap, margin = widened(gap, len(others) * len(overall)), MARGIN * abs(rival["value"])
                if max(metric.advantage(gap[end]) for end in ("low", "high")) < -margin:
                    yield Comparison(metric, gap, margin)

    standing = (each.gap for each in overall if each.outcome != "worse")
    lost = (list(losses(gap["model"], gap["against"])) for gap in standing)
    return Evidence.checked(CODE, map(_finding, filter(None, lost)))


def qualified(verdict: Verdict, evidence: Evidence) -> Verdict:
    """Good news, or none, with the catch that the findings show."""
    codes = {finding.code for finding in evidence.findings}
    catches = {CODE: "not on every metric", "worse-segment": "not everywhere"}
    named = [catch for code, catch in catches.items() if code in codes]
    if not named or verdict.tone not in ("good", "neutral"):
        return verdict
    words = f"{verdict.headline.removesuffix('.')}, but {listing(named)}."
    return replace(verdict, tone="unsure", headline=words)


def _finding(losses: Sequence[Comparison]) -> Finding:
    model, against = losses[0].gap["model"], losses[0].gap["against"]
    changes = (f"{in_sentence(each.metric)} by {with_interval(each.gap)}" for each in losses)
    return Finding(
        CODE,
        "warning",
        f"On other metrics {quoted(model)} is worse than {quoted(against)}: it changes "
        f"{listing(changes)}.",
        "Put the metric that matters most first (--metric). Where ranking is as good, another "
        "threshold or recalibration usually closes such a gap.",
        columns=[model, against],
        evidence={each.metric.name: each.gap["value"] for each in losses},
    )
