"""Holding rows back from training: parts, folds and windows, and what models score on them."""
