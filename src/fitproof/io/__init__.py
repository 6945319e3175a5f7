"""From bytes to tables, whole or in batches, and back to files."""
