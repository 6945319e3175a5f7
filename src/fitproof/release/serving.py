"""Which serving tests a project's options ask for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.personal import scrubbed
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.models.abilities import Modelling
from fitproof.models.adapter import Adapter
from fitproof.models.opening import Framing, open_model
from fitproof.options import Function, Given, ModelSource, Source, flag, option
from fitproof.progress import announce, track
from fitproof.release import answers, skew
from fitproof.release.codes import FAILS, MISMATCH
from fitproof.release.data_rules import Candidate
from fitproof.release.guard import Guard, input_rules
from fitproof.release.pairing import outputs, with_outputs
from fitproof.release.skew import Sample
from fitproof.results.gates import Gate
from fitproof.results.phrases import counted
from fitproof.stats.arrays import sample_rows
from fitproof.stats.rows import Array

_SERVED_ROWS, _TRAINED_ROWS = 10_000, 2_000


@dataclass(frozen=True, kw_only=True)
class Serving(Reading, Framing):
    """Serving tests"""

    serve: Given[Function] = option(
        "serve(rows): from raw rows to predictions", metavar="FILE.py:NAME"
    )
    training_features: Given[Function | Source] = option(
        "the function that makes features for training, or a log of them", metavar="FUNCTION|FILE"
    )
    serving_features: Given[Function | Source] = option(
        "the same for serving", metavar="FUNCTION|FILE"
    )
    served_model: Given[ModelSource] = option("the model file that serving loads", metavar="MODEL")
    fit: Given[Function] = option(
        "fit(rows, seed): trains on rows of --train and returns the model, which serve(rows, "
        "model) then uses",
        metavar="FILE.py:NAME",
    )
    refuse: Sequence[str] = option(
        'rows that serving must refuse, as in "region = north and age < 18"; repeatable',
        (),
        metavar="TEXT",
        repeat=True,
    )

    def function(self, name: str) -> Adapter | None:
        given = getattr(self, name)
        return None if given is None else open_model(given, option=flag(name), frame=self.frame)


def serving_gates(options: Serving, candidate: Candidate) -> Iterator[Gate]:
    train, dataset = candidate.train, candidate.evaluation.dataset
    _check_usage(options, candidate)
    if all(given is None for given in (options.serve, options.serving_features, options.fit)):
        return
    announce("Testing the serving code")
    everything, guard, index = _raw_rows(options, candidate)
    if not len(index):
        statement = "No row keeps every rule, so there is nothing to serve."
        yield Gate(FAILS, "raw input", "error", statement, "Correct the data or the rules.")
        return
    index = index[sample_rows(len(index), _SERVED_ROWS)]
    sample = everything.take(index)
    if options.serving_features is not None:
        try:
            yield from _feature_gates(options, sample)
        except InputError as error:  # the other gates still have something to say
            yield Gate(MISMATCH, "features", "error", scrubbed(str(error), sample.rows))
    if serve := options.function("serve"):
        yield from _answer_gates(serve, guard, sample, dataset.take(index), everything.rows)
    if train and (fit := options.function("fit")):
        fit.meet(train, train.columns)
        rows = skew.frame_of(train)[sample_rows(len(train), _TRAINED_ROWS)]
        yield answers.smoke_gate(fit, serve, rows, sample, dataset.task)


def retrained(options: Serving, candidate: Candidate, times: int) -> Iterator[Dataset]:
    """The data set with the predictions of a new model each time. Refused rows keep their own."""
    train, dataset = candidate.train, candidate.evaluation.dataset
    _check_usage(options, candidate)
    fit, serve = options.function("fit"), options.function("serve")
    if fit is None or train is None:
        raise InputError('--retrain needs "fit" and "train" in fitproof.toml. Or use --repeats.')
    everything, _, index = _raw_rows(options, candidate)
    rows, old = fit.meet(train, train.columns).frame, dataset.models[0]
    for seed in track(range(1, times + 1), "Retraining"):
        predictor = answers.trained(fit, serve, rows, everything, seed)
        inputs = predictor.restore(everything.rows[index])
        new = Modelling.require(dataset.task).predict_like([inputs], predictor, old)
        arrays = {name: array.copy() for name, array in outputs(old).items()}
        for name, array in arrays.items():
            array[index] = outputs(new)[name]
        yield replace(dataset, models=(with_outputs(old, arrays),))


def _raw_rows(options: Serving, candidate: Candidate) -> tuple[Sample, Guard, Array]:
    """The rows without outcome and predictions, serving's guard, and the rows it lets through."""
    table, dataset = candidate.table, candidate.evaluation.dataset
    sample = Sample.of(table, dataset.columns.get("id"))
    sample = sample if dataset.position is None else sample.take(dataset.position)
    hidden = {column for model in dataset.layout.models for column in model.columns}
    hidden.add(dataset.columns.get("target", ""))
    sample = replace(sample, rows=sample.rows.drop(hidden, strict=False))
    present = [r for r in input_rules(candidate.rules, vars(options)) if table.has(r.column)]
    named = [msgspec.structs.replace(r, column=table.find(r.column, "--rule")) for r in present]
    guard = Guard([rule for rule in named if rule.column in sample.rows], options.refuse)
    return sample, guard, np.flatnonzero(guard.accepts(table).to_numpy()[sample.position])


def _check_usage(options: Serving, candidate: Candidate) -> None:
    rivals = [n for n in ("training_features", "served_model") if getattr(options, n) is not None]
    if rivals and options.serving_features is None:
        problem = f"{flag(rivals[0])} has nothing to be compared with"
        raise InputError(f"{problem}. Add --serving-features.")
    if options.serving_features is not None and not rivals:
        raise InputError("--serving-features needs --training-features or --served-model too.")
    task = candidate.evaluation.dataset.task
    if task.case_role and (options.serve is not None or options.fit is not None):
        raise InputError(
            f"--serve and --fit test one answer for each row, and a {task.kind} task has one for "
            f"each {task.case_role}. Leave them out."
        )
    if options.fit is not None and candidate.train is None:
        raise InputError("--fit needs rows to train on. Add --train.")


def _feature_gates(options: Serving, sample: Sample) -> Iterator[Gate]:
    def features(name: str) -> skew.Features:
        return skew.features_of(getattr(options, name), flag(name), sample, options, options.frame)

    training = None if options.training_features is None else features("training_features")
    serving = features("serving_features")
    if training:
        yield skew.skew_gate(training, serving)
    yield skew.mismatch_gate(serving, training, options.function("served_model"))


def _answer_gates(
    serve: Adapter, guard: Guard, sample: Sample, dataset: Dataset, every_row: pl.DataFrame
) -> Iterator[Gate]:
    evaluated, valid = dataset.models[0], counted(len(sample.rows), "valid row")
    try:
        batch = sample.shown_to(serve)(sample.rows)
        served, _ = Modelling.require(dataset.task).read(batch, serve, evaluated.threshold)
    except InputError as error:
        advice = "The other tests of its answers cannot run until it does."
        statement = f"Serving fails: {scrubbed(str(error), sample.rows)}"
        yield Gate(FAILS, "raw input", "failed", statement, advice)
        return
    yield Gate(FAILS, "raw input", "passed", f"Serving predicts for {valid}.")
    yield answers.agreement_gate(served, evaluated, dataset.task, sample)
    yield from answers.stability_gates(serve, sample, batch)
    yield from answers.refusal_gates(serve, guard, sample.rows)
    yield from answers.segment_gates(serve, guard, every_row)
