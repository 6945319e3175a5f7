"""Live experiments: from a log of randomised arms to a decision."""
