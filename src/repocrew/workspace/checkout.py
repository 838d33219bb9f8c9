"""A sandbox folder that holds a copy of a tree.

Files go in as a git pack and come out as a tar archive, so the host never opens one there.
"""

import asyncio
import io
import re
import tarfile
import uuid
from collections.abc import AsyncIterable, Iterable, Sequence, Set
from dataclasses import dataclass

from repocrew.sandbox import Egress, Folder, ProcessResult, Sandbox
from repocrew.text.ci_log import without_colours
from repocrew.workspace import scripts
from repocrew.workspace.edits import EXECUTABLE, FILE, LINK, MAX_PENDING_BYTES, Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import Git
from repocrew.workspace.history import recent_history
from repocrew.workspace.objects import ObjectStore
from repocrew.workspace.tree import Tree, decode_path, encode_path
from repocrew.workspace.workspace import Workspace

SCRIPT_SECONDS = 600

_PACK_OBJECTS = ("pack-objects", "--revs", "--stdout", "-q", "--window=0", "--delta-base-offset")
_RECORD = re.compile(
    rb"(deleted|changed|new|submodule|repository) ([0-9a-f]{1,8}) (\d{1,20}) \./([^\0]+)\0"
)


class ScriptFailed(WorkspaceError):
    """Files could not be moved into or out of a sandbox folder."""


@dataclass(frozen=True)
class FolderChange:
    kind: str
    """One of deleted, changed, new, submodule and repository."""
    mode: int
    size: int
    path: str


class Checkout:
    """`folder` has the files. `history` is a git repository that only our scripts can write."""

    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self.sandbox = sandbox
        self.folder = sandbox.folder(name)
        self.history = sandbox.folder(f"{name}.history")

    async def remove(self) -> None:
        await self.folder.remove()
        await self.history.remove()

    async def unpack(self, tree: Tree) -> None:
        """Writes the files into a new folder, without a `.git`."""
        sha = await tree.tree_sha()
        async with tree.git.stream(*_PACK_OBJECTS, stdin=f"{sha}\n".encode()) as pack:
            await self._run(scripts.UNPACK, sha, stdin=pack)

    async def sync(self, workspace: Workspace, base: str | None) -> None:
        """Makes the files equal the workspace's, sending and writing only what differs.

        `base` becomes the branch of that name.
        """
        async with workspace.objects.holding(base) as git, workspace.unedited() as unedited:
            tips = [tip for tip in (workspace.base, base) if tip]
            history = await recent_history(workspace.objects, tips)
            # An empty repository has no commit, and git needs one to compare with.
            head = workspace.base or await unedited.as_commit()
            current = await unedited.with_edits(workspace.edits)
            trees = [await unedited.tree_sha(), await current.tree_sha()]
            await self._send(git, history.commits | {head}, history.tags.values(), trees)
        refs = [
            *(f"shallow {sha}" for sha in history.boundary),
            *(f"update {ref} {sha}" for ref, sha in history.tags.items()),
        ]
        stdin = "\n".join(refs).encode()
        await self._run(scripts.SYNC, base or head, head, *trees, stdin=stdin)

    async def bash(
        self, arguments: Sequence[str], timeout: float, egress: Egress | None, kept_output: int
    ) -> ProcessResult:
        """Runs code that is not ours, so the history is read-only."""
        return await self.sandbox.run(
            ["/bin/bash", *arguments],
            folder=self.folder,
            mounts={scripts.HISTORY: self.history},
            timeout=timeout,
            egress=egress,
            max_output=kept_output,
        )

    async def untracked(self) -> list[str]:
        return decode_path(await self._run(scripts.LIST_UNTRACKED)).split("\0")[:-1]

    async def exclude(self, paths: Iterable[str]) -> None:
        """Keeps these paths in the folder, and never again reports them as changes."""
        escaped = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in paths)
        patterns = "".join("/" + re.sub(r"[\r\n]", "?", path) + "\n" for path in escaped)
        if patterns:
            await self._run(scripts.EXCLUDE, stdin=encode_path(patterns))

    async def differences(self) -> list[FolderChange]:
        return await asyncio.to_thread(_differences, await self._run(scripts.LIST_CHANGES))

    async def read(self, paths: Sequence[str]) -> dict[str, Edit]:
        """The files and links at these paths, without any that cannot be read."""
        if not paths:
            return {}
        names = encode_path("".join(f"./{path}\0" for path in paths))
        return await asyncio.to_thread(_files, await self._run(scripts.ARCHIVE, stdin=names))

    async def _send(
        self, git: Git, commits: Set[str], tags: Iterable[str], trees: Sequence[str]
    ) -> None:
        """Sends the objects that the folder lacks.

        The history's stamp lists the trees sent last on its first line, then all that was sent.
        """
        first_line, _, others = (self.history.read_stamp() or "").partition("\n")
        sent_trees = first_line.split()
        sent = {*sent_trees, *others.split()}
        if not (missing := {*commits, *tags, *trees} - sent):
            return
        # git can only exclude a tree that it has, and the store may have been evicted meanwhile.
        answers = await git.run("cat-file", "--batch-check", stdin="\n".join(sent_trees).encode())
        known = [line.split()[0] for line in answers.decode().splitlines() if " tree " in line]
        revisions = [
            # Declaring each commit shallow stops git from adding its ancestors.
            *(f"--shallow {sha}" for sha in commits),
            *missing,
            *(f"^{sha}" for sha in known),
        ]
        async with git.stream(*_PACK_OBJECTS, stdin="\n".join([*revisions, ""]).encode()) as pack:
            await self._run(scripts.RECEIVE_PACK, stdin=pack)
        self.history.write_stamp(f"{' '.join(trees)}\n{' '.join(sent | missing)}")

    async def _run(
        self, script: str, *arguments: str, stdin: bytes | AsyncIterable[bytes] = b""
    ) -> bytes:
        outcome = await self.sandbox.run(
            ["/bin/bash", "-c", script, "repocrew", *arguments],
            folder=self.folder,
            writable={scripts.HISTORY: self.history},
            stdin=stdin,
            max_output=1000,
            max_stdout=2 * MAX_PENDING_BYTES,
            timeout=SCRIPT_SECONDS,
        )
        if not outcome.ok:
            cause = outcome.stopped or outcome.output.strip()
            raise ScriptFailed(f"Files could not be moved to or from the sandbox: {cause}")
        return outcome.stdout


