"""Does the serving code do what was evaluated? Each test here runs the user's own functions."""
