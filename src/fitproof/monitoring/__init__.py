"""Is the model still working?

`estimators` are fitted on the reference, each period is reduced to one of the `summaries`, and
`judgement` reads only those.
"""
