"""What `monitor --history` keeps between runs."""
