"""Pending edits, as values."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

# git's modes.
FILE = "100644"
EXECUTABLE = "100755"
LINK = "120000"
SUBMODULE = "160000"
FOLDER = "040000"
REGULAR = (FILE, EXECUTABLE)

MAX_FILE_BYTES = 10_000_000
MAX_PENDING_BYTES = 50_000_000
MAX_PENDING_FILES = 2000


@dataclass(frozen=True)
class Edit:
    """What one path becomes. No content means that it is deleted."""

    content: bytes | None
    mode: str = FILE


DELETED = Edit(None)


def fingerprint(edits: Mapping[str, Edit]) -> str:
    digest = hashlib.sha256()
    for path, edit in sorted(edits.items()):
        digest.update(path.encode(errors="surrogateescape") + b"\0")
        if edit.content is not None:
            digest.update(f"{edit.mode} {len(edit.content)}\0".encode())
            digest.update(edit.content)
        digest.update(b"\0")
    return digest.hexdigest()
