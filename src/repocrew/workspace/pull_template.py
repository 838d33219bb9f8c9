"""A repository's template for pull requests, found where GitHub looks for it."""

import re

from repocrew.workspace.edits import FOLDER
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.workspace import Workspace

MAX_TEMPLATE_CHARACTERS = 6_000

_FOLDERS = (".github/", "", "docs/")
_NAME = re.compile(r"pull_request_template(?:\.md|\.markdown|\.txt)?", re.IGNORECASE)
_HEADING = re.compile(r"^#{1,6}[ \t]+(\S.*)", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


async def pull_template(workspace: Workspace) -> str | None:
    """The template's text. One that cannot be read must not keep a pull request from opening."""
    try:
        content = await _find(workspace)
    except WorkspaceError:
        return None
    text = (content or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text.strip()[:MAX_TEMPLATE_CHARACTERS] or None


async def _find(workspace: Workspace) -> bytes | None:
    """A folder of several templates has no default, but a folder's only file counts."""
    async with workspace.tree() as tree:
        entries = {each.path: each for each in await tree.entries(".", ".github/", "docs/")}
        named = [
            entry
            for folder in _FOLDERS
            for path, entry in entries.items()
            if path.startswith(folder) and _NAME.fullmatch(path.removeprefix(folder))
        ]
        files = [each for each in named if each.mode != FOLDER]
        if named and not files:
            inside = await tree.entries(f"{named[0].path}/")
            files = inside if len(inside) == 1 else []
    return await workspace.read_bytes(files[0].path) if files else None


def missing_sections(template: str, body: str) -> list[str]:
    """The template's headings that the body does not have."""
    headings = [each.strip("# \t") for each in _HEADING.findall(_COMMENT.sub("", template))]
    return [each for each in headings if each.casefold() not in body.casefold()]
