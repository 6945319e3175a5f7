"""Rows in, a small summary of each period out. Nothing later reads a production row."""
