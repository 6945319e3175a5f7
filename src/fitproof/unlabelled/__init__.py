"""Performance without labels.

Every method turns a period's rows into an `Expectation`: the outcomes that could come, each with
its probability. The ordinary metric formulas do the rest. A task joins in through `Estimation`.
"""
