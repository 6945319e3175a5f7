"""Every command, and the workflow package that holds it.

The package has a module and a function of the command's name, and `pages.<name>_page`.
"""

from typing import NamedTuple


class Command(NamedTuple):
    package: str
    question: str


COMMANDS = {
    "inspect": Command("evaluation", "Is this data fit to train on? No model is needed."),
    "evaluate": Command(
        "evaluation", "How good is the model, where does it fail, and can the number be trusted?"
    ),
    "measure": Command("evaluation", "The metrics and intervals alone, as fast as possible."),
    "compare": Command("evaluation", "Is the candidate better than what we have?"),
    "explain": Command("explanation", "What drives the model's predictions and its errors?"),
    "crossval": Command("validation", "How will this way of training do on new data?"),
    "backtest": Command("validation", "How will it do on future data, and how fast does it decay?"),
    "split": Command(
        "validation", "Which rows are for training, for testing, and sealed until the end?"
    ),
    "monitor": Command(
        "monitoring", "Is it still working, even though labels are late or missing?"
    ),
    "experiment": Command("experiments", "Did the new model win the A/B test?"),
    "replay": Command("experiments", "What would another policy have earned?"),
    "init": Command("release", "Write down the goal in fitproof.toml."),
    "check": Command("release", "Gate a release on that goal."),
    "accept": Command("release", "Make a run the benchmark for later ones."),
    "history": Command("release", "Look back over recorded runs."),
    "demo": Command("tour", "Show me, on real data that ships with the package."),
}
