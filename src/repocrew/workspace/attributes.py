"""What `.gitattributes` asks of a file when it is stored: line endings, and filters such as LFS.

Commits are made through GitHub's API, which stores bytes as they are sent, so this does what
`git add` would have done.
"""

import re
import uuid
from collections.abc import Collection, Mapping
from dataclasses import replace

from repocrew.workspace.display import lfs_size
from repocrew.workspace.edits import FILE, REGULAR, Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.paths import parents
from repocrew.workspace.tree import Tree, decode_path, encode_path

FILE_NAME = ".gitattributes"
# With `text=auto`, git treats a file that contains one of these as binary.
_BINARY = re.compile(rb"\0|\r(?!\n)")

Attributes = Mapping[str, str]


async def attributes_of(tree: Tree, paths: Collection[str]) -> dict[str, Attributes]:
    """Each path's attributes, as `git check-attr` prints them. Paths with none are left out."""
    if not paths:
        return {}
    folders = {f"{parent}/" for path in paths for parent in parents(path)} | {""}
    entries = await tree.entries(*(folder + FILE_NAME for folder in folders))
    listing = "".join(f"{FILE} {e.sha}\t{e.path}\0" for e in entries if e.mode in REGULAR)
    if not listing:
        return {}
    # Before version 2.40, git reads the attributes of a bare repository only from an index.
    index = tree.git.folder / f"index-{uuid.uuid4().hex}"
    env = {"GIT_INDEX_FILE": str(index)}
    names = encode_path("".join(f"{path}\0" for path in paths))
    try:
        await tree.git.run(
            "update-index", "-z", "--index-info", stdin=encode_path(listing), env=env
        )
        answer = await tree.git.run(
            "check-attr", "--cached", "--all", "--stdin", "-z", stdin=names, env=env
        )
    finally:
        index.unlink(missing_ok=True)
    fields = decode_path(answer).split("\0")[:-1]
    found: dict[str, dict[str, str]] = {}
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        found.setdefault(path, {})[name] = value
    return dict(found)


def filter_refusal(path: str, edit: Edit, attributes: Attributes) -> str | None:
    """Why the file cannot be stored, if it needs a filter that only a person's git can run."""
    name = attributes.get("filter", "")
    if not edit.content or edit.mode not in REGULAR:
        return None
    if name == "lfs" and lfs_size(edit.content) is None:
        return (
            f"{FILE_NAME} keeps {path} in Git LFS, where agents cannot store files. "
            "Describe the change for a person to make."
        )
    if "crypt" in name:
        return f"{FILE_NAME} has {path} encrypted by {name}, which agents cannot run."
    return None


async def check_stays_in_lfs(tree: Tree, path: str, new_path: str) -> None:
    found = await attributes_of(tree, [path, new_path])
    was, will_be = (found.get(each, {}).get("filter") == "lfs" for each in (path, new_path))
    if was and not will_be:
        raise WorkspaceError(
            f"{path} is in Git LFS and {new_path} would not be, so only its pointer would move. "
            f"First add the new path to {FILE_NAME}."
        )


async def convert_line_endings(
    base: Tree, tree: Tree, edits: Mapping[str, Edit]
) -> dict[str, Edit]:
    """Converts line endings as git would, and returns only the edits that this changes.

    `tree` is `base` with all pending edits. Raises for an edit that needs a filter.
    """
    files = {p: edit for p, edit in edits.items() if edit.content and edit.mode in REGULAR}
    converted = {}
    for path, attributes in (await attributes_of(tree, files)).items():
        edit = files[path]
        if refusal := filter_refusal(path, edit, attributes):
            raise WorkspaceError(refusal)
        if edit.content and await _converts_crlf(base, path, edit.content, attributes):
            converted[path] = replace(edit, content=edit.content.replace(b"\r\n", b"\n"))
    return converted


async def _converts_crlf(base: Tree, path: str, content: bytes, attributes: Attributes) -> bool:
    text = attributes.get("text") or attributes.get("crlf")
    if b"\r\n" not in content or text == "unset":
        return False
    if text != "auto":
        return text in ("set", "input") or attributes.get("eol") in ("lf", "crlf")
    # `text=auto` leaves alone a file that was committed with CRLF.
    entry = await base.entry(path)
    before = await base.content(entry) if entry and entry.mode in REGULAR else b""
    return not (_BINARY.search(content) or b"\r\n" in before)
