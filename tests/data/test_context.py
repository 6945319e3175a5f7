"""Periods, segments and units."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fitproof.data.encoding.periods import of_steps
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.io.hashing import stable_hash


def given(like=None, **roles):
    rows = len(next(iter(roles.values())))
    return load(None, Roles(target=np.arange(rows) % 2, score=np.full(rows, 0.5), **roles))


def each(groups):
    return [groups.labels[code] for code in groups.codes]


def days(first, last, step="1d"):
    return pl.date_range(date(2013, *first), date(2013, *last), step, eager=True)


@pytest.mark.parametrize(
    ("every", "labels"),
    [
        ("hour", ["2013-04-01 00:00", "2013-03-31 23:00"]),
        ("day", ["2013-04-01", "2013-03-31"]),
        ("week", ["2013-W14", "2013-W13"]),
        ("month", ["2013-04", "2013-03"]),
    ],
)
def test_periods_are_half_open_and_in_order(every, labels):
    midnight = datetime(2013, 4, 1)
    periods = given(time=[midnight, midnight - timedelta(microseconds=1)], every=every).periods
    assert (each(periods), periods.codes.tolist()) == (labels, [1, 0])


def test_a_week_belongs_to_its_iso_year():
    assert given(time=[date(2012, 12, 31)], every="week").periods.labels == ("2013-W01",)


def test_periods_follow_the_stated_zone():
    time = [datetime(2013, 5, 1, 2, tzinfo=UTC)]
    assert each(given(time=time, every="month").periods) == ["2013-05"]
    data = given(time=time, every="month", timezone="America/New_York")
    assert each(data.periods) == ["2013-04"]
    assert any("America/New_York" in note for note in data.notes)


def test_the_repeated_hour_of_autumn_is_two_periods():
    time = [datetime(2013, 11, 3, hour, 30, tzinfo=UTC) for hour in (4, 5, 6)]
    labels = given(time=time, every="hour", timezone="America/New_York").periods.labels
    assert [label[11:] for label in labels] == ["00:00", "01:00-04:00", "01:00-05:00"]


@pytest.mark.parametrize(
    ("time", "partial"),
    [
        (days((4, 1), (5, 31)), ()),
        (days((4, 2), (5, 31)), ("2013-04",)),
        (days((4, 1), (5, 30)), ("2013-05",)),
        (days((4, 10), (4, 20)), ("2013-04",)),
        (days((4, 10), (4, 10)), ("2013-04",)),
        (days((1, 31), (6, 30), "1mo"), ()),
        (days((4, 3), (5, 29), "1w"), ()),
    ],
)
def test_partial_periods_are_marked(time, partial):
    assert given(time=time, every="month").partial_periods == partial


def test_events_at_random_moments_fill_their_periods():
    seconds = np.random.default_rng(0).integers(0, 7 * 86400, 2000).astype("timedelta64[s]")
    assert (
        given(time=np.datetime64("2013-04-01", "us") + seconds, every="day").partial_periods == ()
    )


@pytest.mark.parametrize(
    "ordered",
    [
        [2, 9, 10],
        ["week 2", "week 9", "week 10"],
        ["Jan", "Feb", "Apr"],
        ["Q4 2012", "Q1 2013", "Q2 2013"],
        ["December 2012", "March 2013", "April 2013"],
    ],
)
def test_ready_made_periods_are_in_natural_order(ordered):
    assert given(period=[ordered[at] for at in (2, 0, 1)]).periods.codes.tolist() == [2, 0, 1]


def test_ready_made_periods_follow_the_time_if_there_is_one():
    assert given(period=["after", "before"], time=[2020, 2019]).periods.labels == (
        "before",
        "after",
    )


def test_too_many_groups_are_refused():
    with pytest.raises(InputError, match="limit is 10,000"):
        given(time=np.arange(10_001).astype("datetime64[D]"), every="day")
    for role in ("by", "period"):
        with pytest.raises(InputError, match="limit is 10,000"):
            given(**{role: [f"g{code}" for code in range(10_001)]})


def test_missing_segments_are_a_visible_group():
    assert each(given(by=["b", None, "a"]).segments["by"]) == ["b", "(missing)", "a"]


def test_many_numbers_are_cut_into_ranges_that_mean_what_they_say():
    values = np.append(np.random.default_rng(0).lognormal(8, 1, 5000), np.nan)
    groups = given(by=values).segments["by"]
    assert groups.labels[-1] == "(missing)"
    assert groups.sum()[:5] == pytest.approx([1000] * 5, rel=0.35)
    assert groups.labels[0] == "under 1,000"
    low, high = (float(edge.replace(",", "")) for edge in groups.labels[1].split(" to under "))
    assert np.array_equal(groups.codes == 1, (values >= low) & (values < high))


def test_a_common_lowest_value_gets_a_range_of_its_own():
    groups = given(by=np.append(np.zeros(900), np.linspace(0.5, 9, 100))).segments["by"]
    assert groups.sum().tolist() == [900, 100]


def test_numbered_groups_are_not_cut():
    assert len(given(by=np.arange(3000) % 300).segments["by"]) == 300


def test_a_second_data_set_is_cut_where_the_first_was():
    frame = pl.DataFrame({"y": np.arange(100) % 2, "score": 0.5, "x": np.linspace(0, 1, 100)})
    first = load(frame, Roles(by="x"))
    second = load(frame.tail(30), Roles(by="x"), like=first)
    assert each(second.segments["x"]) == each(first.segments["x"])[-30:]


def reference_hash(text):
    def mix(state):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    data = text.encode()
    state = mix(len(data))
    for at in range(0, max(len(data), 1), 8):
        state = mix(state ^ int.from_bytes(data[at : at + 8], "little"))
    return state


def test_the_hash_is_a_fixed_function_of_the_text():
    keys = ["", "7", "007", "N14228", "12345678", "123456789", "Zoë", "a\0", "x" * 100]
    assert stable_hash(pl.Series(keys)).tolist() == list(map(reference_hash, keys))


def test_the_hash_keeps_many_units_apart():
    keys = pl.Series([f"customer-{number}" for number in range(100_000)])
    hashes = stable_hash(keys)
    assert len(np.unique(hashes)) == len(keys)
    assert hashes[-1] == reference_hash(keys[-1])


@pytest.mark.parametrize(
    "spellings",
    [
        ([7, 12], [7.0, 12.0], ["7", "12"]),
        (
            days((4, 1), (4, 2)),
            days((4, 1), (4, 2)).cast(pl.Datetime),
            ["2013-04-01", "2013-04-02"],
        ),
    ],
)
def test_units_hash_alike_whatever_their_type(spellings):
    first, *others = (given(unit=unit) for unit in spellings)
    assert all(np.array_equal(first.unit, other.unit) for other in others)
    assert np.array_equal(first.series, first.unit)


def test_quarters_and_years():
    days = [date(2025, 1, 1), date(2025, 3, 31), date(2025, 4, 1), date(2026, 12, 31)]
    quarters = ["2025-Q1", "2025-Q1", "2025-Q2", "2026-Q4"]
    assert each(given(time=days, every="quarter").periods) == quarters
    assert each(given(time=days, every="year").periods) == ["2025", "2025", "2025", "2026"]
    yearly = given(time=[1999, 1997, 1998, 1997], every="year", timezone="America/New_York")
    assert each(yearly.periods) == ["1999", "1997", "1998", "1997"]
    assert not yearly.partial_periods
    with pytest.raises(InputError, match="holds years, not months"):
        given(time=[1999, 1997], every="month")


def test_few_whole_steps_can_be_periods():
    assert each(of_steps(np.array([1999.0, 1997, 1999]))) == ["1999", "1997", "1999"]
    assert of_steps(np.array([0.5, 1])) is None
    assert of_steps(np.arange(1000.0)) is None


@pytest.mark.parametrize("unit", ["Name, year", ["name", "year"]])
def test_a_unit_made_of_several_columns(unit):
    columns = {"name": ["a|", "a", "a", "a|", "a"], "year": ["1", "|1", "2", "1", None], "x": 1.0}
    frame = pl.DataFrame(columns | {"y": [0, 1, 0, 1, 1], "score": 0.5})
    data = load(frame, Roles(unit=unit, drop_missing=True))
    assert data.unit[0] == data.unit[3]
    assert len(set(data.unit)) == 3
    assert (data.columns["unit"], data.features.columns) == ("name,year", ["x"])
    assert load(frame[:4], Roles(), like=data).unit.tolist() == data.unit.tolist()
    with pytest.raises(InputError, match="Combine them into one"):
        load(frame, Roles(time="name,year"))
