"""Generated texts on a few topics, with embeddings, and a classifier's predictions for them."""

from functools import cache
from itertools import product

import numpy as np
import polars as pl

SYLLABLES = [consonant + vowel for consonant in "bdfgkprstvz" for vowel in "aeiou"]
TOPICS, WORDS, WIDTH = 8, 6_000, 48
ROLES = {"target": "y", "score": "p"}


@cache
def language():
    """The words, each topic's odds of them, and their vectors. The last topic is kept back.

    As with an encoder, the words of a topic lie near each other.
    """
    random = np.random.default_rng(0)
    words = random.choice(["".join(word) for word in product(SYLLABLES, repeat=3)], WORDS, False)
    zipf = 1 / np.arange(3, WORDS + 3)
    topical = [random.permutation(zipf**1.2) for _ in range(TOPICS + 1)]
    odds = np.array([0.6 * zipf / zipf.sum() + 0.4 * each / each.sum() for each in topical])
    about = (odds / odds.sum(0)).T @ random.normal(size=(TOPICS + 1, WIDTH))
    return words, odds, about + random.normal(size=(WORDS, WIDTH))


def corpus(rows, seed, topic=None, share=0.0):
    """About 15 words a text, of which 40% are its topic's. A further `share` is on `topic`."""
    (words, odds, vectors), random = language(), np.random.default_rng(seed)
    topics = np.where(random.random(rows) < share, topic or 0, random.integers(TOPICS, size=rows))
    lengths = 3 + random.poisson(random.gamma(4, 3, rows))
    drawn, owners = np.empty(lengths.sum(), int), topics.repeat(lengths)
    for at, chances in enumerate(odds):
        drawn[owners == at] = random.choice(WORDS, (owners == at).sum(), p=chances)
    starts = lengths.cumsum() - lengths
    sums = np.add.reduceat(vectors[drawn], starts)
    chance = random.beta(0.3, 0.3, rows).clip(0.001, 0.999)
    return pl.DataFrame(
        {
            "text": [" ".join(each) for each in np.split(words[drawn], starts[1:])],
            "embedding": (sums / np.linalg.norm(sums, axis=1)[:, None]).astype(np.float32),
            "topic": topics,
            "p": chance,
            "y": (random.random(rows) < chance).astype(int),
        }
    )


def failing(frame, rows, seed, wrong=0.3):
    """With the outcome turned round in a share of those rows."""
    turned = np.asarray(rows) & (np.random.default_rng([seed, 1]).random(len(frame)) < wrong)
    return frame.with_columns(y=frame["y"] ^ pl.Series(turned).cast(pl.Int64))


def with_word(frame, word, share, seed, wrong=0.3):
    """A word put somewhere in a share of the texts, on which the model then fails."""
    random = np.random.default_rng([seed, 2])
    chosen, texts = random.random(len(frame)) < share, frame["text"].to_list()
    for row in np.flatnonzero(chosen):
        words = texts[row].split()
        words.insert(random.integers(len(words) + 1), word)
        texts[row] = " ".join(words)
    return failing(frame.with_columns(text=pl.Series(texts)), chosen, seed, wrong)
