"""Groups of rows that got worse than they were for the benchmark, though no option named them."""

from dataclasses import replace

from fitproof.analyses.evaluation import Evaluation
from fitproof.analyses.performance.harm import RISK
from fitproof.analyses.slices.worsening import CODE, worse_groups
from fitproof.project.runs.pairing import Shared
from fitproof.project.runs.run import Run
from fitproof.results.findings import Evidence

_NAMES = "the model", "the benchmark"


def worse_than_benchmark(
    evaluation: Evaluation, benchmark: Run, shared: Shared | None, calibrated: bool
) -> Evidence:
    if shared is None:
        return Evidence.skipped(CODE, "the benchmark was checked on other rows")
    paired, index = shared
    if len(index) < len(evaluation.dataset):
        dataset, design = evaluation.dataset.take(index), evaluation.design.take(index)
        evaluation = replace(evaluation, dataset=dataset, design=design)
    new, old = paired.models[0], paired.baselines[0]
    if not calibrated:
        new, old = (replace(model, probabilistic=False) for model in (new, old))
    evidence = worse_groups(evaluation, new, old, _NAMES, RISK["search"])
    return replace(evidence, findings=[replace(f, severity="error") for f in evidence.findings])
