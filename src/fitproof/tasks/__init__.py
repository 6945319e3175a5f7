"""The kinds of task. Each is one package, whose abilities are imported when they are needed.

Data goes to the first kind that claims it, and otherwise to the last that recognises it.
"""

KINDS = {
    "binary": "fitproof.tasks.classification.task:Binary",
    "multiclass": "fitproof.tasks.classification.task:Multiclass",
    "regression": "fitproof.tasks.regression.task:Regression",
    "ranking": "fitproof.tasks.ranking.task:Ranking",
    "graded": "fitproof.tasks.graded.task:Graded",
}
