"""The kinds of task. Each is one package, whose abilities are imported when they are needed.

Data goes to the first kind that claims it, and otherwise to the last that recognises it.
"""

KINDS = {
    "binary": "fitproof.tasks.classification.task:Binary",
    "multiclass": "fitproof.tasks.classification.task:Multiclass",
    "regression": "fitproof.tasks.regression.task:Regression",
    "forecast": "fitproof.tasks.forecast.task:Forecast",
    "ranking": "fitproof.tasks.ranking.task:Ranking",
    "graded": "fitproof.tasks.graded.task:Graded",
    "multilabel": "fitproof.tasks.multilabel.task:Multilabel",
}
