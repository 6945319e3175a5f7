"""What changed in the data? Rows become additive histograms, and only those are judged.

`compare_column(reference, new)` is the whole of it for one column and two samples.
"""
