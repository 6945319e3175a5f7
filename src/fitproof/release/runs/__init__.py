"""What is recorded of each `check`, where it is kept, and what the records show over time."""
