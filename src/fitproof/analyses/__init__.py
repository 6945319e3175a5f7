"""One question per module, each answered with evidence, in a package for each kind of question.

The modules at this level answer none: they hold what analyses share, such as the `Evaluation`, the
binned features, the loss of each row and the training rows.
"""
