"""`demo` and `try`: the real app, against the simulator."""


class PlaygroundError(Exception):
    """Tells the person at the terminal what to mend."""
