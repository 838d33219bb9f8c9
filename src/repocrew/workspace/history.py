"""The recent history of a commit, fetched for the git that runs in a sandbox."""

import asyncio
import logging
from collections.abc import Sequence

from pydantic import BaseModel

from repocrew.github import Unavailable
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import Git
from repocrew.workspace.objects import ObjectStore

log = logging.getLogger(__name__)

DEPTH = 100
# `git describe` and the version tools built on it need the latest tag.
DEPTH_FOR_A_TAG = 1000
HISTORY_SECONDS = 120


class CommitHistory(BaseModel, frozen=True):
    commits: frozenset[str] = frozenset()
    # The commits whose parents are missing, which git calls shallow.
    boundary: frozenset[str] = frozenset()
    # The object that each tag's ref names.
    tags: dict[str, str] = {}


async def recent_history(objects: ObjectStore, tips: Sequence[str]) -> CommitHistory:
    """The history of all the tips together. The caller must be `holding` them."""
    parts = [await _history_of(objects, tip) for tip in dict.fromkeys(tips)]
    commits = frozenset(sha for part in parts for sha in part.commits)
    with_parents = {sha for part in parts for sha in part.commits - part.boundary}
    tags = {name: sha for part in parts for name, sha in part.tags.items()}
    return CommitHistory(commits=commits, boundary=commits - with_parents, tags=tags)


async def _history_of(objects: ObjectStore, tip: str) -> CommitHistory:
    """The result is cached, since a later shallow fetch can hide a commit's parents again."""
    cache = objects.folder / "snapshots" / f"{tip}-history"
    if cache.exists():
        return CommitHistory.model_validate_json(cache.read_bytes())
    history = CommitHistory(commits=frozenset([tip]), boundary=frozenset([tip]))
    async with objects.fetching() as lock:
        try:
            async with asyncio.timeout(HISTORY_SECONDS):
                history = await _fetch(objects, tip, DEPTH, lock)
                if history.boundary and not history.tags and await objects.remote_has_tags():
                    history = await _fetch(objects, tip, DEPTH_FOR_A_TAG, lock)
        except TimeoutError:
            log.warning("The history of %s took too long to fetch, and is cut short", tip)
        except (WorkspaceError, Unavailable) as error:
            # Commands still run, and the next one tries again.
            log.warning("The history of %s could not be fetched: %s", tip, error)
            return history
        draft = cache.with_suffix(".new")
        draft.write_text(history.model_dump_json())
        draft.replace(cache)
    return history


async def _fetch(objects: ObjectStore, tip: str, depth: int, lock: int) -> CommitHistory:
    await objects.fetch([f"--depth={depth}"], [f"{tip}:refs/history/{tip}"], lock)
    git = Git(objects.folder)
    commits = frozenset((await git.run("rev-list", tip)).decode().split())
    shallow = objects.folder / "shallow"
    boundary = commits.intersection(shallow.read_text().split() if shallow.exists() else ())
    fields = "--format=%(refname) %(objectname) %(*objectname)"
    listing = await git.run("for-each-ref", fields, "refs/tags")
    # The last word is the commit, also for an annotated tag.
    records = [line.strip().split(" ") for line in listing.decode(errors="replace").split("\n")]
    tags = {words[0]: words[1] for words in records if words[-1] in commits}
    return CommitHistory(commits=commits, boundary=boundary, tags=tags)
