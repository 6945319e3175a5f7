"""The columns of each role, checked and turned into the arrays of a `Dataset`."""
