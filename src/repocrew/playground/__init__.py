"""`demo` and `try`: the real app, against the simulator."""


class PlaygroundError(Exception):
    """The message tells the user what to fix."""
