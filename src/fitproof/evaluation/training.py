"""The rows that the model was trained on, where the user gives them."""

from dataclasses import dataclass

from fitproof.data.dataset import Dataset
from fitproof.data.roles import Roles
from fitproof.engine.evaluation import Evaluation
from fitproof.models.running import load_and_run
from fitproof.options import Given, Source, group_of, mention, option
from fitproof.progress import announce
from fitproof.results.findings import Check, Evidence


@dataclass(frozen=True, kw_only=True)
class Training:
    """Training data"""

    train: Given[Source] = option(
        "the rows that the model was trained on, to check the split; predictions are optional. "
        "For forecasts, the series' history",
        metavar="FILE",
    )


def training_data(evaluation: Evaluation) -> Dataset | None:
    """The training rows, read like the evaluated ones. Call it through `evaluation.once`."""
    options = evaluation.options
    if not isinstance(options, Training) or options.train is None:
        return None
    if evaluation.dataset.task.reads_history:
        return None
    announce("Reading the training data")
    roles = group_of(options, Roles)
    return load_and_run(options.train, roles, like=evaluation.dataset, predictions="optional")


def without_training(evaluation: Evaluation, *codes: str) -> Evidence:
    """These checks as skipped, unless the command trains its models itself."""
    if not isinstance(evaluation.options, Training) or evaluation.dataset.task.reads_history:
        return Evidence()
    reason = f"there is no training data ({mention('train')})"
    return Evidence(checks=[Check(code, "skipped", reason, needs="train") for code in codes])