def describe(outcome: ProcessResult) -> str:
    """How a program ended and what it printed, for the model."""
    end = f"Stopped: {outcome.stopped}." if outcome.stopped else f"Exit code {outcome.exit_code}."
    refusals = [f"Network: {refusal}." for refusal in list(dict.fromkeys(outcome.refusals))[:5]]
    output = without_colours(outcome.output).rstrip("\n")
    return "\n".join(filter(None, [end, output, *refusals]))


async def check_out_commit(sandbox: Sandbox, objects: ObjectStore, sha: str | None) -> Folder:
    """A folder with just that commit's files, made once. It is shared: mount it read-only."""
    folder = sandbox.folder(f"tree-{objects.folder.stem}-{sha}")
    if folder.read_stamp():
        folder.touch()
        return folder
    draft = Checkout(sandbox, f"draft-{uuid.uuid4().hex}")
    try:
        async with objects.holding(sha) as git:
            await draft.unpack(Tree.of(git, sha))
        draft.folder.write_stamp("whole")
        await folder.publish(draft.folder)
    finally:
        await draft.remove()
    return folder


def _differences(listing: bytes) -> list[FolderChange]:
    return [
        FolderChange(kind.decode(), int(mode, 16), int(size), decode_path(path))
        for kind, mode, size, path in _RECORD.findall(listing)
    ]


def _files(archive: bytes) -> dict[str, Edit]:
    """Reads the archive in memory. Nothing is extracted."""
    files = {}
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:", encoding="utf-8") as tar:
        for member in tar:
            path = member.name.removeprefix("./")
            if member.issym():
                files[path] = Edit(encode_path(member.linkname), LINK)
            elif member.isfile():
                content = archive[member.offset_data : member.offset_data + member.size]
                files[path] = Edit(content, EXECUTABLE if member.mode & 0o100 else FILE)
    return files
