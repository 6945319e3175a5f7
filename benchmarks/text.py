"""Power, false alarms and cost of --text and --embedding.

    python -m benchmarks.text slices|drift|copies [--runs 100]
    python -m benchmarks.text speed [--rows 1000000]

The texts are those of tests/texts.py. Times are CPU seconds, added over all threads.
"""

import argparse
import time
from collections import Counter

import numpy as np
import polars as pl

import fitproof
from tests.texts import ROLES, TOPICS, corpus, with_word

BOTH = {"text": "text", "embedding": "embedding"}


def only(frame, *roles):
    return frame.select("p", "y", *roles)


def slices(run):
    frame = only(corpus(5_000, run), *BOTH)
    planted = fitproof.evaluate(with_word(frame, "refund", 0.05, run), **ROLES, **BOTH)
    named = [f.evidence["slice"] for f in planted.findings if f.code == "weak-slice"]
    yield "a planted word is named first", named[:1] == ["text has 'refund'"]
    clean = fitproof.evaluate(frame, **ROLES, **BOTH)
    yield "noise gives a weak slice", any(f.code == "weak-slice" for f in clean.findings)


def drift(run):
    reference = corpus(2_000, [run, 0])
    changes = {"no change": (0, 0), "a new topic": (TOPICS, 0.1), "more of one topic": (1, 0.1)}
    for name, change in changes.items():
        production = corpus(2_000, [run, 1], *change)
        for role in BOTH:
            sides = only(reference, role), only(production, role).drop("y")
            result = fitproof.monitor(*sides, **ROLES, **{role: role})
            yield f"drift is found with {name}, by {role}", result.details["columns"]["alert"].any()


def copies(run):
    train, test = corpus(5_000, [run, 0]), corpus(1_000, [run, 1])
    noise = np.random.default_rng(run).normal(0, 0.02, (50, train["embedding"].dtype.size))
    edited = train.head(50).with_columns(
        pl.col("text").str.replace(r"\w+", "Well,"),
        embedding=(train["embedding"].head(50).to_numpy() + noise).astype(np.float32),
    )
    for name, rows in {"no copies": test, "5% of copies": pl.concat([edited, test[50:]])}.items():
        for role in BOTH:
            roles = ROLES | {role: role, "train": only(train, role)}
            findings = fitproof.evaluate(only(rows, role), **roles).findings
            warned = any(f.code == "train-test-overlap" and f.severity != "info" for f in findings)
            yield f"overlap is found with {name}, by {role}", warned


def speed(rows):
    random, few = np.random.default_rng(0), corpus(50_000, 0)
    frame = only(few, "text").sample(rows, with_replacement=True, seed=0)
    frame = frame.with_columns(pl.col("text") + " " + pl.int_range(rows).cast(pl.String))
    embedding = pl.Series(random.standard_normal((rows, 384), np.float32))
    fitproof.evaluate(few, **ROLES, **BOTH)  # so that imports are not timed
    for role, data in {
        "": {},
        "text": {"text": frame["text"]},
        "embedding": {"embedding": embedding},
    }.items():
        start = time.process_time()
        fitproof.evaluate(
            only(frame).with_columns(**data), **ROLES, **{name: name for name in data}
        )
        print(f"{time.process_time() - start:5.1f} s  with {role or 'neither'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["slices", "drift", "copies", "speed"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    if given.what == "speed":
        speed(given.rows)
    else:
        study, counts = {"slices": slices, "drift": drift, "copies": copies}[given.what], Counter()
        for run in range(given.runs):
            counts.update({name: int(happened) for name, happened in study(run)})
        for name, count in counts.items():
            print(f"{count:4} of {given.runs}  {name}")
