"""The user's input, converted once. `load` takes a `Table` through these stages:

`roles` finds what each column is for, `rules` checks what the user stated, and `encoding` makes
the arrays of a `Dataset`. `batches` opens data beyond memory.
"""
