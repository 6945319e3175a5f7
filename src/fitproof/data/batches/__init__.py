"""Data beyond memory: its batches, wherever they are read, and a sample of them."""
