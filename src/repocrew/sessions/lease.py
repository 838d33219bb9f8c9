"""A lease fences each round: only the round that holds its latest value may write."""


class Superseded(Exception):
    """The session was cancelled or taken over, so this round may do nothing more."""
