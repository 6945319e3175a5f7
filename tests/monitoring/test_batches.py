import polars as pl
import pytest

import fitproof
from fitproof.errors import InputError
from tests.logs import KEYS, log, stated_error

COLUMNS = ["late", "new", "guess", "region", "date"]
REFERENCE = log(9_000).select(COLUMNS)
LATER = log(12_000, seed=1).select(COLUMNS).with_columns(pl.col("date").dt.offset_by("60d"))
PRODUCTION = LATER.with_columns(
    pl.when(pl.int_range(pl.len()) < 7_000).then("late"),
    pl.when(pl.int_range(pl.len()) < 9_000).then("guess").otherwise(pl.col("guess") + 15),
)
OPTIONS = {"target": "late", "score": "new", "method": "cbpe"}
BATCHES = {"batch_rows": 5_000, "sample_rows": 3_000}


@pytest.mark.parametrize("dropped", [[], ["date"], ["late"]])
def test_counts_drift_and_observed_metrics_cover_all_rows(dropped):
    data = REFERENCE.drop(set(dropped) - {"late"}), PRODUCTION.drop(dropped)
    batched, whole = (fitproof.monitor(*data, **OPTIONS, **how) for how in (BATCHES, {}))
    assert batched.rows == whole.rows
    counts = [result.details["periods"].select("rows", "labelled") for result in (batched, whole)]
    assert counts[0].equals(counts[1])
    drifts = [[f.columns for f in r.findings if f.code == "drift"] for r in (batched, whole)]
    assert drifts == [[["guess"]]] * 2

    keys = [*KEYS, "dataset", "basis"]
    both = batched.estimates.join(whole.estimates, on=keys, nulls_equal=True)
    assert len(both) == len(whole.estimates)
    observed = both.filter(basis="observed")
    missed = (observed["value"] - observed["value_right"]).abs()
    assert (missed <= stated_error(observed) + 1e-9).all()
    assert observed["rows"].to_list() == observed["rows_right"].to_list()
    estimated = both.filter(basis="estimated", dataset="production")
    assert len(estimated) and estimated["note"].str.contains("from a sample").fill_null(False).all()


KEYED = [frame.with_row_index("id") for frame in (REFERENCE, PRODUCTION)]


def test_a_history_is_the_same_whether_or_not_its_batches_fit_in_memory(tmp_path):
    reference, production = KEYED[0], KEYED[1].sample(fraction=1, shuffle=True, seed=0)
    results = []
    for name, how in (("whole", {}), ("batched", BATCHES)):
        fitproof.monitor(reference, **OPTIONS, by="region", every="month", history=tmp_path / name)
        fitproof.monitor(tmp_path / name, production[:7_000].drop("late"), **how)
        results.append(fitproof.monitor(tmp_path / name, production[4_000:], **how))
    whole, batched = results
    assert batched.estimates.equals(whole.estimates) and batched.findings == whole.findings
    assert batched.details["periods"]["rows"].sum() == len(production)
    assert (
        batched.rows == whole.rows and "Sent again, and counted once: 3,000 rows." in batched.notes
    )


def test_late_labels_reach_every_batch():
    reference, production = KEYED
    options = OPTIONS | {"labels": production.select("id", "late").reverse(), "every": "month"}
    batched, whole = (
        fitproof.monitor(reference, production.drop("late"), **options, **how).estimates.filter(
            dataset="production", basis="observed"
        )
        for how in (BATCHES, {})
    )
    assert batched["rows"].equals(whole["rows"]) and len(whole)
    assert batched["value"].to_list() == pytest.approx(whole["value"].to_list())


def test_a_history_needs_periods_to_take_more_than_fits(tmp_path):
    with pytest.raises(InputError, match="Add --time or --period"):
        sides = REFERENCE.drop("date"), PRODUCTION.drop("date")
        fitproof.monitor(*sides, **OPTIONS, **BATCHES, history=tmp_path)
