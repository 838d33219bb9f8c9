"""Rebuilds a change between two commits of any repository, with the working copy's agents on it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from repocrew.playground import PlaygroundError
from repocrew.playground.git import LocalGit, scratch_repository, users_git
from repocrew.playground.local_agents import AGENT_SETUP, LocalFile
from repocrew.playground.snapshot import Snapshot


def clone_history(url: str, into: Path, env: Mapping[str, str] | None = None) -> LocalGit:
    """Clones the commits alone. Git fetches the files of a commit when they are first needed."""
    options = ("--quiet", "--bare", "--template=", "--filter=tree:0")
    users_git(into.parent, env).run("clone", *options, "--", url, str(into))
    return users_git(into, env)


def fetch_commits(clone: LocalGit, *revisions: str) -> None:
    """Fetches commits that are on no branch, such as a fork's. `replay` names any that is missing.

    Git would also fetch them on demand, but then with the trees of their whole history.
    """
    for revision in revisions:
        if re.fullmatch(r"[0-9a-f]{40}", revision):
            clone.line_or_none("fetch", "--quiet", "--no-tags", "--no-auto-gc", "origin", revision)


def replay(
    source: LocalGit, base: str, head: str, agent_files: Mapping[str, LocalFile], into: Path
) -> Snapshot:
    """Copies only the files at `head` and at the merge base, so that nothing later can be seen."""
    head_commit = _commit(source, head)
    merge_base = source.line_or_none("merge-base", _commit(source, base), head_commit)
    if merge_base is None:
        raise PlaygroundError(f"{base} and {head} share no history.")
    before, after = (source.line("rev-parse", f"{c}^{{tree}}") for c in (merge_base, head_commit))
    if before == after:
        raise PlaygroundError(f"{head} changes nothing that is not in {base}.")
    ours = scratch_repository(into)
    source.copy_objects({before, after}, ours)
    parent = ours.line("commit-tree", before, "-m", "The base")
    default_tree = _with_agent_files(ours, before, agent_files)
    return Snapshot(
        repository=into,
        default_commit=ours.line("commit-tree", default_tree, "-p", parent, "-m", "The agents"),
        changes_commit=ours.line("commit-tree", after, "-p", parent, "-m", "The changes"),
        base=base,
        subjects=source.subjects(f"{merge_base}..{head_commit}"),
    )


def _commit(git: LocalGit, revision: str) -> str:
    found = git.line_or_none("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if found is None:
        raise PlaygroundError(f"The repository has no commit {revision}.")
    return found


def _with_agent_files(git: LocalGit, tree: str, files: Mapping[str, LocalFile]) -> str:
    """The repository's own agents, hooks and set-up script are removed, so that none can run."""
    replaced = git.run("ls-tree", "-r", "-z", "--name-only", tree, "--", *AGENT_SETUP)
    entries = [b"0 %s\t%s" % (b"0" * len(tree), path) for path in replaced.split(b"\0")[:-1]]
    for path, file in files.items():
        blob = git.line("hash-object", "-w", "--stdin", stdin=file.content)
        entries.append(os.fsencode(f"{file.mode} {blob}\t{path}"))
    return git.edit_tree(tree, entries)
