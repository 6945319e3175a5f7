"""The estimate table of data beyond memory, from tallies that are merged batch by batch."""
