"""Do `check` and `monitor` catch what hurts, and only that, under their default settings?

    python -m benchmarks.faults [--reserved] [--tool NAME] [--data NAME] [--row NAME] [--misses]

The cases are built once and kept in the benchmarks' cache. The reserved part is for a final score:
choose no default with it in view.
"""

import argparse
import hashlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.faults import tools
from benchmarks.faults.datasets import DATA_SETS
from benchmarks.speed.harness import CACHE, environment, run

ROWS = {
    ("check", "quarter"): "`check` stops a change that costs a quarter of the lead or more",
    ("check", "tenth"): "`check` stops one that costs a tenth to a quarter",
    ("check", "group"): "`check` stops on, and names, a broken group of 3% of the rows",
    ("check", "harmless"): "`check` stops a harmless change, or a sound first model",
    ("monitor", "quarter"): "`monitor` alerts within three periods of a fault that costs a quarter",
    ("monitor", "holds"): "`monitor` warns on a real stream whose performance holds",
    ("monitor", "steady"): "`monitor` warns on shuffled rows without a fault",
}
SHOULD_PASS = ("harmless", "holds", "steady")


@dataclass(frozen=True)
class Tool:
    judges: dict  # by command
    peer: str = ""
    requirements: tuple[str, ...] = ()


_NANNYML = "NannyML", ("nannyml==0.13.1", "statsmodels")
TOOLS = {
    "fitproof": Tool({"check": tools.fitproof_check, "monitor": tools.fitproof_monitor}),
    "unlabelled": Tool({"monitor": tools.fitproof_monitor_unlabelled}),
    "evidently": Tool(
        {"check": tools.evidently_tests},
        "Evidently",
        ("evidently==0.7.23", "pandas<3", "pyarrow"),
    ),
    "nannyml": Tool({"monitor": tools.nannyml_performance}, *_NANNYML),
    "nannyml-drift": Tool({"monitor": tools.nannyml_with_drift}, *_NANNYML),
}


def built(data_set):
    """A row for each of a data set's cases, with the paths of its files."""
    folder = CACHE / "faults" / data_set.name
    index = folder / "cases.json"
    if not index.exists():
        from benchmarks.faults.cases import cases

        def saved(table):
            content = table.to_parquet(index=False)
            path = folder / f"{hashlib.sha256(content).hexdigest()[:12]}.parquet"
            path.write_bytes(content)
            return str(path)

        folder.mkdir(parents=True, exist_ok=True)
        listed = [
            vars(case)
            | {
                "before": saved(case.before),
                "after": "" if case.after is None else saved(case.after),
            }
            for case in cases(data_set)
        ]
        index.write_text(json.dumps(listed))
    return pd.DataFrame(json.loads(index.read_text())).assign(data=data_set.name)


def verdicts(tool, cases):
    """The cases that a tool can judge, with its reasons and whether it `fired`."""
    python = environment(tool.peer, tool.requirements)
    for command, judge in tool.judges.items():
        chosen = cases[cases["command"] == command]
        pairs = [(case.before, case.after or None) for case in chosen.itertuples()]
        with TemporaryDirectory() as folder:
            exchange = Path(folder, "pairs.json")
            exchange.write_text(json.dumps(pairs))
            run([python, "-m", tools.__name__, judge.__name__, str(exchange)])
            reasons = json.loads(exchange.read_text())
        fired = list(map(has_fired, reasons, chosen["column"]))
        yield chosen.assign(reasons=reasons, fired=fired)


def has_fired(reasons, column):
    """A broken group counts as caught only when a finding names its column."""
    if not column:
        return bool(reasons)
    named = (reason.split(":") for reason in reasons)
    return any(code == "worse-segment" and column in columns for code, *columns in named)


def report(name, judged, misses):
    print(f"\n{name}")
    for (command, row), title in ROWS.items():
        cases = judged[(judged["command"] == command) & (judged["row"] == row)]
        if cases.empty:
            continue
        line = f"{title}: {cases['fired'].sum()} of {len(cases)} ({cases['fired'].mean():.1%})"
        if len(unseen := cases[cases["reserved_fault"]]):
            line += f"; of reserved faults {unseen['fired'].sum()} of {len(unseen)}"
        errors = sum(any(r.startswith("error") for r in reasons) for reasons in cases["reasons"])
        print(line + (f"; {errors} were errors" if errors else ""), flush=True)
        if misses:
            for case in cases[cases["fired"] == (row in SHOULD_PASS)].itertuples():
                about = f"{case.data}, {case.family}, {case.change}, cost {case.cost:.2f}"
                files = " ".join(Path(path).name for path in (case.before, case.after))
                print(f"    {about} [{files}]: {case.reasons}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reserved", action="store_true")
    parser.add_argument("--tool", action="append", choices=TOOLS)
    parser.add_argument("--data", action="append", choices=[each.name for each in DATA_SETS])
    parser.add_argument("--command", choices=["check", "monitor"])
    parser.add_argument("--row", action="append", choices=sorted({row for _, row in ROWS}))
    parser.add_argument("--share", type=float, default=1, help="judge a sample of the cases")
    parser.add_argument("--misses", action="store_true", help="list the wrong verdicts")
    given = parser.parse_args()
    part = [each for each in DATA_SETS if each.reserved == given.reserved]
    part = [each for each in part if not given.data or each.name in given.data]
    if not part:
        sys.exit("Those data sets are in the other part.")
    cases = pd.concat(map(built, part), ignore_index=True)
    if given.command:
        cases = cases[cases["command"] == given.command]
    if given.row:
        cases = cases[cases["row"].isin(given.row)]
    cases = cases.sample(frac=given.share, random_state=0).sort_index()
    for name in given.tool or ["fitproof"]:
        report(name, pd.concat(verdicts(TOOLS[name], cases)), given.misses)


if __name__ == "__main__":
    main()
