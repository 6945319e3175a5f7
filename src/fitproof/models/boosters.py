"""LightGBM, XGBoost and CatBoost: their own files, their outputs, and the categories they store."""

import json
import re
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fitproof.errors import InputError
from fitproof.io.parsing.labels import TRUTHS
from fitproof.models.adapter import Adapter
from fitproof.models.frames import dense, needed
from fitproof.models.inputs import Learnt, Look, Seen, value_of
from fitproof.results.phrases import quoted, some
from fitproof.stats.rows import Array

LIBRARIES = ("lightgbm", "xgboost", "catboost")
SUFFIXES = (".txt", ".lgb", ".json", ".ubj", ".xgb", ".model", ".bin", ".cbm")

_MARKS = {
    "lightgbm": rb"tree\r?\nversion=",
    "xgboost": rb'(?s)\{(\s*"learner"\s*:|L.{8}learner)',
    "catboost": rb'CBM1|\{\s*"(ctr_data|features_info)"\s*:',
}
_NUMBER = Learnt("number")
_LIGHTGBM_NUMBERS = ("regression", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweed")
_XGBOOST_INTEGERS = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 9))
_NEVER_SEEN = "\0"
_PROBED, _IMPORTANT = 200, 10  # categories; percent of CatBoost's importance


def library(estimator: Any) -> str:
    """The library that an estimator's class comes from. A booster's subclass is that booster."""
    names = [kind.__module__.partition(".")[0] for kind in type(estimator).__mro__]
    return next((name for name in names if name in LIBRARIES), names[0])


def owner(path: Path) -> str | None:
    """The library that wrote a model file, which its first bytes tell."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(200)
    except OSError:
        return None
    return next((name for name, mark in _MARKS.items() if re.match(mark, start)), None)


def load(path: Path) -> Any:
    """A booster from its library's own format."""
    if (name := owner(path)) is None:
        raise InputError(
            f"{quoted(path.name)} is no model of LightGBM, XGBoost or CatBoost. Write it with the "
            "library's save_model; for XGBoost, under a name that ends in .json or .ubj."
        )
    module, stored = needed(name, quoted(path.name)), path.read_bytes()
    if name == "lightgbm":
        if b"end of parameters" not in stored:  # LightGBM would crash, or load some of the trees
            raise ValueError("the file is cut short")
        return module.Booster(model_str=stored.decode())
    if name == "catboost":
        return module.CatBoost().load_model(str(path), "cbm" if stored[:3] == b"CBM" else "json")
    booster = module.Booster(model_file=bytearray(stored))
    if booster.attr("scikit_learn") and booster.attr("best_iteration"):
        return booster[: booster.best_iteration + 1]  # as the estimator that saved it predicts
    return booster


def read_outputs(model: Any, adapter: Adapter) -> None:
    """Tell an adapter how to run a bare booster, and what its objective makes of the outputs."""
    if library(model) == "catboost":
        adapter.regressor = not adapter.classes
        if adapter.classes and not hasattr(model, "predict_proba"):
            adapter.run = partial(model.predict, prediction_type="Probability")
            adapter.decide = partial(model.predict, prediction_type="Class")
    elif hasattr(model, "fit"):
        return
    elif library(model) == "lightgbm":
        objective = model.dump_model(num_iteration=1).get("objective", "")
        adapter.regressor = objective.startswith(_LIGHTGBM_NUMBERS)
        adapter.width = model.num_feature()
        if objective.startswith("multiclassova"):  # its probabilities do not sum to 1
            adapter.run = partial(model.predict, raw_score=True)
            adapter.probabilistic = False
    else:
        from xgboost import DMatrix

        objective = json.loads(model.save_config())["learner"]["objective"]["name"]
        adapter.regressor = objective.startswith(("reg", "count")) and objective != "reg:logistic"
        adapter.probabilistic = objective != "binary:logitraw"
        adapter.width = model.num_features()
        adapter.run = lambda frame: model.predict(DMatrix(frame, enable_categorical=True))


def contributions(model: Any, data: Any) -> Array:
    """A booster's own Shapley values, as (rows, raw scores, inputs + 1). The base comes last."""
    if library(model) == "lightgbm":
        parts = getattr(model, "booster_", model).predict(data, pred_contrib=True)
    elif library(model) == "catboost":
        from catboost import Pool

        pool = Pool(
            data,
            cat_features=model.get_cat_feature_indices(),
            text_features=model.get_text_feature_indices() or None,
            embedding_features=model.get_embedding_feature_indices() or None,
        )
        parts = model.get_feature_importance(pool, type="ShapValues")
    else:
        from xgboost import DMatrix

        matrix = DMatrix(data, enable_categorical=True, missing=getattr(model, "missing", np.nan))
        booster = model.get_booster() if hasattr(model, "get_booster") else model
        if booster is not model and booster.attr("best_iteration"):
            booster = booster[: booster.best_iteration + 1]  # as the estimator predicts
        parts = booster.predict(matrix, pred_contribs=True)
    return np.asarray(dense(parts), float).reshape(data.shape[0], -1, data.shape[1] + 1)


def recall(model: Any, look: Look) -> dict[int, Learnt]:
    readers = {"lightgbm": _of_lightgbm, "xgboost": _of_xgboost, "catboost": _of_catboost}
    return readers[library(model)](model, look)


