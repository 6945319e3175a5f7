import polars as pl
import pytest

from fitproof.report import charts, tables
from fitproof.results.estimates import estimate_table
from fitproof.results.phrases import percent


def test_a_crosstab_keeps_the_order_and_leaves_gaps_blank():
    rows = estimate_table(
        [
            {"slice": "z", "metric": "mae", "value": 2.5, "low": 2.0, "high": 3.0, "rows": 1200},
            {"slice": "z", "metric": "mine", "note": "undefined: no rows", "rows": 1200},
            {"slice": "a", "metric": "mine", "value": 1.0, "rows": 7},
        ]
    )
    table = tables.crosstab(rows, "slice", "metric", sizes=True)
    assert table.header == ["Segment", "Rows", "MAE", "mine"]
    (z, size, mae, mine), (a, _, gap, _) = table.rows
    assert (z.text, size, mae.text, mae.aside) == ("z", "1,200", "2.50", "2.00 to 3.00")
    assert (mine.text, mine.note, a.text, gap) == ("undefined", "undefined: no rows", "a", "")


def test_a_long_crosstab_knows_its_full_length():
    rows = estimate_table({"slice": str(i), "metric": "mae", "value": 1.0} for i in range(250))
    table = tables.crosstab(rows, "slice", "metric")
    assert (len(table.rows), table.total) == (100, 250)


@pytest.mark.parametrize(
    ("metric", "low", "high", "tone"),
    [
        ("roc_auc", 0.1, 0.2, "good"),
        ("mae", 0.1, 0.2, "bad"),
        ("mae", -0.2, -0.1, "good"),
        ("roc_auc", -0.1, 0.2, "neutral"),
        ("roc_auc", None, None, "neutral"),
        ("bias", 0.1, 0.2, "neutral"),
        ("mine", 0.1, 0.2, "neutral"),
    ],
)
def test_a_difference_is_coloured_only_when_its_direction_is_clear(metric, low, high, tone):
    assert tables.tone_of({"metric": metric, "low": low, "high": high}) == tone


def test_a_frame_is_formatted_by_column():
    frame = pl.DataFrame({"n": [12000, None], "s": [0.281, 0.5], "x": [0.123456, 2.0]})
    table = tables.from_frame(frame, {"s": "Share", "n": "Rows", "x": "X"}, {"s": percent})
    assert table.rows == [["28%", "12,000", "0.123"], ["50%", "", "2.00"]]


def test_a_long_chart_is_thinned_and_says_so():
    frame = pl.DataFrame({"x": range(10_000), "s": ["a", "b"] * 5000})
    spec = charts.lines(frame, "x", "x", series="s")()
    assert len(spec["data"]["values"]) == 2000
    assert "10,000" in spec["usermeta"]["note"]


def test_a_chart_keeps_values_that_differ_only_in_late_digits():
    frame = pl.DataFrame({"x": [1e9 + 0.25, 1e9 + 0.5]})
    values = charts.scatter(frame, "x", "x")()["data"]["values"]
    assert [row["a"] for row in values] == frame["x"].to_list()
