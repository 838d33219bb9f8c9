"""Define agents in `.github/agents/factory.py`. The names in `__all__` are the public ones.

This package runs in a sandbox that has only the standard library.
"""

from repocrew.sdk._context import Context, agent
from repocrew.sdk._errors import ForgeError, Rejected

__all__ = ["Context", "ForgeError", "Rejected", "agent"]
