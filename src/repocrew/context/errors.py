"""The error that a tool reports to its caller."""


class ToolError(Exception):
    """A failure that the model can act on. The message is for it."""
