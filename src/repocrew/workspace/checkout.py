"""Gets a tree into a sandbox folder as a stream, so that the host never opens a file there."""

import uuid
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, suppress

from repocrew.sandbox import Folder, Sandbox
from repocrew.workspace import scripts
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import Git
from repocrew.workspace.objects import Objects
from repocrew.workspace.tree import Tree

SCRIPT_SECONDS = 600
MAX_LISTING_BYTES = 32_000_000


class ScriptFailed(WorkspaceError):
    """Files could not be moved into or out of a sandbox folder."""


async def lay_out_commit(
    sandbox: Sandbox, objects: Objects, sha: str | None, name: str = "tree"
) -> Folder:
    """A folder with just that commit's files, made once. It is shared: mount it read-only."""
    folder = sandbox.folder(f"{name}-{objects.folder.stem}-{sha}")
    if folder.marked():
        folder.touch()
        return folder
    draft = sandbox.folder(f"draft-{uuid.uuid4().hex}")
    try:
        async with objects.holding(sha) as git:
            tree = await Tree.of(git, sha).tree_sha()
            async with pack(git, [tree]) as chunks:
                await run_script(sandbox, draft, scripts.UNPACK, tree, stdin=chunks)
        draft.mark(tree)
        if folder.exists() and not folder.marked():
            await folder.remove()
        with suppress(OSError):  # Another session was quicker.
            draft.path.rename(folder.path)
    finally:
        await draft.remove()
    return folder


def pack(
    git: Git, wanted: Sequence[str], known: Sequence[str] = ()
) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
    """The objects under the `wanted` commits and trees, without those under the `known` trees."""
    revisions = "".join(f"{line}\n" for line in [*wanted, *(f"^{sha}" for sha in known)])
    flags = ("--revs", "--stdout", "--quiet", "--window=0", "--delta-base-offset")
    return git.stream("pack-objects", *flags, stdin=revisions.encode())


async def run_script(
    sandbox: Sandbox,
    folder: Folder,
    script: str,
    *arguments: str,
    stdin: bytes | AsyncIterable[bytes] = b"",
    history: Folder | None = None,
    max_stdout: int = MAX_LISTING_BYTES,
) -> bytes:
    outcome = await sandbox.run(
        ["/bin/bash", "-c", script, "repocrew", *arguments],
        folder=folder,
        mounts={scripts.HISTORY: history} if history else {},
        stdin=stdin,
        max_output=1000,
        max_stdout=max_stdout,
        timeout=SCRIPT_SECONDS,
    )
    if not outcome.ok:
        cause = outcome.stopped or outcome.output.strip()
        raise ScriptFailed(f"Files could not be moved between the session and its sandbox: {cause}")
    return outcome.stdout
