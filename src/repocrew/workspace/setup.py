"""Runs a repository's `setup.sh` in a new sandbox folder, or restores what an earlier run made.

Set-up sees only the default branch, and its result is saved before a session's own files or
commands reach the folder. So nothing from a pull request or a model can enter the cache.
"""

import codecs
import posixpath
import re
import sys
import time
from dataclasses import dataclass

from repocrew.agents.files import SETUP_SCRIPT
from repocrew.sandbox import Egress
from repocrew.text.digest import digest
from repocrew.text.lists import short_list
from repocrew.workspace.checkout import Checkout, describe
from repocrew.workspace.edits import EXECUTABLE, Edit
from repocrew.workspace.workspace import Workspace

KEPT_OUTPUT = 3000

# Lock files, and the manifests that stand in for them where a project has none.
_DEPENDENCY_FILE = re.compile(
    r"(?:^|/)(?:[^/]*[.-]lock(?:b|file|\.json|\.ya?ml|\.toml)?|pylock[^/]*\.toml"
    r"|[^/]*(?:requirements|constraints)[^/]*(?:/[^/]*)?\.(?:txt|in)"
    r"|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|environment\.ya?ml"
    r"|package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc(?:\.yml)?"
    r"|go\.(?:mod|sum|work)|Cargo\.toml|rust-toolchain(?:\.toml)?|Gemfile|composer\.json|mix\.exs"
    r"|pom\.xml|[^/]*\.gradle(?:\.kts)?|libs\.versions\.toml|[^/]*\.csproj|Package\.resolved"
    r"|\.tool-versions|\.(?:python|node|ruby)-version|\.nvmrc)$"
)


@dataclass(frozen=True)
class SetupResult:
    ok: bool = True
    # What the model is told. It is empty if there was nothing to set up.
    report: str = ""


async def set_up(
    checkout: Checkout,
    workspace: Workspace,
    commit: str | None,
    egress: Egress | None,
    timeout: float,
) -> SetupResult:
    """Sets up a new checkout of the default branch's `commit`.

    `workspace` only serves to report the dependency files in which the session differs.
    """
    default = Workspace(workspace.objects, commit)
    original = await default.read_bytes(SETUP_SCRIPT)
    if original is None:
        return SetupResult()
    # bash would treat a byte-order mark and carriage returns as parts of words.
    script = original.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    inputs = await _inputs(default, script)
    # The store's folder is named after the repository's id.
    key = f"{default.objects.folder.stem}-{digest(script.hex(), inputs, sys.version)}"
    snapshots, folders = checkout.sandbox.snapshots, [checkout.folder, checkout.history]

    if await snapshots.restore(key, folders):
        report = f"{SETUP_SCRIPT} succeeded earlier, and its cached result was restored."
    else:
        if script != original:
            default.edits = {SETUP_SCRIPT: Edit(script, EXECUTABLE)}
        await checkout.sync(default, commit)
        started = time.monotonic()
        outcome = await checkout.bash([SETUP_SCRIPT], timeout, egress, KEPT_OUTPUT)
        seconds = time.monotonic() - started
        await checkout.exclude(await checkout.untracked())
        if not outcome.ok:
            report = f"Before the command, {SETUP_SCRIPT} failed. {describe(outcome)}"
            return SetupResult(ok=False, report=report)
        await snapshots.save(key, folders)
        report = f"Before the command, {SETUP_SCRIPT} succeeded in {seconds:.0f} s."

    ours = await _inputs(workspace, script)
    if changed := sorted({path for path, _ in inputs.items() ^ ours.items()}):
        report += (
            f" It ran on the default branch, where these files differ: {short_list(changed, 5)}."
        )
    return SetupResult(report=report)


async def _inputs(workspace: Workspace, script: bytes) -> dict[str, str]:
    """The blob SHA of each file that decides what gets installed, or that the script names."""
    words = re.findall(r"[\w./@+-]+", script.decode(errors="replace"))
    named = {posixpath.normpath(word) for word in words}
    async with workspace.tree() as tree, tree.walk("", recursive=True) as entries:
        return {
            entry.path: entry.sha
            async for entry in entries
            if entry.path in named or _DEPENDENCY_FILE.search(entry.path)
        }
