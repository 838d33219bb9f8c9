"""Copies a working copy's state into a repository of our own. Nothing is written to the user's."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from repocrew.agents.files.layout import is_agent_path
from repocrew.playground import PlaygroundError

CHANGES_BRANCH = "working-copy"
_USUAL_BASES = ("origin/HEAD", "main", "master", "trunk", "HEAD")
# Ours hold keys, so they stay out even where git is not told to ignore them.
_NEVER_UNTRACKED = ("--exclude=.env", "--exclude=.repocrew/")
_AUTHOR = ("-c", "user.name=maintainer", "-c", "user.email=maintainer@example.invalid")


@dataclass(frozen=True)
class Snapshot:
    """Both commits hold the working copy's files, and share a parent that holds the base's.

    So agents, hooks and set-up come from the working copy, and a pull request shows its changes.
    """

    repository: Path
    default_commit: str
    # None if nothing but agent files has changed.
    changes_commit: str | None
    base: str
    # Of the commits since the base, oldest first.
    subjects: list[str]


@dataclass(frozen=True)
class _Git:
    folder: Path
    env: Mapping[str, str]
    options: tuple[str, ...] = ()

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        command = ["git", *self.options, *args]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, capture_output=True, check=False
        )
        if done.returncode:
            raise PlaygroundError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def line(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        try:
            return self.line(*args)
        except PlaygroundError:
            return None


def _reading(folder: Path) -> _Git:
    return _Git(folder, {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}, ("-c", "core.fsmonitor=false"))


def root_of(folder: Path) -> Path:
    try:
        return Path(_reading(folder).line("rev-parse", "--show-toplevel"))
    except PlaygroundError as error:
        raise PlaygroundError(f"Run this in a git working copy. {error}") from None


def take(root: Path, base: str | None, agent_files: Iterable[str], into: Path) -> Snapshot:
    """`agent_files` are taken even if git ignores them."""
    theirs = _reading(root)
    ours = _Git(into, {"PATH": os.environ.get("PATH", os.defpath)}, _AUTHOR)
    into.mkdir()
    ours.run("init", "--quiet", "--bare", "--template=")
    base, fork_point = _fork_point(theirs, base)
    before = theirs.line("rev-parse", f"{fork_point}^{{tree}}") if fork_point else None
    _copy_objects(theirs, ours, before)
    after = _working_tree(theirs, into, agent_files)
    before = _with_agents_of(ours, before or ours.line("mktree"), after)
    parent = ours.line("commit-tree", before, "-m", f"The files of {base}")

    def commit(message: str) -> str:
        return ours.line("commit-tree", after, "-p", parent, "-m", message)

    if before == after:
        return Snapshot(into, parent, None, base, [])
    log = ("log", "--reverse", "--no-show-signature", "--format=%s", f"{fork_point}..HEAD", "--")
    subjects = theirs.run(*log).decode(errors="replace").splitlines() if fork_point else []
    return Snapshot(into, commit("The working copy"), commit("The changes"), base, subjects)


def _fork_point(git: _Git, base: str | None) -> tuple[str, str | None]:
    """The base's name, and the commit at which the work left it; None before the first commit."""
    for name in [base] if base else _USUAL_BASES:
        for ref in (name, f"origin/{name}"):
            if commit := git.maybe("merge-base", "--end-of-options", ref, "HEAD"):
                return name, commit
    if base:
        raise PlaygroundError(f"--base {base} is no branch that shares history with this one.")
    return "HEAD", None


def _copy_objects(theirs: _Git, ours: _Git, base_tree: str | None) -> None:
    """Borrowing them would do, but git touches the borrowed objects that it would have written."""
    staged = (entry.split() for entry in theirs.run("ls-files", "--stage").splitlines())
    wanted = {sha for mode, sha, *_ in staged if mode != b"160000"}
    wanted |= {base_tree.encode()} if base_tree else set()
    listing = b"".join(sha + b"\n" for sha in wanted)
    pack = theirs.run("pack-objects", "--quiet", "--revs", "--stdout", "--window=0", stdin=listing)
    ours.run("index-pack", "--stdin", stdin=pack)


def _working_tree(theirs: _Git, into: Path, also: Iterable[str]) -> str:
    """What `git add --all` would stage, by the user's own rules for line endings and ignoring."""
    index = theirs.folder / theirs.line("rev-parse", "--git-path", "index")
    if index.exists():
        shutil.copy2(index, into / "index")
    elsewhere = {"GIT_INDEX_FILE": f"{into}/index", "GIT_OBJECT_DIRECTORY": f"{into}/objects"}
    settings = [
        f"core.hooksPath={os.devnull}",
        "core.safecrlf=false",
        "core.splitIndex=false",
        f"lfs.storage={into}/lfs",
    ]
    options = (*theirs.options, *(word for setting in settings for word in ("-c", setting)))
    writing = _Git(theirs.folder, {**theirs.env, **elsewhere}, options)
    changed = theirs.run("ls-files", "-z", "--modified")
    changed += theirs.run("ls-files", "-z", "--others", "--exclude-standard", *_NEVER_UNTRACKED)
    changed += b"".join(os.fsencode(path) + b"\0" for path in also)
    writing.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=changed)
    return writing.line("write-tree")


def _with_agents_of(git: _Git, tree: str, other: str) -> str:
    """An agent's own file is what is tried, and no change for it to work on."""
    fields = git.run("diff-tree", "-r", "-z", tree, other).split(b"\0")
    entries = b""
    for change, path in zip(fields[0:-1:2], fields[1::2], strict=True):
        _, mode, _, sha, _ = change.split()
        name = os.fsdecode(path)
        if is_agent_path(name) or is_agent_path(name, shared=True):
            entries += b"%s %s\t%s\0" % (mode, sha, path)
    (git.folder / "index").unlink(missing_ok=True)
    git.run("read-tree", tree)
    git.run("update-index", "-z", "--index-info", stdin=entries)
    return git.line("write-tree")
