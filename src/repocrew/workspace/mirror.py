"""A sandbox folder that holds a copy of a workspace's files."""

import asyncio
import io
import re
import tarfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from repocrew.sandbox import Sandbox
from repocrew.workspace import scripts
from repocrew.workspace.checkout import pack, run_script
from repocrew.workspace.edits import EXECUTABLE, FILE, LINK, MAX_PENDING_BYTES, Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import Git
from repocrew.workspace.tree import Tree, decode_path
from repocrew.workspace.workspace import Workspace

_RECORD = re.compile(rb"(deleted|changed|new) ([0-9a-f]{1,8}) (\d{1,20}) ([^\0]+)\0")


@dataclass(frozen=True)
class Difference:
    """What the sandbox says of a path. A command can make it say anything."""

    kind: str
    mode: int
    size: int
    path: str


class Mirror:
    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self._sandbox = sandbox
        self.folder = sandbox.folder(name)
        self.history = sandbox.folder(f"{name}.history")
        self._tree = ""

    async def remove(self) -> None:
        await self.folder.remove()
        await self.history.remove()

    async def lay_out(self, workspace: Workspace, base: str | None) -> None:
        """Makes the files equal the workspace's, sending and writing only what differs."""
        async with workspace.objects.holding(base, workspace.base) as git:
            trees = [Tree.of(git, base), Tree.of(git, workspace.base)]
            trees.append(await trees[1].with_edits(workspace.edits))
            first = await trees[0].as_commit(message="base")
            head = first
            if base != workspace.base:
                head = await trees[1].as_commit(first, message="head")
            shas = [await tree.tree_sha() for tree in trees]
            await self._send(git, head, shas)
        self._tree = shas[-1]
        await self._script(scripts.LAY_OUT, first, head, self._tree)

    async def untracked(self) -> list[str]:
        listing = await self._script(scripts.LIST_UNTRACKED, self._tree)
        return decode_path(listing).split("\0")[:-1]

    async def exclude(self, paths: Iterable[str]) -> None:
        """From now on these stay in the folder, and never count as a difference."""
        escaped = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
        if patterns := "".join(f"/{path}\n" for path in escaped).encode(errors="surrogateescape"):
            await run_script(self._sandbox, self.history, scripts.EXCLUDE, stdin=patterns)

    async def differences(self) -> list[Difference]:
        listing = await self._script(scripts.LIST_CHANGES, self._tree)
        return await asyncio.to_thread(_differences, listing)

    async def read(self, paths: Sequence[str]) -> dict[str, Edit]:
        """The files and links at these paths, without any that cannot be read."""
        if not paths:
            return {}
        names = "".join(f"{path}\0" for path in paths).encode()
        archive = await run_script(
            self._sandbox,
            self.folder,
            scripts.ARCHIVE,
            stdin=names,
            max_stdout=2 * MAX_PENDING_BYTES,
        )
        return await asyncio.to_thread(_unpack, archive)

    async def _send(self, git: Git, head: str, trees: list[str]) -> None:
        sent = (self.history.marked() or "").split()
        if sent == [head, *trees]:
            return
        # The store may have been evicted since, and git must have a tree to leave its objects out.
        answers = await git.run("cat-file", "--batch-check", stdin="\n".join(sent[1:]).encode())
        known = [line.split()[0] for line in answers.decode().splitlines() if " tree " in line]
        async with pack(git, [head, trees[-1]], known) as chunks:
            await run_script(self._sandbox, self.history, scripts.RECEIVE_PACK, stdin=chunks)
        self.history.mark(" ".join([head, *trees]))

    async def _script(self, script: str, *args: str) -> bytes:
        return await run_script(self._sandbox, self.folder, script, *args, history=self.history)


def _differences(listing: bytes) -> list[Difference]:
    return [
        Difference(kind.decode(), int(mode, 16), int(size), decode_path(path))
        for kind, mode, size, path in _RECORD.findall(listing)
    ]


def _unpack(archive: bytes) -> dict[str, Edit]:
    """Reads the archive in memory. Nothing is extracted."""
    files = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:", encoding="utf-8") as tar:
            for member in tar:
                if member.issym():
                    files[member.name] = Edit(
                        member.linkname.encode(errors="surrogateescape"), LINK
                    )
                elif member.isfile():
                    content = archive[member.offset_data : member.offset_data + member.size]
                    files[member.name] = Edit(content, EXECUTABLE if member.mode & 0o100 else FILE)
    except tarfile.TarError as error:
        raise WorkspaceError(f"The changed files could not be read: {error}.") from error
    return files
