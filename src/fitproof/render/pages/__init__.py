"""One module per command, whose `sections(result)` lays out the evidence."""
