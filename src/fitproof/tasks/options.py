"""The options that kinds of task bring, which every command that reads predictions inherits."""


class TaskOptions:
    """A kind that has options lists their group, from its own `options.py`, as a base here."""
