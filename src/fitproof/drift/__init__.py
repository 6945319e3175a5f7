"""What changed in the data? Rows become additive histograms, and only those are judged."""
