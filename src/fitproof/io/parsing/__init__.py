"""One column's cells, read as numbers, times, labels or keys."""
