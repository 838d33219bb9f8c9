"""`eval` and `cases`: run a review agent on changes with known defects, and score what it posts."""

from repocrew.playground import PlaygroundError


class EvaluationError(PlaygroundError):
    """Tells the person at the terminal what to fix."""
