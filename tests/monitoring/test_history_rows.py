"""A monitoring history loses, replaces or doubles no row without saying so."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from scipy.special import expit

import fitproof
from fitproof import InputError

ROLES = {"target": "y", "score": "score", "method": "cbpe", "metric": "accuracy"}


def rows(ids, week=0, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=len(ids))
    y = (random.random(len(ids)) < expit(x)).astype(int)
    day = date(2026, 1, 5) + timedelta(weeks=week)
    return pl.DataFrame({"id": list(ids), "x": x, "score": expit(x), "y": y}).with_columns(date=day)


def begin(folder, without=()):
    reference = pl.concat(rows(range(w * 100, w * 100 + 100), w - 4, 900 + w) for w in range(4))
    every = {} if "date" in without else {"every": "week"}
    fitproof.monitor(reference.drop(without), history=folder, **ROLES, **every)
    return folder


def stored(folder):
    files = Path(folder).glob("periods/*.parquet")
    return pl.concat(map(pl.read_parquet, files), how="diagonal_relaxed")


def counted(result):
    periods = result.details.get("periods")
    return (0, 0) if periods is None else periods.select("rows", "labelled").sum().row(0)


def said(result, words):
    return any(words in note for note in result.notes)


def zero_a_block(path):
    content = bytearray(path.read_bytes())
    start = next(at for at in range(len(content) // 2, len(content)) if content[at])
    content[start : start + 8] = bytes(8)
    path.write_bytes(content)


class Killed(BaseException):
    pass


@contextmanager
def killed_after(changes):
    """From then on nothing is renamed or deleted, as if the process were dead."""
    left = iter(range(changes))

    def mortal(change):
        def run(*arguments, **keywords):
            if next(left, None) is None:
                raise Killed
            return change(*arguments, **keywords)

        return run

    with patch.multiple(os, **{n: mortal(getattr(os, n)) for n in ("rename", "replace", "unlink")}):
        yield


class Weekly(RuleBasedStateMachine):
    """Customers who are scored every week, against a dict of what has been sent."""

    customers = st.lists(st.integers(0, 7), min_size=1, max_size=5, unique=True)
    weeks = st.integers(0, 2)

    def __init__(self, template):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = shutil.copytree(template, Path(self.scratch.name, "history"))
        self.expected = {}  # (id, date) -> (score, outcome)

    def teardown(self):
        self.scratch.cleanup()

    def batch(self, customers, week, version, labelled):
        everyone = rows(range(8), week, seed=[week, version])
        return everyone[customers].with_columns(y=pl.col("y") if labelled else pl.lit(None, int))

    def after(self, batch):
        expected = dict(self.expected)
        for key, _, score, y, day in batch.rows():
            before = expected.get((str(key), day), (None, None))[1]
            expected[str(key), day] = score, before if y is None else y
        return expected

    def conflicts(self, batch):
        after = self.after(batch)
        return any(after[key][0] != score for key, (score, _) in self.expected.items())

    def on_disk(self):
        if not any(self.folder.glob("periods/*.parquet")):
            return []
        return stored(self.folder).select("id", pl.col("time").dt.date(), "score", "target").rows()

    def agrees(self, result):
        wanted = [(*key, *values) for key, values in self.expected.items()]
        assert sorted(self.on_disk(), key=str) == sorted(wanted, key=str)
        assert counted(result) == (len(wanted), sum(row[3] is not None for row in wanted))

    @rule(
        customers=customers,
        week=weeks,
        version=st.integers(0, 1),
        labelled=st.booleans(),
        correct=st.booleans(),
    )
    def send(self, customers, week, version, labelled, correct):
        batch = self.batch(customers, week, version, labelled)
        if self.conflicts(batch) and not correct:
            with pytest.raises(InputError, match="--on-conflict"):
                fitproof.monitor(self.folder, batch)
            self.agrees(fitproof.monitor(self.folder))
            return
        result = fitproof.monitor(self.folder, batch, on_conflict="replace" if correct else None)
        assert said(result, "in the place of") == self.conflicts(batch)
        self.expected = self.after(batch)
        self.agrees(result)

    @precondition(lambda self: self.expected)
    @rule(data=st.data(), outcome=st.integers(0, 1))
    def label(self, data, outcome):
        known = st.sampled_from(sorted(self.expected))
        keys = data.draw(st.lists(known, min_size=1, max_size=4, unique=True))
        labels = pl.DataFrame([*keys, ("stranger", keys[0][1])], ["id", "date"], orient="row")
        result = fitproof.monitor(self.folder, labels=labels.with_columns(y=outcome))
        assert said(result, "The other 1 went unused")
        changed = any(self.expected[key][1] == 1 - outcome for key in keys)
        assert said(result, "another outcome") == changed
        self.expected |= {key: (self.expected[key][0], outcome) for key in keys}
        self.agrees(result)

    @rule(customers=customers, week=weeks, changes=st.integers(0, 14))
    def kill(self, customers, week, changes):
        """The run counts wholly or not at all, and repeating it puts everything right."""
        batch = self.batch(customers, week, 0, True)
        try:
            with killed_after(changes):
                fitproof.monitor(self.folder, batch, on_conflict="replace")
        except Killed:
            rows_now = counted(fitproof.monitor(self.folder))[0]
            assert rows_now in (len(self.expected), len(self.after(batch)))
        self.expected = self.after(batch)
        self.agrees(fitproof.monitor(self.folder, batch, on_conflict="replace"))

    @precondition(lambda self: self.expected)
    @rule(which=st.integers(0, 4), spoil=st.sampled_from([Path.unlink, zero_a_block]))
    def spoil_a_file(self, which, spoil):
        files = [*sorted(self.folder.glob("*.msgpack")), *self.folder.glob("periods/*.parquet")]
        contents = {file: file.read_bytes() for file in files}
        spoil(victim := files[which % len(files)])
        everything = pl.concat(self.batch([0], week, 0, False) for week in range(3))
        with pytest.raises(InputError, match=f"{victim.name}.*damaged or gone"):
            fitproof.monitor(self.folder, everything, on_conflict="replace")
        victim.write_bytes(contents[victim])
        assert contents == {file: file.read_bytes() for file in files}


def test_whatever_happens_a_history_holds_what_was_sent(tmp_path):
    template = begin(tmp_path / "template")
    run_state_machine_as_test(
        lambda: Weekly(template),
        settings=settings(
            max_examples=12,
            stateful_step_count=10,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_different_rows_with_one_id_never_share_a_label(tmp_path):
    begin(tmp_path)
    fitproof.monitor(tmp_path, rows(range(50), seed=1))
    others = rows(range(50), seed=2)
    for _ in range(2):
        result = fitproof.monitor(tmp_path, others.drop("y"), on_conflict="add")
        assert counted(result) == (100, 50)
    with pytest.raises(InputError, match="50 repeated ids"):
        fitproof.monitor(tmp_path, labels=others.select("id", "date", "y"))
    assert counted(fitproof.monitor(tmp_path, others)) == (100, 100)


@pytest.mark.parametrize("without", [[], ["id"], ["date"], ["id", "date"]])
def test_overlapping_batches_count_each_row_once(tmp_path, without):
    folder, production = begin(tmp_path / "history", without), rows(range(300)).drop(without)
    production[100:].with_columns(pl.col("x", "score").round(13)).write_csv(tmp_path / "late.csv")
    fitproof.monitor(folder, production[:103].drop("y"))
    result = fitproof.monitor(folder, tmp_path / "late.csv")
    assert counted(result) == (300, 200)
    assert said(result, "counted once: 3 rows")
    assert counted(fitproof.monitor(folder, production.reverse())) == (300, 300)


def test_rows_that_are_alike_by_chance_all_count_unless_their_file_has_only_grown(tmp_path):
    def coarse(frame):
        return frame.select(pl.col("score").round(1), "y")

    fitproof.monitor(coarse(rows(range(300), seed=9)), history=tmp_path, **ROLES)
    growing = coarse(rows(range(250)))
    for stop in (100, 200, 250):
        assert counted(fitproof.monitor(tmp_path, growing[:stop]))[0] == stop
    other = coarse(rows(range(250), seed=1))
    result = fitproof.monitor(tmp_path, other)
    assert counted(result)[0] == 500
    assert said(result, "as chance explains")
    assert counted(fitproof.monitor(tmp_path, other.reverse()))[0] == 500


def test_row_numbers_that_start_again_lose_no_row_whose_values_agree_by_chance(tmp_path):
    def coarse(seed):
        return rows(range(200), seed=seed).with_columns(pl.col("x", "score").round(0))

    fitproof.monitor(begin(tmp_path), coarse(1))
    for _ in range(2):
        assert counted(fitproof.monitor(tmp_path, coarse(2), on_conflict="add"))[0] == 400


def test_customers_scored_again_without_a_time_are_new_rows(tmp_path):
    begin(tmp_path, ["date"])
    first, second = (rows(range(50), seed=seed).drop("date") for seed in (1, 2))
    fitproof.monitor(tmp_path, first)
    result = fitproof.monitor(tmp_path, second.drop("y"))
    assert counted(result) == (100, 50)
    assert said(result, "has the same id: 50 rows")
    partly_unchanged = pl.concat([first[:10], rows(range(10, 50), seed=3).drop("date")])
    with pytest.raises(InputError, match="--on-conflict"):
        fitproof.monitor(tmp_path, partly_unchanged)
    for _ in range(2):
        assert counted(fitproof.monitor(tmp_path, partly_unchanged, on_conflict="add"))[0] == 150


@pytest.mark.parametrize("when", ["date", "period"])
@pytest.mark.parametrize("kept", [True, False])
def test_labels_of_weekly_customers_go_to_their_own_week(tmp_path, when, kept):
    def weeks(*numbers):
        frame = pl.concat(rows(range(100), week, seed=week) for week in numbers)
        return frame if when == "date" else frame.with_columns(period=pl.col("date").dt.week())

    reference, production = weeks(1, 2, 3), weeks(4, 5)
    options = ROLES | {"id": "id", "history": tmp_path if kept else None}
    options |= {"every": "week"} if when == "date" else {"period": "period", "ignore": "date"}
    labels = weeks(5).select("id", when, "y")
    result = fitproof.monitor(reference, production.drop("y"), labels=labels, **options)
    assert result.details["periods"]["labelled"].to_list() == [0, 100]
    right = weeks(5).select(((pl.col("score") >= 0.5) == pl.col("y")).mean()).item()
    observed = result.estimates.filter(dataset="production", basis="observed", metric="accuracy")
    assert observed["value"].drop_nulls().to_list() == pytest.approx([right])
    with pytest.raises(InputError, match=f'Add the column "{when}"'):
        fitproof.monitor(reference, production.drop("y"), labels=labels.drop(when), **options)


def test_labels_of_another_week_are_not_given_to_the_only_stored_one(tmp_path):
    fitproof.monitor(begin(tmp_path), rows(range(50), week=1).drop("y"))
    with pytest.raises(InputError, match='another "date"'):
        fitproof.monitor(tmp_path, labels=rows(range(50), week=0).select("id", "date", "y"))


def test_an_index_from_a_backup_deletes_no_later_rows(tmp_path):
    fitproof.monitor(begin(tmp_path), rows(range(50), week=0))
    backup = (tmp_path / "history.msgpack").read_bytes()
    fitproof.monitor(tmp_path, rows(range(50), week=1))
    (tmp_path / "history.msgpack").write_bytes(backup)
    assert said(fitproof.monitor(tmp_path, rows(range(50), week=2)), "does not name 1 file")
    assert stored(tmp_path).height == 150


def test_git_ignores_a_history_and_nothing_beside_it(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    fitproof.monitor(begin(tmp_path), rows(range(50)))
    (tmp_path / "train.py").touch()
    status = subprocess.run(["git", "-C", tmp_path, "status", "-s"], capture_output=True, text=True)
    assert status.stdout == "?? train.py\n"
