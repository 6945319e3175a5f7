"""Disparities between protected groups."""
