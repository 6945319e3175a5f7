"""A quick part of the fault benchmark: real data, real learners and default settings."""

import pytest

from benchmarks.faults import tools
from benchmarks.faults.__main__ import SHOULD_PASS, has_fired
from benchmarks.faults.cases import cases
from benchmarks.faults.datasets import DATA_SETS

JUDGES = {"check": tools.fitproof_check, "monitor": tools.fitproof_monitor}
QUICK = [each for each in DATA_SETS if each.name in ("wa_churn", "Chem97", "cps_mixtape")]


@pytest.mark.parametrize("data_set", QUICK, ids=lambda each: each.name)
def test_harm_is_caught_and_nothing_else(data_set, tmp_path):
    def saved(table, name):
        table.to_parquet(path := tmp_path / f"{name}.parquet")
        return str(path)

    wrong, rows = [], set()
    for number, case in enumerate(cases(data_set, most_rows=2500)):
        if number % 4 and case.row != "group":
            continue
        before = saved(case.before, f"{case.command}-{case.family}")
        after = None if case.after is None else saved(case.after, "after")
        reasons = JUDGES[case.command](before, after)
        rows.add(case.row)
        if has_fired(reasons, case.column) == (case.row in SHOULD_PASS):
            wrong.append((case.command, case.family, case.change, reasons))
    assert rows >= {"quarter", "harmless", "group"}
    assert not wrong
