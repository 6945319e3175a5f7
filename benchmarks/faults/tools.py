"""How each tool judges a pair of files, under its default settings.

A judge returns its reasons for stopping or alerting, which are none for a pass. The peers run this
module in environments of their own, so it imports what it needs late.
"""

import json
import shutil
import sys
import warnings
from contextlib import chdir
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd


def fitproof_check(before, after):
    import fitproof

    first, project = _accepted(before)
    with chdir(project.name):
        result = first if after is None else fitproof.check(after, no_record=True)
    return _reasons(result) or ["stopped"] if result.exit_status else []


@cache
def _accepted(holdout):
    """The first check of a new project, and its folder, with that run as the benchmark."""
    import fitproof

    project = TemporaryDirectory()
    with chdir(project.name):
        shutil.copy(holdout, "holdout.parquet")
        fitproof.init("holdout.parquet", target="y")
        first = fitproof.check()
        fitproof.accept(reason="The first release.")
    return first, project


def fitproof_monitor(before, after):
    import fitproof

    return _reasons(fitproof.monitor(before, after, target="y"))


def fitproof_monitor_unlabelled(before, after):
    import polars as pl

    import fitproof

    return _reasons(fitproof.monitor(before, pl.read_parquet(after).drop("y"), target="y"))


def _reasons(result):
    serious = (finding for finding in result.findings if finding.severity != "info")
    return [":".join([finding.code, *finding.columns]) for finding in serious]


def _with_decisions(path):
    """The rows with a `prediction`, and the columns of their probabilities by class."""
    rows = pd.read_parquet(path)
    scores = [name for name in rows if name.startswith("score")]
    if len(scores) == 1:
        rows["prediction"] = (rows["score"] >= 0.5).astype(int)
    elif scores:
        rows["prediction"] = rows[scores].to_numpy().argmax(1)
    return rows, scores


def evidently_tests(before, after):
    import evidently
    from evidently.presets import ClassificationPreset, RegressionPreset

    def dataset(path):
        rows, scores = _with_decisions(path)
        if len(scores) > 1:
            labels = [name.removeprefix("score_") for name in scores]
            rows = rows.rename(columns=dict(zip(scores, labels, strict=True)))
            rows = rows.astype({"y": str, "prediction": str})
            task = evidently.MulticlassClassification(
                target="y", prediction_labels="prediction", prediction_probas=labels
            )
        elif scores:
            task = evidently.BinaryClassification(target="y", prediction_probas="score")
        else:
            task = evidently.Regression(target="y", prediction="prediction")
        tasks = {"classification" if scores else "regression": [task]}
        return evidently.Dataset.from_pandas(rows, evidently.DataDefinition(**tasks))

    preset = ClassificationPreset if _with_decisions(before)[1] else RegressionPreset
    current, reference = (dataset(after), dataset(before)) if after else (dataset(before), None)
    tests = evidently.Report([preset()], include_tests=True).run(current, reference).dict()["tests"]
    return [test["name"] for test in tests if test["status"] == "FAIL"]


def nannyml_performance(before, after):
    import nannyml

    (reference, scores), (production, _) = _with_decisions(before), _with_decisions(after)
    task = {"problem_type": "regression", "metrics": ["mae", "rmse"]}
    if scores:
        task = {"problem_type": "classification_binary", "y_pred_proba": "score"}
        task["metrics"] = ["roc_auc", "f1", "accuracy"]
    if len(scores) > 1:
        task |= {"problem_type": "classification_multiclass"}
        task["y_pred_proba"] = dict(enumerate(scores))
    size = len(reference) // reference["period"].nunique()
    chunker = nannyml.SizeBasedChunker(size, incomplete="append")
    calculator = nannyml.PerformanceCalculator(
        y_true="y", y_pred="prediction", chunker=chunker, **task
    )
    return _nannyml_alerts(calculator, reference, production)


def nannyml_with_drift(before, after):
    import nannyml

    reference, production = pd.read_parquet(before), pd.read_parquet(after)
    size = len(reference) // reference["period"].nunique()
    calculator = nannyml.UnivariateDriftCalculator(
        column_names=list(reference.columns.drop(["y", "period"])),
        chunker=nannyml.SizeBasedChunker(size, incomplete="append"),
    )
    return nannyml_performance(before, after) or _nannyml_alerts(calculator, reference, production)


def _nannyml_alerts(calculator, reference, production):
    table = calculator.fit(reference).calculate(production).filter(period="analysis").to_df()
    return [column[0] for column in table if column[-1] == "alert" and table[column].any()]


def judged(judge, before, after):
    """A tool's reasons. One that cannot judge a pair has stopped on it, as it would in CI."""
    try:
        return judge(before, after)
    except Exception as error:
        return [f"error: {type(error).__name__}: {error}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, path = sys.argv[1:]
    pairs = json.loads(Path(path).read_text())
    Path(path).write_text(json.dumps([judged(globals()[name], *pair) for pair in pairs]))
