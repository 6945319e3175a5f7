"""Free text and embeddings as a few readable traits, which analyses use like any other column."""
