"""The installation whose database is kept in tests/fixtures, for later releases to open."""

import tempfile
from pathlib import Path

from repocrew.simulator.git import GitRunner
from repocrew.simulator.model import call, say

FIXTURES = Path(__file__).parents[1] / "fixtures"
SECRET_KEY = "key-of-the-stored-databases"
CONNECTOR_KEY, SECRET_VALUE = "stored-connector-key", "stored-secret-value"

# A stored session names this commit by its SHA, so not a byte of it may change.
HISTORY = b"""\
commit refs/heads/main
committer maintainer <maintainer@example.com> 1767225600 +0000
data <<END
Start
END
M 100644 inline calc.py
data <<END
def add(a, b):
    return a - b
END
M 100644 inline .github/agents/coder.md
data <<END
---
kind: code
approval: diffs
---
Fix what you are asked to.
END
"""
CODER = (
    call("edit_file", path="calc.py", old="a - b", new="a + b"),
    call("write_file", path="NOTES.md", content="Adding adds.\n"),
    call("commit", message="Add instead of subtracting"),
    say("It adds again."),
)


async def stored_repository(site):
    repo = await site.maintainer.create_repo("calc")
    with tempfile.TemporaryDirectory() as folder:
        git, here = GitRunner(), Path(folder)
        await git.run(here, "init", "--quiet", "--bare", "--template=")
        await git.run(here, "fast-import", "--quiet", stdin=HISTORY)
        await git.run(here, "push", "--quiet", repo.clone_url, "main", env=repo.git_env)
    await repo.open_issue("add is wrong")
    return repo
