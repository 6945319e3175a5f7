"""Baselines in a column, an array or another file."""

import numpy as np
import polars as pl
import pytest

from fitproof.data.joins import match
from fitproof.data.load import load
from fitproof.data.roles import Roles
from fitproof.errors import InputError
from fitproof.io.reading import Reading
from fitproof.io.table import Table

NEW = pl.DataFrame({"id": [1, 2, 3, 4], "y": [0, 1, 1, 0], "score": [0.1, 0.9, 0.5, 0.6]})
OLD = NEW.with_columns(score=pl.Series([0.2, 0.3, 0.8, 0.1]))


@pytest.mark.parametrize(
    ("values", "is_score"),
    [
        ([0.2, 0.3, 0.8, 0.1], True),
        ([1, 4, 5, 2], True),
        ([0, 1, 0, 0], False),
        ([0, 0, 0, 0], False),
        (["no", "yes", "no", "no"], False),
    ],
)
def test_a_baseline_is_a_score_unless_it_holds_labels(values, is_score):
    for source, baseline in ((NEW, values), (NEW.with_columns(old=pl.Series(values)), "old")):
        assert (load(source, Roles(baseline=baseline)).baselines[0].score is not None) == is_score


def test_a_threshold_is_not_applied_to_a_baseline_on_another_scale():
    data = load(NEW, Roles(baseline=[10, 40, 50, 20], threshold=0.3))
    assert (data.baselines[0].ranking_only, data.baselines[0].threshold) == (True, 30)


def test_a_baseline_of_class_scores():
    eye = np.eye(3)
    data = load(None, Roles(target=[0, 1, 2], class_scores=eye, baseline=eye[::-1]))
    assert data.baselines[0].prediction.tolist() == [2, 1, 0]
    columns = {f"{m}_{c}": eye[c] for m in ("new", "old") for c in range(3)}
    roles = Roles(class_scores="new_0,new_1,new_2", baseline="old_2,old_1,old_0")
    old = load(pl.DataFrame({"y": [0, 1, 2], **columns}), roles).baselines[0]
    assert (old.name, old.prediction.tolist()) == ("old", [0, 1, 2])


@pytest.mark.parametrize("old", [OLD, OLD.select("id", champion="score")])
def test_a_file_is_joined_on_the_id_whatever_its_order(old, tmp_path):
    old.reverse().write_csv(tmp_path / "old.csv")
    data = load(NEW, Roles(baseline=str(tmp_path / "old.csv")))
    assert data.baselines[0].name == "old"
    assert data.baselines[0].score.tolist() == OLD["score"].to_list()
    assert data.features.width == 0


@pytest.mark.parametrize(
    ("new", "old", "message"),
    [
        (NEW, pl.concat([OLD, OLD.head(1)]), '1 repeated id, such as "1".*4 rows'),
        (pl.concat([NEW, NEW.head(2)]), OLD, "2 repeated ids"),
        (NEW, OLD.with_columns(pl.col("id") + 10), "matched 0 rows"),
        (NEW, OLD.with_columns(y=1), '"y" differs .* 2 joined rows'),
        (NEW, OLD.select("id", a="score", b="score"), 'which column .* "a" or "b"'),
    ],
)
def test_a_doubtful_join_is_always_refused(new, old, message):
    with pytest.raises(InputError, match=message):
        load(new, Roles(id="id", baseline=old, drop_missing=True))


def test_unmatched_rows_are_refused_or_counted():
    old = OLD.with_columns(id=pl.Series([1, 9, 3, 4]))
    with pytest.raises(InputError, match=r"matched 3 rows, leaving 1 only in .* and 1 only in"):
        load(NEW, Roles(baseline=old))
    data = load(NEW, Roles(baseline=old, drop_missing=True))
    assert data.left_out == {"unmatched": 1}
    assert data.baselines[0].score.tolist() == [0.2, 0.8, 0.1]


def test_a_join_needs_an_id():
    with pytest.raises(InputError, match="Add --id"):
        load(NEW.drop("id"), Roles(baseline=OLD))


def test_ids_match_as_exact_text_and_empty_ones_match_nothing():
    other = Table.from_columns({"id": ["7", None, "007", None]}, Reading())
    found = match(pl.Series(["007", None, "7", "8"]), "data", other, "id")
    assert (found.rows.tolist(), found.unused) == ([2, -1, 0, -1], 2)
