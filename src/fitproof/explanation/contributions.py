"""What each feature adds to a prediction: for every row in a file, and for one row in words."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.features.values import as_floats, kind_of, show
from fitproof.data.personal import is_personal, masked, public_label
from fitproof.data.roles.naming import numbered
from fitproof.data.subsets import row_numbers
from fitproof.errors import InputError
from fitproof.evaluation.predictions import PredictionOptions
from fitproof.evaluation.training import Training
from fitproof.explanation.effects import Profiling, find_row
from fitproof.explanation.probe import Probe
from fitproof.explanation.shapley import Shapley, shapley
from fitproof.io.export import table_format, write_table
from fitproof.models.running import load_and_run
from fitproof.options import PathOption, mention, option
from fitproof.results.findings import DetailTable, Evidence
from fitproof.results.phrases import counted, listing, number, quoted
from fitproof.stats.rows import Array

_SIZES = {"contribution": pl.Float64, "error": pl.Float64}
CONTRIBUTIONS = DetailTable("contributions", {"feature": pl.String} | _SIZES)
REASONS = DetailTable("reasons", {"feature": pl.String, "value": pl.String} | _SIZES)
_MOST_REASONS, _FEWEST_TO_COMPARE = 4, 10


@dataclass(frozen=True, kw_only=True)
class Contributing(Profiling, PredictionOptions, Training):
    """Explanations"""

    contributions: PathOption = option(
        "write what each feature adds to each row's prediction (Shapley values) to this file",
        metavar="PATH",
        writes=True,
    )


def contributions(dataset: Dataset, probe: Probe, options: Contributing) -> dict[str, Evidence]:
    """The parts `contributions`, for which the file is written, and `reasons`, as asked for."""
    if not options.contributions and options.row is None:
        return {}
    by_part, reference = {}, dataset  # the rows that each is compared with
    if options.train is not None:
        reference = load_and_run(
            options.train, options, like=dataset, predictions="optional", unlabelled=True
        )
    rows = len(reference) if reference.count is None else reference.count.sum()
    if rows < _FEWEST_TO_COMPARE:
        problem = (
            f"A contribution compares a row with typical ones, but {reference.name} has only "
            f"{counted(rows, 'row')}. Give at least {_FEWEST_TO_COMPARE}, there or with "
        )
        if options.contributions:
            raise InputError(f"{problem}--train.")
        return {"reasons": Evidence(sentences=[f"{problem}{mention('train')}."])}
    if options.contributions:
        table_format(options.contributions)
        outputs, shares = _explained(probe, reference)
        write_table(_file(probe, outputs, shares), options.contributions)
        by_part["contributions"] = _summary(probe, shares, options.contributions)
    if options.row is not None:
        one = probe.take(np.array([find_row(probe, options.row)]))
        by_part["reasons"] = _reasons(one, probe, *_explained(one, reference))
    return by_part


def _explained(probe: Probe, reference: Dataset) -> tuple[Array, Shapley]:
    """Each row's highest output, and the contributions to it."""
    outputs = probe.response.values(probe.model).argmax(1)
    return outputs, shapley(probe, reference, outputs)


def _file(probe: Probe, outputs: Array, shares: Shapley) -> pl.DataFrame:
    """A key, if the rows need one; the class, if there are several; and the sum with its parts."""
    dataset, columns = probe.dataset, {}
    if dataset.ids is not None:
        columns[dataset.columns["id"]] = dataset.ids
    elif any(dataset.left_out.values()):
        columns["row"] = pl.Series(row_numbers(dataset, np.arange(len(dataset))))
    if len(probe.response.outputs) > 1:
        columns["class"] = pl.Series(probe.response.outputs).gather(outputs)
    columns["base"] = pl.Series(shares.base)
    for feature, values in zip(probe.inputs.columns, shares.values.T, strict=True):
        taken = {*columns, "prediction"}
        columns[next(name for name in numbered(feature) if name not in taken)] = pl.Series(values)
    return pl.DataFrame(columns | {"prediction": shares.base + shares.values.sum(1)})


def _summary(probe: Probe, shares: Shapley, path: str) -> Evidence:
    mass = probe.dataset.mass
    sizes = np.average(np.abs(shares.values), axis=0, weights=mass)
    errors = None if shares.errors is None else np.average(shares.errors**2, 0, mass) ** 0.5
    table = pl.DataFrame({"feature": probe.inputs.columns, "contribution": sizes, "error": errors})
    sentence = (
        f"Wrote contributions to the {_quantity(probe, shares, 'the predicted class')} for "
        f"{counted(len(probe.inputs), 'row')} to {path}. {_method(shares)}"
    )
    return CONTRIBUTIONS.of(_largest_first(table)) + Evidence(sentences=[sentence])


def _reasons(one: Probe, whole: Probe, outputs: Array, shares: Shapley) -> Evidence:
    cells = [_shown(cell, is_personal(whole.inputs[cell.name])) for cell in one.inputs]
    errors = None if shares.errors is None else shares.errors[0]
    columns = {"feature": one.inputs.columns, "value": cells, "contribution": shares.values[0]}
    table = _largest_first(pl.DataFrame(columns | {"error": errors}))
    quantity = _quantity(one, shares, quoted(one.response.outputs[outputs[0]]))
    base, total = shares.base[0], shares.base[0] + shares.values.sum()
    predicted = one.response.values(one.model)[0, outputs[0]]
    opening = f"For this row the {quantity} is {number(total)}"
    if shares.scale:
        opening += f" (a prediction of {number(predicted)})"
    sentences = [f"{opening}, against {number(base)} on average."]
    # What is within its error, or next to nothing, is no reason.
    least = pl.max_horizontal(2 * pl.col("error"), pl.col("contribution").abs().max() / 100)
    directions = [("raised", 1), ("lowered", -1)]
    for verb, sign in directions if total >= base else reversed(directions):
        leading = table.filter(sign * pl.col("contribution") > least).head(_MOST_REASONS)
        reasons = [
            f"{quoted(feature)} being {value} ({number(size, signed=True)})"
            for feature, value, size, _ in leading.iter_rows()
        ]
        if reasons:
            sentences.append(f"It is {verb} most by {listing(reasons)}.")
    return REASONS.of(table) + Evidence(sentences=[" ".join(sentences), _method(shares)])


def _largest_first(table: pl.DataFrame) -> pl.DataFrame:
    return table.cast(_SIZES).sort(-pl.col("contribution").abs(), maintain_order=True)  # type: ignore[arg-type]


def _quantity(probe: Probe, shares: Shapley, label: str) -> str:
    """What the contributions add up to: "log-odds behind the probability of default"."""
    title = probe.response.title(probe.model, probe.dataset.columns["target"])
    title = title[0].lower() + title[1:]
    if len(probe.response.outputs) > 1:
        title += f" of {label}"
    return f"{shares.scale} behind the {title}" if shares.scale else title


def _method(shares: Shapley) -> str:
    if shares.errors is None:
        return f"The contributions are {shares.method}."
    typical, most = np.mean(shares.errors**2) ** 0.5, shares.errors.max()
    return (
        f"The contributions are {shares.method}, with a standard error of "
        f"{number(typical, digits=2)} (at most {number(most, digits=2)})."
    )


def _shown(cell: pl.Series, personal: bool) -> str:
    if cell.has_nulls():
        return "empty"
    if kind_of(cell) == "category":
        return quoted(public_label(str(cell[0]), personal))
    value = as_floats(cell)[0]
    return masked(value) if personal else show(value, kind_of(cell))
