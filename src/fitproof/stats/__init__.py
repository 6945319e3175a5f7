"""Tallies, metric formulas, intervals and multiplicity, on NumPy and scipy.special alone."""
