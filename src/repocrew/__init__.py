"""A self-hosted GitHub App that runs the agents a repository declares as files.

The public Python surface is `repocrew.sdk` and the names in `__all__`. The rest is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from repocrew.agents.definition import AgentDefinition
    from repocrew.agents.working_copy import load_agents

# The version is defined here, since a buildpack runs the source without installing it.
__version__ = "0.1.0"
__all__ = ["AgentDefinition", "load_agents"]

# Imported on first use: the SDK runs in a sandbox that has only the standard library.
_HOMES = {"AgentDefinition": "definition", "load_agents": "working_copy"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"repocrew.agents.{_HOMES[name]}"), name)
