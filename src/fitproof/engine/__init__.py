"""Dataset, metrics and groups in; the estimate table out."""
