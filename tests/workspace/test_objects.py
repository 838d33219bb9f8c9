import asyncio
import os
import time
from dataclasses import replace

import pytest

from repocrew.github import Unavailable
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.workspace import Workspace


async def test_nothing_is_fetched_before_first_use(workspace_of, origin, stores):
    workspace = workspace_of({"a": "1\n"})
    workspace.fingerprint()
    assert await workspace.diff() == ""
    assert origin.fetches == 0
    assert not stores.root.exists()


async def test_many_readers_share_one_fetch(origin, stores):
    sha = origin.commit({"a": "1\n"})
    readers = [Workspace(stores.open(1, origin.remote), sha).read("a") for _ in range(8)]
    assert await asyncio.gather(*readers) == ["1\t1"] * 8
    assert origin.fetches == 1


async def test_history_is_not_fetched(origin, objects):
    old = origin.commit({"a": "old"})
    async with objects.holding(origin.commit({"a": "new"})) as git:
        assert await git.run("cat-file", "--batch-check", stdin=old.encode()) == (
            f"{old} missing\n".encode()
        )
    assert await Workspace(objects, old).read_bytes("a") == b"old"


async def test_a_later_commit_brings_only_what_changed(workspace_of, objects):
    await workspace_of({"noise": os.urandom(100_000)}).list()
    await workspace_of({"a": "1"}).list()
    sizes = sorted(pack.stat().st_size for pack in objects.folder.glob("objects/pack/*.pack"))
    assert sizes[0] < 1000 < 100_000 < sizes[1]


async def test_a_failed_fetch_is_retried_with_a_fresh_remote(origin, stores, tmp_path):
    urls = [origin.folder.as_uri(), (tmp_path / "nowhere").as_uri()]

    async def remote(_renew):
        return urls.pop(), {}

    workspace = Workspace(stores.open(1, remote), origin.commit({"a": "1"}))
    assert await workspace.read_bytes("a") == b"1"
    assert not urls


async def test_an_unknown_commit_is_an_error(origin, objects):
    origin.commit({"a": "1"})
    with pytest.raises(WorkspaceError, match="fetch failed"):
        await Workspace(objects, "f" * 40).list()
    with pytest.raises(WorkspaceError, match="not a full commit SHA"):
        await Workspace(objects, "--all").list()


async def test_locks_left_by_a_killed_fetch_do_not_block(workspace_of, objects):
    await workspace_of({"a": "1"}).list()
    later = workspace_of({"a": "2"})
    (objects.folder / "shallow.lock").touch()
    (objects.folder / f"refs/commits/{later.base}.lock").touch()
    assert await later.read_bytes("a") == b"2"


async def test_a_damaged_store_is_replaced(workspace_of, objects):
    workspace = workspace_of({"a": "1"})
    await workspace.write("b", "2")
    for pack in objects.folder.glob("objects/pack/*"):
        pack.unlink()
    with pytest.raises(WorkspaceError, match="Try again"):
        await workspace.read("a")
    assert [await workspace.read_bytes(path) for path in "ab"] == [b"1", b"2"]


async def test_the_operators_git_settings_are_not_used(workspace_of, tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text('[protocol "file"]\nallow = never\n')
    workspace = workspace_of({"a": "1"})
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "nowhere"))
    assert await workspace.read_bytes("a") == b"1"


def kept(stores):
    return sorted(folder.stem for folder in stores.root.glob("*.git"))


async def fill(stores, origin, days_idle):
    sha = origin.commit({"noise": os.urandom(100_000)})
    for repository_id, days in enumerate(days_idle):
        await Workspace(stores.open(repository_id, origin.remote), sha).list()
        os.utime(stores.root / f"{repository_id}.use", (time.time() - days * 86400,) * 2)


async def test_sweep_drops_the_least_recently_used(stores, origin):
    await fill(stores, origin, [2, 3, 1])
    await replace(stores, max_bytes=250_000).sweep()
    assert kept(stores) == ["0", "2"]


async def test_sweep_drops_the_idle(stores, origin):
    await fill(stores, origin, [8, 6])
    await stores.sweep()
    assert kept(stores) == ["1"]


async def test_sweep_spares_a_store_in_use_and_loses_no_edit(workspace_of, stores):
    workspace = workspace_of({"a": "1"})
    await workspace.write("b", "2")
    tiny = replace(stores, max_bytes=0)
    async with workspace.tree():
        await tiny.sweep()
        assert kept(stores) == ["1"]
    await tiny.sweep()
    assert kept(stores) == []
    assert await workspace.list() == "a\nb"


async def test_a_failed_fetch_leaves_no_partial_pack(origin, stores, tmp_path):
    sha = origin.commit({"noise": os.urandom(300_000)})
    breaks_off = tmp_path / "breaks-off"
    breaks_off.write_text('#!/bin/sh\n"$@" | head -c 200000\n')
    breaks_off.chmod(0o755)
    config = tmp_path / "config"
    config.write_text(f"[uploadpack]\npackObjectsHook = {breaks_off}\n")

    async def remote(_renew):
        return origin.folder.as_uri(), {"GIT_CONFIG_GLOBAL": str(config)}

    objects = stores.open(1, remote)
    with pytest.raises(Unavailable, match="early EOF"):
        await Workspace(objects, sha).list()

    assert list(objects.folder.glob("objects/pack/*")) == []


async def test_what_a_killed_fetch_left_is_removed_unless_a_fetch_is_running(
    workspace_of, objects, stores
):
    await workspace_of({"a": "1"}).list()
    partial = objects.folder / "objects/pack/tmp_pack_AbCdEf"
    partial.write_bytes(b"PACK")

    async with objects.fetching():
        stores.remove_leftovers()
    assert partial.exists()
    stores.remove_leftovers()
    assert not partial.exists()
