"""Copies a working copy's state into a repository of our own. Nothing is written to the user's."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from repocrew.agents.files.layout import is_agent_path
from repocrew.playground import PlaygroundError
from repocrew.playground.git import LocalGit, scratch_repository, users_git

CHANGES_BRANCH = "working-copy"
SUBMODULE_MODE = b"160000"
_USUAL_BASES = ("origin/HEAD", "main", "master", "trunk", "HEAD")
# repocrew's own files hold keys, so they stay out even where git is not told to ignore them.
_NEVER_UNTRACKED = ("--exclude=.env", "--exclude=.repocrew/")


@dataclass(frozen=True)
class Snapshot:
    """A default branch and a pull request's branch, whose common parent holds the base's files.

    Agents, hooks and set-up come from the default branch, so it holds those of the working copy.
    """

    repository: Path
    default_commit: str
    # None if nothing but agent files has changed.
    changes_commit: str | None
    base: str
    # The subjects of the commits since the base, oldest first.
    subjects: list[str]

    @property
    def first_subject(self) -> str:
        return next(filter(str.strip, self.subjects), "")


def take(root: Path, base: str | None, agent_files: Iterable[str], into: Path) -> Snapshot:
    """`agent_files` are taken even if git ignores them."""
    theirs, ours = users_git(root), scratch_repository(into)
    base, fork_point = _fork_point(theirs, base)
    before = theirs.line("rev-parse", f"{fork_point}^{{tree}}") if fork_point else None
    theirs.copy_objects(_staged_blobs(theirs) | ({before} if before else set()), ours)
    after = _working_tree(theirs, into, agent_files)
    before = _with_agents_of(ours, before or ours.line("mktree"), after)
    parent = ours.line("commit-tree", before, "-m", f"The files of {base}")

    def commit(message: str) -> str:
        return ours.line("commit-tree", after, "-p", parent, "-m", message)

    if before == after:
        return Snapshot(into, parent, None, base, [])
    subjects = theirs.subjects(f"{fork_point}..HEAD") if fork_point else []
    return Snapshot(into, commit("The working copy"), commit("The changes"), base, subjects)


def _fork_point(git: LocalGit, base: str | None) -> tuple[str, str | None]:
    """The base's name and its merge base with HEAD, which is None before the first commit."""
    for name in [base] if base else _USUAL_BASES:
        for ref in (name, f"origin/{name}"):
            if commit := git.line_or_none("merge-base", "--end-of-options", ref, "HEAD"):
                return name, commit
    if base:
        raise PlaygroundError(f"--base {base} is no branch that shares history with this one.")
    return "HEAD", None


def _staged_blobs(git: LocalGit) -> set[str]:
    staged = (entry.split() for entry in git.run("ls-files", "--stage").splitlines())
    return {sha.decode() for mode, sha, *_ in staged if mode != SUBMODULE_MODE}


def _working_tree(theirs: LocalGit, into: Path, also: Iterable[str]) -> str:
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
    writing = LocalGit(theirs.folder, {**theirs.env, **elsewhere}, options)
    changed = theirs.run("ls-files", "-z", "--modified")
    changed += theirs.run("ls-files", "-z", "--others", "--exclude-standard", *_NEVER_UNTRACKED)
    changed += b"".join(os.fsencode(path) + b"\0" for path in also)
    writing.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=changed)
    return writing.line("write-tree")


def _with_agents_of(git: LocalGit, tree: str, other: str) -> str:
    """Puts the agent files of `other` into `tree`, so that the diff does not show them."""
    fields = git.run("diff-tree", "-r", "-z", tree, other).split(b"\0")
    entries = []
    for change, path in zip(fields[0:-1:2], fields[1::2], strict=True):
        _, mode, _, sha, _ = change.split()
        name = os.fsdecode(path)
        if is_agent_path(name) or is_agent_path(name, shared=True):
            entries.append(b"%s %s\t%s" % (mode, sha, path))
    (git.folder / "index").unlink(missing_ok=True)
    return git.edit_tree(tree, entries)
