"""What the predictions earn."""

from fitproof.stats.metrics.declaration import (
    CLASSIFICATION,
    REGRESSION,
    UNBOUNDED,
    Metric,
    Settings,
    family,
    minority,
)
from fitproof.stats.metrics.regression import tilted_error
from fitproof.stats.rows import Array, Rows
from fitproof.stats.tallies import Sums


@family("value")
def _value(settings: Settings) -> Metric:
    payoff = settings.payoff

    def earned(rows: Rows) -> Array:
        assert payoff is not None
        if rows.task.kind == "regression":
            return tilted_error(rows, *payoff)
        return payoff[rows.target, rows.prediction]

    costs = payoff is not None and payoff.ndim == 1 and payoff.max() <= 0 and payoff.min() < 0
    return Metric(
        "value",
        "Value per case",
        "the money earned per row, given what each outcome earns or costs",
        CLASSIFICATION + REGRESSION,
        Sums((earned,)),
        range=UNBOUNDED,
        default=payoff is not None,
        events=minority,
        payoff=payoff,
        best_constant=float(payoff[1] / payoff.sum()) if payoff is not None and costs else None,
    )
