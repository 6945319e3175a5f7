"""One module per public function: each decides which analyses apply and assembles the result."""

COMMANDS = {
    "evaluate": "How good is the model, where does it fail, and can the number be trusted?",
    "measure": "The metrics and intervals alone, as fast as possible.",
    "compare": "Is the candidate better than what we have?",
    "explain": "What drives the model's predictions and its errors?",
    "crossval": "How will this way of training do on new data?",
    "backtest": "How will it do on future data, and how fast does it decay?",
    "split": "Which rows are for training, for testing, and sealed until the end?",
    "monitor": "Is it still working, even though labels are late or missing?",
    "experiment": "Did the new model win the A/B test?",
    "replay": "What would another policy have earned?",
    "init": "Write down the goal in fitproof.toml.",
    "check": "Gate a release on that goal.",
    "accept": "Make a run the benchmark for later ones.",
    "history": "Look back over recorded runs.",
    "demo": "Show me, on real data that ships with the package.",
}
