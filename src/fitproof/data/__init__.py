"""The user's input, converted once. `load` takes it through these stages:

`sources` opens files and frames, and `parsing` reads their cells; a `Table` is both together.
`roles` finds what each column is for, `rules` checks what the user stated, and `encoding` makes
the arrays of a `Dataset`. `large` does the same in batches.
"""
