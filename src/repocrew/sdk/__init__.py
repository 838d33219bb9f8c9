"""Define agents in `.github/agents/factory.py`. The names in `__all__` are the public ones.

It runs in a sandbox that has only the standard library.
"""

from repocrew.sdk._context import Agent, Context, Forge, Item, Pull, agent
from repocrew.sdk._errors import ForgeError, Rejected
from repocrew.sdk._model import Message, Model
from repocrew.sdk._tools import Tool, Tools

__all__ = [
    "Agent",
    "Context",
    "Forge",
    "ForgeError",
    "Item",
    "Message",
    "Model",
    "Pull",
    "Rejected",
    "Tool",
    "Tools",
    "agent",
]
