import numpy as np
import polars as pl
from scipy.special import expit

import fitproof
from fitproof.results.gates import gates_in


class Project:
    """A folder with a fitproof.toml, and simulated predictions to check in it."""

    def __init__(self, folder):
        self.folder = folder
        self.write('target = "y"\nscore = "score"\n')

    def write(self, text):
        (self.folder / "fitproof.toml").write_text(text, encoding="utf-8")

    @staticmethod
    def rows(count=4000, sample=0, seed=0, noise=0.3, intercept=-1.0):
        """`sample` picks the rows, and `seed` the model's noise on them."""
        random = np.random.default_rng(sample)
        signal = random.normal(size=count)
        error = np.random.default_rng([sample, seed, 1]).normal(size=count)
        return pl.DataFrame(
            {
                "id": [f"s{sample}-{row}" for row in range(count)],
                "y": (random.random(count) < expit(signal + intercept)).astype(int),
                "region": random.choice(["north", "south", "east"], count),
                "age": random.normal(40, 10, count).round(1),
                "score": expit(signal + intercept + noise * error),
            }
        )

    @staticmethod
    def gates(data=None, **options):
        return {g.name: g for g in gates_in(fitproof.check(data, **options).details["gates"])}

    def stops(self, data=None, **options):
        return {name: g.status for name, g in self.gates(data, **options).items() if g.stops}

    @staticmethod
    def accept(data, **options):
        fitproof.check(data, **options)
        return fitproof.accept(reason="for a test")
