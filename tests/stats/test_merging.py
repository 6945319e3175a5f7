from dataclasses import replace

import numpy as np
import pytest

from fitproof.stats.merging import FineRanking, Tallied
from fitproof.stats.metrics import find
from fitproof.stats.points import point_value
from fitproof.stats.rows import Groups, Rows
from fitproof.stats.tallies import Cells, Confusion, Ranking


def scored(rows, seed):
    random = np.random.default_rng(seed)
    score = random.beta(0.3, 3, rows)
    target = (random.random(rows) < score).astype(np.int8)
    return Rows(target, (score > 0.5).astype(np.int8), score, classes=("no", "yes"))


def tallied(tally, rows):
    return Tallied.of(tally, rows, Cells(Groups.whole(len(rows))))


def test_parts_add_up_to_the_whole():
    rows = scored(1_000, 0)
    tally = Ranking().fitted(rows, Groups.whole(len(rows)))
    parts = tallied(tally, rows.take(slice(300))) + tallied(tally, rows.take(slice(300, None)))
    assert np.array_equal(parts.cells, tallied(tally, rows).cells)


def test_tallies_refuse_other_edges_and_another_positive_class():
    rows, other, whole = scored(500, 0), scored(500, 1), Groups.whole(500)
    one, two = (tallied(Ranking().fitted(each, whole), rows) for each in (rows, other))
    with pytest.raises(ValueError, match="fitted"):
        one + two
    flipped = replace(rows, classes=("yes", "no"))
    with pytest.raises(ValueError, match="classes"):
        tallied(Confusion(), rows) + tallied(Confusion(), flipped)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
@pytest.mark.parametrize("seed", range(5))
def test_the_stated_error_holds_in_coarse_bins(name, seed):
    metric, rows = find(name), scored(5_000, seed)
    many = Groups(np.zeros(200, int), ("",) * 10_000)  # which leaves few bins for each
    tally = FineRanking().fitted(scored(200, 99), many)
    ranked = tallied(tally, rows).cells[0, 0]
    missed = abs(metric.formula(ranked) - point_value(metric, rows))
    assert missed <= metric.binning(ranked, tally.mixed).item() < 0.1
