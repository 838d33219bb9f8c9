"""The tools that need no extension, and which of them a session is offered."""

from repocrew.agents.toolset import COMMITTING, READING
from repocrew.context.session import SessionContext
from repocrew.tools import commands, comments, commits, diffs, files, items, lookups, reviews
from repocrew.tools.tool import Tool

FAMILIES = (files, diffs, lookups, comments, reviews, items, commits, commands)
BUILT_IN: dict[str, Tool] = {each.name: each for family in FAMILIES for each in family.TOOLS}

# The label tools keep to `allowed_labels`, and the others to the session's own item.
FOR_OUTSIDERS = READING | {
    "post_comment",
    "submit_review",
    "label",
    "update_issue",
    "record_verdict",
    "load_skill",
    "delegate",
}


def offered_names(ctx: SessionContext) -> frozenset[str]:
    """What the agent is granted, less what its standing and its place rule out."""
    pull = ctx.progress.pull
    names = ctx.agent.offered_tools(on_pull_request=pull is not None)
    if ctx.restricted:
        names &= FOR_OUTSIDERS
    if ctx.session.origin.standing.outsider_item:
        names -= {"remember"}
    if ctx.commands_off:
        names -= {"run_command"}
    if pull and pull.from_fork:
        # A commit would bring the fork's code into this repository's CI.
        names -= COMMITTING | {"open_pull_request"}
    return names
