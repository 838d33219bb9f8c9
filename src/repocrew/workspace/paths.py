"""Which paths a model may name."""

import re
from itertools import accumulate

from repocrew.workspace.errors import WorkspaceError

MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255

# Every spelling that some file system treats as `.git`.
_GIT_FOLDER = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])", re.IGNORECASE)
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_WILDCARD = re.compile(r"[*?\[{]")


def clean_path(path: str) -> str:
    """The path as git spells it; the root is the empty string."""
    if not is_text(path):
        raise WorkspaceError(f"{path[:200]!a} is not a valid path: it must be UTF-8, without NUL.")
    names = [name for name in path.split("/") if name not in ("", ".")]
    if len(path.encode()) > MAX_PATH_BYTES or any(len(n.encode()) > MAX_NAME_BYTES for n in names):
        raise WorkspaceError(
            f"The path is too long: at most {MAX_PATH_BYTES} bytes, and {MAX_NAME_BYTES} a name."
        )
    if ".." in names or (names and path.startswith("/")):
        raise WorkspaceError(
            f"{path} is refused: give a path from the repository's root, "
            "without '..' or a leading '/'."
        )
    if _GIT_FOLDER.search(_IGNORED_BY_HFS.sub("", path)):
        raise WorkspaceError(f"{path} is refused: .git is not part of the repository's files.")
    return "/".join(names)


def clean_file_path(path: str) -> str:
    if not (cleaned := clean_path(path)):
        raise WorkspaceError("Give the path of a file, such as src/main.py.")
    return cleaned


def is_text(value: str) -> bool:
    """Whether the value can be encoded and passed to a program."""
    return not _NOT_TEXT.search(value)


def parents(path: str) -> list[str]:
    """`a` and `a/b` for `a/b/c`."""
    return list(accumulate(path.split("/")[:-1], lambda parent, name: f"{parent}/{name}"))


def within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def is_glob(path: str) -> bool:
    return bool(_WILDCARD.search(path))


def fixed_folder(glob: str) -> str:
    """The folder that holds everything the glob can match."""
    return _WILDCARD.split(glob, maxsplit=1)[0].rpartition("/")[0]
