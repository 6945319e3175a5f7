"""Writes the reference pages that follow from declarations: `python -m scripts.reference`."""

import dataclasses
from pathlib import Path

import fitproof
from fitproof.cli.parser import described, placeholder
from fitproof.commands import COMMANDS
from fitproof.data.task import Settings, every_kind
from fitproof.options import flag, groups
from fitproof.stats.metrics.declaration import listed

FOLDER = Path(__file__).parents[1] / "docs/reference"

METRICS = """# Metrics

Name metrics with `--metric`; the first is the primary one. Without it, the primary metric is
`roc_auc` for binary scores, `f1` or `f1_macro` for other classifiers, `poisson_deviance` for
[counts and skewed amounts](#counts-and-skewed-amounts), and `mae` for other numbers.
`evaluate` always adds the default metrics to those named.

Conventions are scikit-learn's, except that an undefined value is null, with the reason in `note`.

| Metric | Meaning | Tasks | Needs | Better | Default |
|---|---|---|---|---|---|
{rows}

- With several classes, a metric marked * takes the suffix `_macro`, `_weighted` or `_micro`, and is
  also given for each class against the rest. A macro average is over the classes that occur, as in
  scikit-learn, and is undefined if one of those has no value.
- The numbers in `f1`, `top_2_accuracy` and `within_10pct` can be any, as in `f0.5`. `fbeta` reads
  `--beta`, `pinball` reads `--quantile`, `tweedie_deviance` reads `--tweedie-power`, and
  `value` reads `--value` and `--cost`.
- Tied scores get half credit in `roc_auc`, and share the places left in `top_2_accuracy`.
- With several classes, `calibration_error` is that of the likeliest class's probability.
- For your own metric, see [the guide](../guides/evaluate.md#your-own-metric).

## Counts and skewed amounts

MAE is least at the median. Where that lies far below the mean, as with claims or sales, MAE prefers
a model that predicts too little, or nothing. Such outcomes are judged by `poisson_deviance`, which
is least at the true mean whatever their distribution, and the baseline to beat is the mean. They
also get `actual_to_expected`, as probabilities do. MAE and the median are still reported.

The outcomes alone decide this. At most 5% of them are below 0, and one of these holds:

| Kind | Rule |
|---|---|
| Zero-heavy | At least 10% are 0 |
| Counts | Whole numbers with a mean up to 25, and a variance of at least 0.75 times the mean |
| Skewed | L-skewness is above 0.17 and L-CV above 0.2, as for a lognormal with a sigma above 0.35 |

If any outcome is below 0, such as a refund, a deviance is undefined and `rmse` is primary instead.
A monitoring history keeps the choice that its reference made, and scores a later outcome below 0 as
0, plus its distance as described below. For a model that is meant to predict medians, pass
`--metric mae`.

A linear model or a forest may predict 0 or less, which scikit-learn's deviances refuse. Such a row
is scored as if it predicted 1% of the mean outcome (to one digit), or its own outcome if that is
less. A prediction of -x adds `2x / (x + outcome) ** (power - 1)`. Positive predictions are scored
as they are. Gamma and Tweedie deviance punish predictions near 0 much harder than Poisson deviance
does, and so are not chosen for you.
"""

OPTIONS = """# Commands and options

Each command is also a Python function whose keywords are its options: `--class-scores` is
`class_scores=`. [fitproof.toml](config.md) can hold any of them.

| Exit status | Meaning |
|---|---|
| 0 | It ran; for `check`, every gate passed |
| 1 | A gate failed, or `monitor` was asked to fail on an alert |
| 2 | Bad input or usage; in Python, `fitproof.InputError` |
| 3 | No gate failed, but one was inconclusive |
| 4 | An internal error |

| Command | Question | Options |
|---|---|---|
{commands}
{groups}"""


def row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def metrics_page():
    kinds = {}  # by what a metric is called and means, which may differ between tasks
    for kind in every_kind():
        for metric in listed(kind().metrics(Settings())):
            averaged = metric.classwise and metric.classwise.name != metric.name
            shown = metric.classwise if averaged else metric
            entry = kinds.setdefault((shown.name, shown.about), (metric, {}))
            entry[1][kind.kind] = None
    rows = [
        row(
            f"`{name}` *" if metric.classwise else f"`{name}`",
            about[0].upper() + about[1:],
            ", ".join(tasks),
            metric.needs,
            metric.direction if metric.ideal is None else f"near {metric.direction}",
            "yes" if metric.default else "",
        )
        for (name, about), (metric, tasks) in kinds.items()
    ]
    return METRICS.format(rows="\n".join(rows))


def option_row(field):
    if not field.kw_only:
        return row(f"`{field.name.upper()}`", described(field))
    return row(
        f"`{' '.join(filter(None, [flag(field.name), placeholder(field)]))}`", described(field)
    )


def options_page():
    commands, tables = [], {}
    for name, (_, question) in COMMANDS.items():
        kind = getattr(fitproof, name).options
        links = []
        for title, fields in groups(kind).items():
            tables.setdefault(title, {}).update(dict.fromkeys(map(option_row, fields)))
            anchor = "".join(c for c in title.lower().replace(" ", "-") if c.isalnum() or c == "-")
            links.append(f"[{title}](#{anchor})")
        arguments = [f.name.upper() for f in dataclasses.fields(kind) if not f.kw_only]
        commands.append(row(f"`{' '.join([name, *arguments])}`", question, ", ".join(links)))
    sections = (
        "\n".join([f"\n## {title}\n", "| Option | Meaning |", "|---|---|", *rows, ""])
        for title, rows in tables.items()
    )
    return OPTIONS.format(commands="\n".join(commands), groups="".join(sections))


PAGES = {"metrics.md": metrics_page, "options.md": options_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (FOLDER / name).write_text(page(), encoding="utf-8")
