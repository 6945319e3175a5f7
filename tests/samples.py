"""Small seeded predictions for each task, as keywords for a command."""

import numpy as np
from scipy.special import expit, softmax

CLASSES = ["ant", "bee", "cat", "dog"]


def sample(kind, rows=400, seed=0):
    random = np.random.default_rng(seed)
    signal = random.normal(size=rows)
    if kind == "regression":
        return {"target": 10 + 2 * signal + random.normal(size=rows), "prediction": 10 + 2 * signal}
    if kind == "binary":
        score = expit(1.5 * signal - 0.7).round(2).clip(0.01, 0.99)  # with ties
        return {"target": (random.random(rows) < score).astype(int), "score": score}
    logits = 1.5 * random.normal(size=(rows, len(CLASSES)))
    target = np.array(CLASSES)[(logits + random.gumbel(size=logits.shape)).argmax(1)]
    return {"target": target, "class_scores": dict(zip(CLASSES, softmax(logits, 1).T, strict=True))}


def subset(roles, index):
    return {
        name: subset(values, index) if isinstance(values, dict) else values[index]
        for name, values in roles.items()
    }


def codes(result, *severities):
    return [f.code for f in result.findings if not severities or f.severity in severities]
