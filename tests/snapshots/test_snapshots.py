"""What users see is pinned. After a change that you mean, run with UPDATE_SNAPSHOTS=1."""

import os
import re
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from tests.snapshots.scenarios import SCENARIOS

FOLDER = Path(__file__).with_name("expected")
DECIMAL = re.compile(r"\d+\.\d*[1-9]\d*")  # not a whole number, such as 5.0
VARYING = [
    (r"about [\d,]+ rows a second", "about N rows a second"),
    (r"\d{4}-\d\d-\d\d[ T]\d\d\\?:\d\d(:[\d:.+Z]+)?", "TIME"),
    (r"recorded \(\d\)", "recorded (1)"),  # two runs may straddle a minute
]


@pytest.mark.parametrize("name", SCENARIOS)
def test_result_is_as_pinned(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, *arguments = SCENARIOS[name]
    shown = snapshot(run(*arguments))
    for pattern, replacement in VARYING:
        shown = re.sub(pattern, replacement, shown)
    path = FOLDER / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(shown, encoding="utf-8")
    pinned = path.read_text(encoding="utf-8")
    assert rounded_as(pinned, shown) == pinned


def rounded_as(pinned, shown):
    """Takes a decimal as pinned if it is one off in the last place, as on another processor."""
    expected = iter(DECIMAL.findall(pinned))

    def nearest(match):
        seen, wanted = Decimal(match[0]), Decimal(text := next(expected, match[0]))
        last_place = min(seen.as_tuple().exponent, wanted.as_tuple().exponent)
        return text if abs(seen - wanted) <= Decimal(1).scaleb(last_place) else match[0]

    return DECIMAL.sub(nearest, shown)


def snapshot(result):
    """The Markdown, the page's headings, and the JSON with each table's columns summed up."""
    result.about.pop("origin", None)  # it changes with the version and with each file's bytes
    stored = result.to_dict()
    stored["about"].pop("rows_per_second", None)
    headings = re.findall(r"<(?:h2|h3|summary|figcaption)\b[^>]*>([^<]+)", result.to_html())
    lines = [result.to_markdown(), "Page: " + " | ".join(headings)]
    lines += [f"{key}: {rounded(stored[key])}" for key in ("rows", "about", "exit_status")]
    lines += [f"finding: {rounded(finding)}" for finding in stored["findings"]]
    for name, table in {
        "estimates": result.estimates,
        **dict(sorted(result.details.items())),
    }.items():
        lines.append(f"{name}, {table.height} rows: {', '.join(map(summary, table))}")
    return "\n".join(lines) + "\n"


def summary(column):
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return f"{column.name} {rounded(column.cast(float).fill_nan(None).abs().sum())}"
    return f"{column.name} ({column.n_unique()})"


def rounded(value):
    match value:
        case float():
            return float(f"{round(value, 9):.4g}")
        case dict():
            return {key: rounded(item) for key, item in value.items()}
        case list():
            return list(map(rounded, value))
    return value
