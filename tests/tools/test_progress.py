"""What tools note in a session's progress."""

from types import SimpleNamespace

import pytest

from repocrew.store.models import Progress
from repocrew.tools.builtin import BUILT_IN
from repocrew.workspace.objects import ObjectStores
from repocrew.workspace.three_way import PendingMerge
from repocrew.workspace.workspace import Workspace
from tests.support.origin import Origin


@pytest.fixture
def ctx(tmp_path):
    origin = Origin(tmp_path / "origin")
    objects = ObjectStores(tmp_path / "objects").open(1, origin.remote)
    workspace = Workspace(objects, origin.commit({"a.py": "1\n2\n3\n"}))
    return SimpleNamespace(workspace=workspace, progress=Progress(), conversation="")


async def test_a_changed_file_counts_as_read_only_once_every_line_was_shown(ctx):
    ctx.progress.unread_files = ["a.py"]

    await BUILT_IN["read_file"].action(ctx, path="a.py", start_line=3)
    assert ctx.progress.unread_files == ["a.py"]

    await BUILT_IN["read_file"].action(ctx, path="./a.py", end_line=2)
    assert ctx.progress.unread_files == []


async def test_giving_up_a_merge_resolves_no_thread_whose_fix_it_drops(ctx):
    await ctx.workspace.write("a.py", "fixed\n")
    ctx.workspace.merging = PendingMerge(ctx.workspace.base, ctx.workspace.base)
    ctx.progress.threads_to_resolve = ["thread"]

    await BUILT_IN["merge_base"].action(ctx, abort=True)

    assert (ctx.workspace.edits, ctx.progress.threads_to_resolve) == ({}, [])
