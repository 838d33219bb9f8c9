"""The sandbox folder in which a session's commands run, and its removal."""

import asyncio
import re

from repocrew.context.own_work import base_of_change
from repocrew.context.session import SessionContext
from repocrew.sandbox import Egress, Sandbox
from repocrew.services import Services
from repocrew.store import sessions
from repocrew.store.models import Session
from repocrew.workspace.checkout import Checkout
from repocrew.workspace.commands import CommandFolder

_FOLDER_NAME = re.compile(r"session-(\d+)-")


async def command_folder(ctx: SessionContext) -> CommandFolder:
    return CommandFolder(
        ctx.services.sandbox,
        _folder_name(ctx.session),
        ctx.workspace,
        default_commit=ctx.session.origin.commit,
        base_commit=await base_of_change(ctx),
        setup_egress=Egress(any_host=True, allow_private=ctx.policy.allow_private_networks),
        used_before=bool(ctx.progress.commands),
    )


async def remove_ended_folders(services: Services) -> None:
    """Removes the folders of sessions that ended on another node, or just before a crash."""
    names = await asyncio.to_thread(services.sandbox.folder_names)
    if ids := {int(found[1]) for name in names if (found := _FOLDER_NAME.match(name))}:
        for session in await services.db.read(sessions.ended_among, ids):
            await remove_folder(services.sandbox, session)


async def remove_folder(sandbox: Sandbox, session: Session) -> None:
    if "run_command" in session.definition.granted_tools:
        await Checkout(sandbox, _folder_name(session)).remove()


def _folder_name(session: Session) -> str:
    return f"session-{session.id}-{session.token}"
