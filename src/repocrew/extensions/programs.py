"""The files that hooks and stdio servers run on.

Their working directory is the default branch, so that neither a pull request nor the model can
replace a program or anything that it loads. The session's own files lie beside it, read-only.
"""

import asyncio
import uuid

from repocrew.agents.files import SETUP_SCRIPT
from repocrew.context.session import SessionContext
from repocrew.review.diff import fork_point
from repocrew.sandbox import WORK, Egress, Folder, SandboxUnavailable
from repocrew.sandbox.sandbox import SandboxOptions
from repocrew.workspace.checkout import Checkout, check_out_commit
from repocrew.workspace.commands import CommandFolder
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.scripts import HISTORY
from repocrew.workspace.workspace import Workspace

SESSION_FILES = "/session"
PROJECT_VARIABLES = {"CLAUDE_PROJECT_DIR": WORK, "OPENHANDS_PROJECT_DIR": WORK}


class ProgramFiles:
    """Prepares those files when a program first needs them."""

    def __init__(self, ctx: SessionContext) -> None:
        self._ctx = ctx
        self._sandbox = ctx.services.sandbox
        self._lock = asyncio.Lock()
        self._default: Folder | None = None
        self._failure = ""
        self._session = Checkout(self._sandbox, f"view-{uuid.uuid4().hex}")
        self._synced_state: tuple[str | None, str] | None = None

    async def options(self, *, with_session_files: bool) -> SandboxOptions:
        """Raises `SandboxUnavailable` with the reason why no program can start."""
        async with self._lock:
            if reason := self._ctx.commands_off or self._failure:
                raise SandboxUnavailable(reason)
            try:
                self._default = self._default or await self._default_branch()
                if with_session_files:
                    await self._sync_session_files()
            except WorkspaceError as error:
                raise SandboxUnavailable(str(error)) from error
        beside = {SESSION_FILES: self._session.folder, HISTORY: self._session.history}
        mounts = beside if with_session_files else {}
        return SandboxOptions(folder=self._default, discard=True, mounts=mounts)

    async def remove(self) -> None:
        await self._session.remove()

    async def _sync_session_files(self) -> None:
        ctx = self._ctx
        state = ctx.workspace.base, ctx.workspace.fingerprint()
        if state != self._synced_state:
            base = await fork_point(ctx) if ctx.progress.pull else ctx.session.origin.commit
            await self._session.sync(ctx.workspace, base)
            self._synced_state = state

    async def _default_branch(self) -> Folder:
        default = Workspace(self._ctx.workspace.objects, self._ctx.session.origin.commit)
        # Set-up is a command with an open network, which an outsider may not start.
        if self._ctx.restricted or await default.read_bytes(SETUP_SCRIPT) is None:
            return await check_out_commit(self._sandbox, default.objects, default.base)
        folder = self._sandbox.folder(f"set-up-{self._ctx.repo.id}-{default.base}")
        if not folder.read_stamp():
            await self._set_up(default, folder)
        return folder

    async def _set_up(self, default: Workspace, folder: Folder) -> None:
        """Set-up runs once for each commit. It sees no session's files, so sessions share it."""
        ctx, name = self._ctx, f"draft-{uuid.uuid4().hex}"
        anywhere = Egress(any_host=True, allow_private=ctx.policy.allow_private_networks)
        draft = CommandFolder(self._sandbox, name, default, default.base, setup_egress=anywhere)
        try:
            result = await draft.run("rm -rf .git", ctx.command_seconds, keep_changes=False)
            if not result.setup.ok:
                self._failure = result.setup.report
                raise SandboxUnavailable(self._failure)
            await folder.publish(self._sandbox.folder(name))
        finally:
            await draft.remove()
