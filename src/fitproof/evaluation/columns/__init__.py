"""Each column on its own: what it looks like, and how the outcome moves along it."""
