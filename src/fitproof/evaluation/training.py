"""The rows that the model was trained on, where the user gives them."""

from dataclasses import dataclass

from fitproof.data.dataset import Dataset
from fitproof.data.roles import Roles
from fitproof.engine.evaluation import Evaluation
from fitproof.models.running import load_and_run
from fitproof.options import Given, Source, option
from fitproof.progress import announce

NO_TRAINING = "there is no training data (--train)"


@dataclass(kw_only=True)
class Training:
    """Training data"""

    train: Given[Source] = option(
        "the rows that the model was trained on, to check the split; predictions are optional",
        metavar="FILE",
    )


def training_data(evaluation: Evaluation) -> Dataset | None:
    """Call it through `evaluation.once`."""
    source = evaluation.chosen(Training).train
    if source is None:
        return None
    announce("Reading the training data")
    roles = evaluation.chosen(Roles)
    return load_and_run(source, roles, like=evaluation.dataset, predictions="optional")
