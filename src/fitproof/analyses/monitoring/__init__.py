"""Is the model still working? Fit on the reference, summarise each period, judge the summaries."""
