"""GitHub's blame of a committed file, mapped onto the lines of the edited file."""

import asyncio
import codecs
from difflib import SequenceMatcher
from itertools import groupby

from repocrew.github import Repo
from repocrew.text.incoming import visible_code
from repocrew.workspace.display import escaped, is_binary
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.workspace import Workspace

MAX_LINES = 200
MAX_LINE_BYTES = 400


async def blame_lines(
    repo: Repo, workspace: Workspace, path: str, start_line: int, end_line: int | None
) -> str:
    content = await workspace.read_bytes(path)
    if content is None or is_binary(content):
        raise WorkspaceError(f"{path} is not a text file of this repository.")
    lines = _lines(content)
    last_wanted = min(end_line or len(lines), len(lines))
    last = min(last_wanted, start_line + MAX_LINES - 1)
    if start_line > last:
        raise WorkspaceError(f"That range is empty: {path} has {len(lines)} lines.")

    commits = await _commit_of_each_line(repo, workspace, path, lines)
    parts = []
    for commit, numbers in groupby(range(start_line, last + 1), commits.get):
        parts.append(visible_code(commit or "Not committed yet"))
        for number in numbers:
            line = lines[number - 1][:MAX_LINE_BYTES].removesuffix(b"\r")
            parts.append(f"{number}\t{escaped(line)}")
    if last < last_wanted:
        parts.append(f"[Continue with start_line={last + 1}.]")
    return "\n".join(parts)


async def _commit_of_each_line(
    repo: Repo, workspace: Workspace, path: str, lines: list[bytes]
) -> dict[int, str]:
    """Describes the commit for each number in `lines`. Lines with pending edits have none."""
    committed = Workspace(workspace.objects, workspace.base)
    original = await committed.read_bytes(path)
    if not (committed.base and original):
        return {}
    async with committed.tree() as tree:
        target = await tree.resolve(path) or path
    commits: dict[int, str] = {}
    for each in await repo.history.blame(committed.base, target):
        commit = f"{each.sha[:12]} {each.date:%Y-%m-%d} {each.author_name}: {each.subject}"
        commits |= dict.fromkeys(range(each.start_line, each.end_line + 1), commit)
    old_numbers = await asyncio.to_thread(_old_numbers, _lines(original), lines)
    return {new: commits[old] for new, old in old_numbers.items() if old in commits}


def _lines(content: bytes) -> list[bytes]:
    body = content.removeprefix(codecs.BOM_UTF8)
    return body.removesuffix(b"\n").split(b"\n") if body else []


def _old_numbers(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """For each line that the pending edits leave alone, its number in the committed file."""
    if old == new:
        return {number: number for number in range(1, len(new) + 1)}
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.b + n: block.a + n for block in blocks for n in range(1, block.size + 1)}
