import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fitproof.stats.arrays import (
    bincount,
    bucket,
    compressed,
    dense_ranks,
    highest,
    quantiles,
    remainder,
    scramble,
)
from fitproof.stats.intervals import holm, wilson


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=20), st.integers(0, 99))
def test_bucket_is_searchsorted(marks, seed):
    random, edges = np.random.default_rng(seed), np.unique(marks)
    near = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    values = np.concatenate([random.choice(near, 9_000), random.normal(size=9_000)])
    assert (bucket(values, edges) == np.searchsorted(edges, values, "right")).all()


@pytest.mark.parametrize("ordered", [300_000, 5_000, 0])
def test_long_arrays_are_counted_and_filtered_as_numpy_does(ordered):
    random = np.random.default_rng(0)
    codes, values = random.integers(0, 4, 300_000), random.normal(size=300_000)
    codes[:ordered].sort()
    for weights in (None, values, values > 0):
        assert bincount(codes, weights, 6) == pytest.approx(np.bincount(codes, weights, 6))
    assert np.array_equal(compressed(values, codes == 1), values[codes == 1])


def test_the_shortcuts_give_what_numpy_does():
    random = np.random.default_rng(0)
    tied = np.asfortranarray(random.integers(0, 3, (500, 4)) / 2)
    assert (highest(tied) == tied.argmax(1)).all()
    hashes = scramble(np.arange(500))
    assert (remainder(hashes, 65_521) == hashes % 65_521).all()
    for values in (random.integers(-40, 900, 500), hashes.view(np.int64), tied[:, 0]):
        assert (dense_ranks(values) == np.unique(values, return_inverse=True)[1]).all()


def test_quantiles_are_numpys_and_count_weights_as_repeats():
    random = np.random.default_rng(0)
    values, times, shares = random.normal(size=40), random.integers(1, 4, 40), np.arange(1, 8) / 8
    expected = np.quantile(values.repeat(times), shares, method="averaged_inverted_cdf")
    assert quantiles(values, shares, times * 0.1) == pytest.approx(expected)
    assert quantiles(values.repeat(times), shares) == pytest.approx(expected)


def test_scramble_is_splitmix64():
    assert scramble(np.array([0]))[0] == 0xE220A8397B1DCDAF  # the generator's first output from 0


@pytest.mark.parametrize(
    ("hits", "trials", "ends"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson_gives_newcombes_1998_figures_and_scipys(hits, trials, ends):
    assert wilson(hits / trials, trials) == pytest.approx(ends, abs=5e-5)
    theirs = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson(hits / trials, trials) == pytest.approx(theirs)


def test_holm_steps_down_and_ignores_tests_not_made():
    assert holm([0.01, np.nan, 0.04, 0.03]) == pytest.approx([0.03, 1, 0.06, 0.06])
