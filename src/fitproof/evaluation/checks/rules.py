"""Where does the data disagree with what the user knows?"""

import polars as pl

from fitproof.data.rules.violations import Violations
from fitproof.engine.diagnostics import reads_all_rows
from fitproof.engine.evaluation import Evaluation
from fitproof.evaluation.checks import check
from fitproof.evaluation.columns.trends import Trend, check_trends
from fitproof.results.findings import Evidence, Finding

CODE = "rule-broken"
_OUTCOMES = {True: "broken", False: "kept", None: "unclear"}


@check
@reads_all_rows
def stated_rules(evaluation: Evaluation) -> Evidence:
    results: list[Violations | Trend] = [*evaluation.dataset.violations, *check_trends(evaluation)]
    if not results:
        return Evidence.skipped(CODE, "no rules were stated (--rule)")
    lines = [(each.column, _OUTCOMES[each.broken], each.sentence) for each in results]
    table = pl.DataFrame(lines, ["column", "outcome", "sentence"], orient="row")
    evidence = Evidence(details={"rules": table})
    if all(each.broken is None for each in results):
        return evidence + Evidence.skipped(CODE, "the data shows no clear trend either way")
    return evidence + Evidence.checked(CODE, (_finding(each) for each in results if each.broken))


def _finding(result: Violations | Trend) -> Finding:
    evidence: dict[str, object] = {"expected": result.expected}
    advice = "Look for a coding error, or for a third factor that differs between those ranges."
    if isinstance(result, Violations):
        evidence |= {"rows": result.count, "first": result.first, "example": result.example}
        advice = (
            'Correct those rows at their source, or allow a few with "tolerate 1%" in the rule.'
        )
    return Finding(CODE, "warning", result.sentence, advice, [result.column], evidence=evidence)
