from dataclasses import dataclass, field

from fitproof.engine.design import choose_design
from fitproof.experiments.off_policy import ESTIMATORS, replayed
from fitproof.experiments.policies import Replaying, read_policies
from fitproof.options import Given, Source, positional
from fitproof.project.command import Output, command
from fitproof.report.report import Report


@dataclass(kw_only=True)
class ReplayOptions(Replaying, Output):
    """Data"""

    log: Given[Source] = field(
        default=None,
        kw_only=False,
        metadata=positional("a file, folder or glob of logged decisions"),
    )


@command(ReplayOptions)
def replay(options: ReplayOptions) -> Report:
    """What would another policy have earned?"""
    log, policies, dataset = read_policies(options.log, options)
    design = choose_design(dataset, options.seed)
    sign = 1 if options.better == "higher" else -1
    evidence, verdict = replayed(policies, dataset, design, sign, options.seed)
    return Report.of(
        evidence,
        command="replay",
        rows=log.rows,
        verdict=verdict,
        notes=[*log.notes, design.note],
        about={
            "data": log.table.name,
            "direction": options.better,
            "titles": {metric.name: metric.title for metric in ESTIMATORS},
        },
    )
