"""The exceptions that an agent's code can catch."""


class ForgeError(Exception):
    """A call was refused or failed, or the model gave no answer that fits the schema."""


class Rejected(ForgeError):
    """A person rejected the call."""
