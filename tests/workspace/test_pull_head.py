"""The head's files, rebuilt from patches where that is exact and fetched where it is not."""

import hashlib

import pytest

from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import PullDiff
from repocrew.workspace.pull_head import PullHead

OLD = {"a.py": b"x\r\ny\r\n", "lib/same.py": b"same\n", "huge.py": b"#" * (2 << 20), "b.png": b"\0"}


@pytest.mark.parametrize(
    ("new", "patch", "is_fetched"),
    [
        (b"x\r\nz\r\n", "@@ -1,2 +1,2 @@\n x\r\n-y\r\n+z\r", False),
        (b"x\r\nz", "@@ -1,2 +1,2 @@\n x\r\n-y\r\n+z\n\\ No newline at end of file", False),
        (b"x\r\n\xe9\r\n", "@@ -1,2 +1,2 @@\n x\r\n-y\r\n+\ufffd\r", True),
    ],
)
async def test_the_head_is_fetched_only_if_the_patch_is_inexact(
    origin, objects, new, patch, is_fetched
):
    base, head = origin.commit(OLD), origin.commit(OLD | {"a.py": new})
    async with objects.holding(base):
        sha = hashlib.sha1(b"blob %d\0%s" % (len(new), new)).hexdigest()
    files = PullHead(objects, head, PullDiff([ChangedFile("a.py", patch=patch, sha=sha)], base))

    sources = await files.sources(["huge.py", "no such 1", "lib", "b.png", "../x", *OLD])

    assert sources == {"a.py": new.decode(errors="backslashreplace"), "lib/same.py": "same\n"}
    assert await files.existing(["lib", "lib/same.py", "gone.py", "../x"]) == {"lib", "lib/same.py"}
    assert objects.has(head) == is_fetched
