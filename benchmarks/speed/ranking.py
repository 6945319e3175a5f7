"""Five ranking metrics beside pytrec_eval."""

from benchmarks.speed.harness import CACHE, Case

QUERIES, ITEMS, CATALOGUE = 100_000, 100, 50_000


def lists():
    """About 5% of the items are relevant, at grades 1 to 3."""
    import numpy as np
    import polars as pl

    if not (path := CACHE / "lists.parquet").exists():
        rng = np.random.default_rng(0)
        query, place = np.divmod(np.arange(QUERIES * ITEMS), ITEMS)
        item = (rng.integers(CATALOGUE, size=QUERIES)[query] + 499 * place) % CATALOGUE
        appeal = rng.normal(size=len(query))
        columns = {"query": query, "item": item, "grade": np.digitize(appeal, [1.65, 2, 2.5])}
        CACHE.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(columns | {"score": appeal + rng.normal(size=len(query))}).write_parquet(path)
    return path


def measure(path, item=None):
    """With intervals, and the baseline of a random order."""
    import polars as pl

    import fitproof

    frame, metrics = pl.read_parquet(path), ["ndcg@10", "map", "mrr", "precision@10", "recall@10"]
    roles = {"query": "query", "item": item, "target": "grade", "score": "score"}
    return lambda: fitproof.measure(frame, **roles, metric=metrics)


def measure_with_items(path):
    """Also the check for repeated items, and the baseline of popularity."""
    return measure(path, "item")


def pytrec(path):
    """Its dictionaries are built before the clock starts."""
    import polars as pl
    import pytrec_eval

    rows = pl.read_parquet(path).cast({"query": pl.String, "item": pl.String})
    qrels, run = {}, {}
    for query, items, grades, scores in rows.group_by("query").agg(pl.all()).iter_rows():
        qrels[query] = dict(zip(items, grades, strict=True))
        run[query] = dict(zip(items, scores, strict=True))
    measures = {"ndcg_cut.10", "map", "recip_rank", "P.10", "recall.10"}
    return lambda: pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)


_WORK = "Five ranking metrics, 100,000 queries of 100 items"
_PEER = pytrec, "pytrec_eval", ("pytrec-eval-terrier==0.5.11", "polars")
CASES = [
    Case(_WORK, 5, lists, measure, *_PEER),
    Case(f"{_WORK}, with `--item`", 5, lists, measure_with_items, *_PEER),
]
