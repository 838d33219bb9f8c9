"""The tools that need no extension, and which of them a session is offered."""

from importlib import import_module
from pkgutil import iter_modules

from repocrew import tools
from repocrew.agents.toolset import COMMITTING, KEPT_FOR_OUTSIDERS, OWN_PULL_ONLY, TRAITS
from repocrew.context.own_work import own_pull_number
from repocrew.context.session import SessionContext
from repocrew.tools.tool import Tool


def _declared() -> dict[str, Tool]:
    """Finds the tools of every module in this package, so that none has to be listed."""
    names = (each.name for each in iter_modules(tools.__path__, f"{tools.__name__}."))
    values = (value for name in names for value in vars(import_module(name)).values())
    found = {value.name: value for value in values if isinstance(value, Tool)}
    return {name: found[name] for name in TRAITS if name in found}


BUILT_IN = _declared()


def offered_names(ctx: SessionContext) -> frozenset[str]:
    """The granted tools, except those that the session's standing or its item rules out."""
    pull = ctx.progress.pull
    names = ctx.agent.offered_tools(on_pull_request=pull is not None)
    if ctx.restricted:
        names &= KEPT_FOR_OUTSIDERS
    if ctx.session.origin.standing.outsider_item:
        names -= {"remember"}
    if ctx.commands_off:
        names -= {"run_command"}
    if pull and not own_pull_number(ctx):
        names -= OWN_PULL_ONLY - {*ctx.agent.tools}
    if pull and pull.from_fork:
        # A commit would bring the fork's code into this repository's CI.
        names -= COMMITTING | {"open_pull_request"}
    return names
