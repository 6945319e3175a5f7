"""Forecasts: numbers predicted for series in time, each from a cutoff."""
