"""The models of outcomes."""
