"""Predicting one of two classes, or one of many."""
