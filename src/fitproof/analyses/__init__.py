"""One question per module, each answered with evidence."""
