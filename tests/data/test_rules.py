import tomllib
from datetime import datetime

import polars as pl
import pytest

from fitproof.data.rules import Rule, check_rules, parse_rules
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import read_table

FRAME = pl.DataFrame(
    {
        "id": [1, 2, 2, None, None],
        "age": [30.0, -999.0, 120.0, 0.5, None],
        "small": pl.Series([0.1, 0.1, 0.0, 0.2, 0.1], dtype=pl.Float32),
        "origin": ["EWR", "jfk", "JFK", "", "SFO"],
        "mixed": ["1", "2.5", "abc", None, "200"],
        "seen": [datetime(2024, 1, day, 12) for day in (1, 2, 3, 30, 31)],
        "paid": [True, False, True, True, None],
    }
)
TABLE = read_table(FRAME, Reading())


def test_text_dict_and_toml_state_the_same():
    table = tomllib.loads("[rule.age]\nmin = 0\nmax = 120\nnot_null = true\ntolerate = 0.01")[
        "rule"
    ]
    text = "0..120, not null, tolerate 1%"
    found = [check_rules(parse_rules(r), TABLE) for r in (table, f"age: {text}", {"age": text})]
    assert found[0] == found[1] == found[2]
    assert parse_rules(["a:b: unique", {"c": {"trend": "increasing"}}]) == (
        Rule("a:b", unique=True),
        Rule("c", trend="increasing"),
    )


@pytest.mark.parametrize(
    ("rule", "count", "first", "example"),
    [
        ("age: 0..120", 1, "row 2", "-999"),
        ("AGE: ..119.5", 1, "row 3", "120"),
        ("age: > 0.5", 2, "row 2", "-999"),
        ("age: integer", 1, "row 4", "0.5"),
        ("age: number", 0, None, None),
        ("age: text", 4, "row 1", "30"),
        ("small: 0..0.1", 1, "row 4", "0.2"),
        ("id: unique", 1, "row 3", "2"),
        ("id: not null", 2, "row 4", None),
        ("id: 1.0|3", 2, "row 2", "2"),
        ("origin: EWR|JFK|LGA", 2, "row 2", "jfk"),
        ("origin: = EWR", 3, "row 2", "jfk"),
        ("origin: not null", 1, "row 4", None),
        ("origin: date", 4, "row 1", "EWR"),
        ("mixed: number", 1, "row 3", "abc"),
        ("mixed: 0..100", 2, "row 3", "abc"),
        ("seen: 2024-01-02..2024-01-31", 1, "row 1", "2024-01-01 12:00:00"),
        ("paid: = true", 1, "row 2", "false"),
        ("paid: boolean", 0, None, None),
    ],
)
def test_violations_are_counted_and_located(rule, count, first, example):
    (found,) = check_rules(parse_rules(rule), TABLE)
    assert (found.count, found.first, found.example) == (count, first, example)
    assert found.broken == bool(count)


def test_a_tolerated_share_is_inclusive():
    rules = parse_rules(["age: 0..120, tolerate 20%", "age: 0..120, tolerate 0.19"])
    assert [found.broken for found in check_rules(rules, TABLE)] == [False, True]


def test_one_bad_cell_in_a_file_is_one_violation(tmp_path):
    (tmp_path / "a.csv").write_text("n;day\n1,5;31/01/2024\nnone known;soon\n2,5;01/02/2024\n")
    table = read_table(tmp_path / "a.csv", Reading())
    found = check_rules(parse_rules(["n: 1..3", "day: date"]), table)
    assert [(each.count, each.example) for each in found] == [(1, "none known"), (1, "soon")]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("age: uniqe", 'Did you mean "unique"'),
        ("agee: unique", 'Did you mean "age"'),
        ("0..120", "names no column"),
        ("age: 120..0", "lower end first"),
        ("age: 0..x", "end of its range"),
        ("age: 0..nan", "end of its range"),
        ("age: ..", "states nothing"),
        ("age: tolerate 1%", "states nothing"),
        ("age: 0..1, tolerate 100%", "cannot be read"),
        ("age: 0..1, 2..3", "twice"),
        ("origin: EWR, JFK", "cannot say"),
        ("origin: 0..1", "has none"),
        ("age: 2024-01-01..", "has none"),
        ({"age": {"minimum": 0}}, "no key"),
        ({"age": {"unique": "maybe"}}, "cannot be read"),
        ({"age": (0, 120)}, "Give text"),
    ],
)
def test_a_misspelt_or_inapplicable_rule_is_an_error(rule, message):
    with pytest.raises(InputError, match=message):
        check_rules(parse_rules(rule), TABLE)
