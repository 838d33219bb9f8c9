"""Running a command in the sandbox."""

import asyncio
import re

from repocrew.agents.toolset import EDITING
from repocrew.context.arguments import Prose
from repocrew.context.own_work import base_of_change
from repocrew.context.session import SessionContext
from repocrew.sandbox import Egress, Sandbox
from repocrew.services import Services
from repocrew.store import sessions
from repocrew.store.models import Session
from repocrew.text.incoming import as_data
from repocrew.text.outgoing import code_span
from repocrew.tools.tool import tool
from repocrew.workspace.commands import CommandFolder
from repocrew.workspace.mirror import Mirror

_FOLDER_NAME = re.compile(r"session-(\d+)-")


def _folder_name(session: Session) -> str:
    return f"session-{session.id}-{session.token}"


async def remove_ended_folders(services: Services) -> None:
    """Removes the folders of sessions that ended on another node, or just before a crash."""
    names = await asyncio.to_thread(services.sandbox.folder_names)
    if ids := {int(found[1]) for name in names if (found := _FOLDER_NAME.match(name))}:
        for session in await services.db.read(sessions.ended_among, ids):
            await remove_folder(services.sandbox, session)


async def remove_folder(sandbox: Sandbox, session: Session) -> None:
    if "run_command" in session.definition.granted_tools:
        await Mirror(sandbox, _folder_name(session)).remove()


async def _preview(ctx: SessionContext, command: str) -> str:
    return command


@tool(preview=_preview)
async def run_command(ctx: SessionContext, command: Prose) -> str:
    """Run a bash command in a sandboxed copy of the repository, with your pending edits.

    Files that it changes become pending edits. `git diff base` shows the whole change.
    """
    folder = CommandFolder(
        ctx.services.sandbox,
        _folder_name(ctx.session),
        ctx.workspace,
        default_commit=ctx.session.origin.commit,
        base_commit=await base_of_change(ctx),
        setup_egress=Egress(any_host=True, allow_private=ctx.policy.allow_private_networks),
        used_before=bool(ctx.progress.commands),
    )
    may_edit = bool(ctx.agent.granted_tools & EDITING)
    result = await folder.run(command, ctx.command_seconds, ctx.egress, keep_changes=may_edit)
    ending = "stopped" if result.outcome.stopped else f"exit code {result.outcome.exit_code}"
    ctx.progress.commands.append(f"{code_span(ctx.services.redact(command)[:300])} ({ending})")
    return as_data("command output", result.text)
