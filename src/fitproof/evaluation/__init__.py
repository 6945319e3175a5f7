"""`evaluate`, `measure` and `compare`: how good are these predictions?"""