def _of_lightgbm(model: Any, look: Look) -> dict[int, Learnt]:
    """LightGBM stores the categories of its category columns in order, but not which those are."""
    booster = getattr(model, "booster_", model)
    record = dict.fromkeys(range(booster.num_feature()), _NUMBER)
    stored = [Learnt.of("category", levels) for levels in booster.pandas_categorical or ()]
    if not stored:
        return record
    ranges = booster.dump_model(num_iteration=1)["feature_infos"]
    fits = np.array(
        [
            [_fit(learnt, ranges.get(name), look, at) for learnt in stored]
            for at, name in enumerate(booster.feature_name())
        ]
    )
    earliest = _best_places(fits)
    latest = [len(fits) - 1 - at for at in reversed(_best_places(fits[::-1, ::-1]))]
    for learnt, one, other in zip(stored, earliest, latest, strict=True):
        names = [seen.name for seen in (look(one), look(other)) if seen]
        if one != other and names and learnt.levels != tuple(range(len(learnt.levels))):
            raise InputError(
                f"LightGBM does not record whether {some(names, 'or')} held the categories "
                f"{some(list(learnt.by_text))}. Give a frame in which that column is a category."
            )
    return record | dict(zip(earliest, stored, strict=True))


def _fit(learnt: Learnt, trained: dict[str, Any] | None, look: Look, at: int) -> float:
    """How well some categories suit a feature, whose range in training was that of their codes."""
    if trained:
        ends = (trained["min_value"], trained["max_value"])
        if any(end % 1 or not -1 <= end < len(learnt.levels) for end in ends):
            return -np.inf
    declared = bool(trained and trained["values"])
    if (seen := look(at)) is None:
        return 0.5 + declared / 2
    values = [value_of(cell) for cell in seen.distinct[:_PROBED]]
    known = sum(value in learnt.by_value for value in values) / max(len(values), 1)
    words = 2 * sum(isinstance(value, str) for value in values) > len(values)  # not just an "NA"
    return known + declared / 2 + words + 2 * seen.category


def _best_places(fits: Any) -> list[int]:
    """A row for each column of `fits`, in rising order, with the highest sum. Ties go early."""
    best: list[tuple[float, list[int]]] = [(0.0, [])]
    best += [(-np.inf, [])] * fits.shape[1]
    for row, scores in enumerate(fits):
        for count in range(len(scores), 0, -1):
            total, places = best[count - 1]
            if total + scores[count - 1] > best[count][0] + 1e-9:
                best[count] = (total + scores[count - 1], [*places, row])
    return best[-1][1]


def _of_xgboost(model: Any, look: Look) -> dict[int, Learnt]:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    record = dict.fromkeys(range(booster.num_features()), _NUMBER)
    categorical = [at for at, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if not categorical:
        return record
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    stored = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc")
    if not stored and not booster.feature_names:  # it learnt from an array of codes
        return record
    for at in categorical:
        record[at] = Learnt.of("category", _decoded(stored[at], look(at)) if stored else ())
    return record


def _decoded(stored: dict[str, Any], seen: Seen | None) -> Sequence[Any]:
    if "offsets" not in stored:
        return list(np.array(stored["values"], _XGBOOST_INTEGERS[stored["type"]]))
    text, offsets = np.array(stored["values"]).astype("u1").tobytes(), stored["offsets"]
    if text.isascii():
        return [text[start:stop].decode() for start, stop in pairwise(offsets)]
    # XGBoost cuts other text short, as it counts letters for bytes. The data may have it whole.
    levels = sorted(map(str, seen.distinct)) if seen else []
    same = "".join(levels).encode().startswith(text)
    lengths = ([*map(len, levels)], [len(level.encode()) for level in levels])
    return levels if same and offsets[1:] in [list(accumulate(n)) for n in lengths] else ()


def _of_catboost(model: Any, look: Look) -> dict[int, Learnt]:
    record = dict.fromkeys(range(len(model.feature_names_)), _NUMBER)
    record |= dict.fromkeys(model.get_text_feature_indices(), Learnt("text"))
    for at in model.get_embedding_feature_indices():
        del record[at]
    for at in model.get_cat_feature_indices():
        seen = look(at)
        embeds = bool(model.get_embedding_feature_indices())
        record[at] = _spelling(model, at, seen) if seen and not embeds else Learnt("text")
    return record


def _spelling(model: Any, at: int, seen: Seen) -> Learnt:
    """CatBoost stores hashes of text. It knows a value that takes another path than a new one."""
    from catboost import Pool

    cats, texts = model.get_cat_feature_indices(), model.get_text_feature_indices()
    blank = [_NEVER_SEEN if i in cats + texts else 0.0 for i in range(len(model.feature_names_))]

    def known(values: list[str]) -> int:
        rows = [blank, *([*blank[:at], value, *blank[at + 1 :]] for value in values)]
        leaves = model.calc_leaf_indexes(Pool(rows, cat_features=cats, text_features=texts))
        return int((leaves != leaves[0]).any(1).sum())

    written = [str(int(c) if isinstance(c, bool) else c) for c in seen.distinct[:_PROBED]]
    read = [_as_pandas_reads(cell) for cell in written] if seen.untyped else written
    as_written, as_read = known(written), known(read)
    if len(written) > 1 and not (as_written or as_read):
        importance = model.get_feature_importance()
        if np.ndim(importance) and importance[at] > _IMPORTANT:
            return Learnt("text", (_NEVER_SEEN,))
    return Learnt("values" if as_read > as_written else "text", complete=True)


def _as_pandas_reads(cell: str) -> str:
    """CatBoost hashes an integer or a boolean by its digits."""
    return str(int(cell)) if cell.isdecimal() else TRUTHS.get(cell.lower(), cell)
