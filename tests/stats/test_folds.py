import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from fitproof.stats.intervals import corrected_error, critical, p_value
from fitproof.stats.time_series import serial_error


def test_the_published_corrected_test():
    """scikit-learn's "Statistical comparison of models using grid search": t 0.750, p 0.227."""
    x, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    rbf, linear = (
        cross_val_score(SVC(kernel=kernel), x, y, cv=folds, scoring="roc_auc")
        for kernel in ("rbf", "linear")
    )
    gaps = rbf - linear
    error = corrected_error(gaps.std(ddof=1), 100, 10 / 90)
    assert gaps.mean() / error == pytest.approx(0.750, abs=5e-4)
    assert p_value(gaps.mean(), error, 99) / 2 == pytest.approx(0.227, abs=5e-4)


def test_the_corrected_interval_covers_where_the_plain_one_does_not():
    """The squared error of a fitted mean, whose true expectation is 1 + 1 / training rows."""
    random = np.random.default_rng(0)
    data = random.normal(size=(1000, 200))
    repeats = [random.permuted(data, axis=1).reshape(1000, 5, 40) for _ in range(4)]
    fitted = [(folds.sum((1, 2))[:, None] - folds.sum(2)) / 160 for folds in repeats]
    losses = np.hstack(
        [((f - m[..., None]) ** 2).mean(2) for f, m in zip(repeats, fitted, strict=True)]
    )
    miss, deviation = np.abs(losses.mean(1) - (1 + 1 / 160)), losses.std(1, ddof=1)
    assert np.mean(miss < critical(19) * corrected_error(deviation, 20, 1 / 4)) > 0.93
    assert np.mean(miss < critical(19) * deviation / 20**0.5) < 0.8


@pytest.mark.parametrize(("link", "least"), [(0, 0.95), (0.4, 0.94), (0.6, 0.9)])
def test_a_mean_over_periods_covers(link, least):
    series = np.random.default_rng(0).normal(size=(3000, 30))
    for at in range(1, 30):
        series[:, at] += link * series[:, at - 1]
    error, freedom = np.transpose([serial_error(own) for own in series[:, -10:]])
    covered = np.abs(series[:, -10:].mean(1)) < critical(freedom) * error
    assert np.mean(covered) > least
