class WorkspaceError(Exception):
    """A failure that the model can act on. The message is for it, and no pending edit is lost."""
