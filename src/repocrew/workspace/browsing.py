"""Listing and searching a tree, streamed so that its size does not matter."""

import asyncio
import codecs
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import PurePosixPath

from repocrew.text.globs import PathFilter
from repocrew.text.plural import plural
from repocrew.workspace.display import escaped
from repocrew.workspace.edits import FOLDER, LINK, SUBMODULE
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import GitError, records
from repocrew.workspace.paths import fixed_folder, is_glob
from repocrew.workspace.tree import Tree, decode_path

SEARCH_SECONDS = 20
MAX_ENTRIES = 2000
MAX_MATCHES = 200
MATCH_BYTES = 240
# Ranking paths by similarity is slow, so only so many are considered for a suggestion.
MAX_CANDIDATES = 500

_SUFFIXES = {FOLDER: "/", LINK: " (link)", SUBMODULE: " (submodule)"}

Filter = Callable[[str], bool]


async def list_files(tree: Tree, path: str) -> str:
    start, glob = await _scope(tree, path)
    entry = await tree.entry(start)
    if entry and entry.mode != FOLDER and not glob:
        return escaped(
            start + _SUFFIXES.get(entry.mode, f" (a file of {plural(entry.size, 'byte')})")
        )
    lines: list[str] = []
    async with tree.walk(start, recursive=glob is not None) as entries:
        async for entry in entries:
            if glob and not glob(entry.path):
                continue
            if len(lines) == MAX_ENTRIES:
                lines.append(f"[Only the first {MAX_ENTRIES:,} are listed. Use a narrower glob.]")
                break
            lines.append(entry.path + _SUFFIXES.get(entry.mode, ""))
    nothing = f"No file matches {path}." if glob else "The repository has no files."
    return escaped("\n".join(lines)) or nothing


async def search(tree: Tree, pattern: str, path: str) -> str:
    if not pattern or not pattern.replace("\t", " ").isprintable() or len(pattern) > 2000:
        raise WorkspaceError("Give a pattern of one line, with 1 to 2,000 printable characters.")
    start, glob = await _scope(tree, path)
    matches: list[str] = []
    try:
        async with asyncio.timeout(SEARCH_SECONDS):
            try:
                await _grep(tree, "--perl-regexp", _for_any_file(pattern), start, glob, matches)
            except GitError as error:
                # Some builds of git have no PCRE.
                if "USE_LIBPCRE" not in error.stderr:
                    raise
                await _grep(tree, "--extended-regexp", pattern, start, glob, matches)
    except TimeoutError:
        matches.append(
            f"[Stopped after {SEARCH_SECONDS:g} s. Narrow the path, or simplify the pattern.]"
        )
    except GitError as error:
        if "-e option" not in error.stderr and "pcre2" not in error.stderr:
            raise
        cause = error.stderr.rpartition(": ")[2]
        raise WorkspaceError(f"The pattern fails as a regular expression: {cause}.") from None
    return "\n".join(matches) or "No matches."


async def not_found(tree: Tree, path: str) -> WorkspaceError:
    """The error for a missing path, with the files that were likely meant."""
    wanted = PurePosixPath(path.casefold())
    folder, prefix = path.casefold().rpartition("/")[0], wanted.stem[:3]
    same_name: list[str] = []
    similar: list[str] = []
    async with tree.walk("", recursive=True) as entries:
        async for entry in entries:
            parent, _, name = entry.path.casefold().rpartition("/")
            if name == wanted.name and len(same_name) < MAX_CANDIDATES:
                same_name.append(entry.path)
            elif (parent == folder or name.startswith(prefix)) and len(similar) < MAX_CANDIDATES:
                similar.append(entry.path)
    near = await asyncio.to_thread(
        get_close_matches, path, same_name or similar, n=3, cutoff=0 if same_name else 0.6
    )
    advice = f"Did you mean {' or '.join(near)}?" if near else "List its folder to see what does."
    return WorkspaceError(escaped(f"{path} does not exist. {advice}"))


async def _scope(tree: Tree, path: str) -> tuple[str, Filter | None]:
    """Where to look and, for a glob, which paths there count. A real name wins over a glob."""
    resolved = await tree.resolve(path)
    if resolved is None:
        raise WorkspaceError(f"{path} is a link that leads to nothing inside the repository.")
    if await tree.entry(resolved):
        return resolved, None
    if not is_glob(path):
        raise await not_found(tree, path)
    try:
        return fixed_folder(path), PathFilter([path]).matches
    except ValueError as error:
        raise WorkspaceError(f"The glob cannot be used: {error}.") from None


def _for_any_file(pattern: str) -> str:
    """Lets a leading `^` match after a byte-order mark, and `$` before a carriage return."""
    if pattern.startswith("^"):
        pattern = f"^(?:\ufeff)?{pattern[1:]}"
    # Other patterns stay as they are, since git searches faster for plain text.
    return f"(*ANYCRLF){pattern}" if "$" in pattern else pattern


async def _grep(
    tree: Tree, dialect: str, pattern: str, start: str, glob: Filter | None, matches: list[str]
) -> None:
    """Appends to `matches` as they come, so that a search that runs out of time keeps them."""
    arguments = ("-Inz", "--column", dialect, "-e", pattern, tree.sha, "--", start or ".")
    async with tree.git.stream("grep", *arguments, ok=(0, 1)) as chunks:
        async for record in records(chunks, b"\n"):
            fields = record.split(b"\0", 3)
            path = decode_path(fields[0]).removeprefix(f"{tree.sha}:")
            if len(fields) < 4 or (glob and not glob(path)):
                continue
            if len(matches) == MAX_MATCHES:
                matches.append(f"[Only the first {MAX_MATCHES} are shown. Narrow the search.]")
                return
            _, line, column, text = fields
            matches.append(f"{escaped(path)}:{int(line)}:{_excerpt(text, int(column))}")


def _excerpt(line: bytes, column: int) -> str:
    line = line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r")
    if len(line) <= MATCH_BYTES:
        return escaped(line)
    start = max(column - MATCH_BYTES // 3, 0)
    excerpt = escaped(line[start : start + MATCH_BYTES].decode(errors="ignore"))
    return ("…" if start else "") + excerpt + ("…" if start + MATCH_BYTES < len(line) else "")
