"""Sections that pages share. Each is a function from a result to a `Section`."""
