"""Is the model still working?

The `reference` is fitted once, each of the `periods` is reduced to a summary, and `judgement` reads
only those. A `history` keeps them between runs.
"""
