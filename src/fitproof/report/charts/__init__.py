"""Vega-Lite drawings of Polars frames, to wrap in a `document.Chart`.

    Chart("ROC curve", lines(roc, Axis("fpr", "False alarms", percent=True), "tpr", series="model"))

Wherever a builder takes an `Axis`, a column's name will do. A `series` column gives each of its
values a colour and a place in the legend. `tips` are more columns for the tooltip. Charts take
their width from the page and their colours from its theme, and thin out a very long frame.
"""

from fitproof.report.charts.continuous import density, histogram, lines, scatter
from fitproof.report.charts.labelled import bars, forest, heatmap
from fitproof.report.charts.plot import Axis, Rule

__all__ = ["Axis", "Rule", "bars", "density", "forest", "heatmap", "histogram", "lines", "scatter"]
