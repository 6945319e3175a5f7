"""Outputs that already have a grade each, so that there is no target."""
