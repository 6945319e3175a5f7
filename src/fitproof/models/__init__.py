"""The Predictor protocol and its adapters. A model becomes prediction columns."""
