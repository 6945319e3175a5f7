import threading

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import fitproof
from fitproof import parallel
from fitproof.parallel import in_parallel, mapped_in_slices


def test_outcomes_keep_the_order_of_their_items():
    assert in_parallel(lambda n: n * n, range(50), 10**6) == [n * n for n in range(50)]


def test_small_work_stays_on_the_calling_thread():
    assert set(in_parallel(lambda _: threading.get_ident(), range(9), 10)) == {
        threading.get_ident()
    }


def test_mapping_in_slices_is_mapping_the_whole():
    values = np.arange(700_001)
    assert np.array_equal(mapped_in_slices(np.sqrt, values), np.sqrt(values))


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda n: 1 / n, [1, 0, 2], 10**6)


def test_threads_change_no_estimate(monkeypatch):
    random = np.random.default_rng(0)
    scores = dict(zip("abc", random.dirichlet([1, 1, 1], 3_000).T, strict=True))
    data = scores | {"y": random.choice(list("abc"), 3_000), "shop": random.integers(0, 3, 3_000)}

    def estimates(worthwhile):
        monkeypatch.setattr(parallel, "_WORTHWHILE", worthwhile)
        return fitproof.measure(data, target="y", class_scores=list("abc"), by="shop").estimates

    assert_frame_equal(estimates(0), estimates(10**12), check_exact=True)
