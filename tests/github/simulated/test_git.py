import pytest

from repocrew.github import BranchExists, NotFastForward, Refused, TreeEdit


async def commit_on(repo, parent, *edits):
    edits = edits or [TreeEdit(path="new.txt", content=parent)]
    tree = await repo.git.create_tree((await repo.git.commit(parent)).tree, edits)
    return await repo.git.create_commit("Change", tree, [parent])


async def test_an_empty_repository_has_no_head_and_no_commits(repo):
    assert await repo.git.head("main") is None
    assert await repo.git.commits() == []


async def test_the_head_is_revalidated_and_follows_a_push(repo, home, main):
    assert [await repo.git.head("main") for _ in range(2)] == [main, main]
    assert (await home.person.requests())[-1]["status"] == 304
    assert await home.push("main", {"a": "a"}) == await repo.git.head("main")
    assert await repo.git.head("missing") is None


async def test_a_tag_is_not_taken_for_a_branch(repo, home, main):
    await home.post("/git/refs", ref="refs/tags/release", sha=main)
    assert await repo.git.head("release") is None


async def test_a_branch_says_whether_it_is_protected(repo, home, main):
    assert not (await repo.git.branch("main")).protected
    rules = ("required_status_checks", "enforce_admins", "required_pull_request_reviews")
    await home.put("/branches/main/protection", **dict.fromkeys((*rules, "restrictions")))
    branch = await repo.git.branch("main")
    assert (branch.sha, branch.protected) == (main, True)


async def test_a_commit_is_built_and_read_back(repo, main):
    binary = bytes(range(256))
    made = await commit_on(
        repo,
        main,
        TreeEdit(path="bin/run", mode="100755", sha=await repo.git.create_blob(binary)),
        TreeEdit(path="empty", content=""),
        TreeEdit(path="docs/old.md"),
    )
    assert (made.parents, made.verified) == ((main,), True)
    tree = await repo.git.tree(made.tree, recursive=True)
    entries = {entry.path: entry for entry in tree.entries}
    assert (list(entries), tree.truncated) == (["bin", "bin/run", "calc.py", "empty"], False)
    assert entries["bin/run"].mode == "100755"
    assert await repo.git.blob(entries["bin/run"].sha) == binary
    assert len((await repo.git.tree(made.sha)).entries) == 3


async def test_history_is_listed_and_compared(repo, home, main):
    side = await home.push("side", {"docs/old.md": None, "new.md": "Words\n"}, message="Move")
    ahead = await home.push("main", {"calc.py": "x\n"})
    assert [each.sha for each in await repo.git.commits("side")] == [side, main]
    assert [each.sha for each in await repo.git.commits(path="docs/old.md")] == [main]
    [latest] = await repo.git.commits("side", limit=1)
    assert (latest.message, latest.author_name) == ("Move", "maintainer")
    comparison = await repo.git.compare("main", side)
    assert (comparison.status, comparison.merge_base) == ("diverged", main)
    assert [file.previous_filename for file in comparison.files] == ["docs/old.md"]
    assert await repo.git.is_ancestor(main, side)
    for stranger in (ahead, "1" * 40):
        assert not await repo.git.is_ancestor(stranger, side)


async def test_refs_move_once_though_the_answers_are_lost(repo, home, main):
    first = await commit_on(repo, main)
    second = await commit_on(repo, first.sha)
    for method in ("POST", "PATCH"):
        await home.person.fault(method, "/git/refs", 502, after_write=True)
    await repo.git.create_branch("agents/coder/#1", first.sha)
    await repo.git.fast_forward("agents/coder/#1", second.sha)
    assert await repo.git.head("agents/coder/#1") == second.sha


async def test_a_persons_push_is_never_dropped(repo, home, main):
    landed = await commit_on(repo, main)
    await repo.git.create_branch("work", landed.sha)
    theirs = await home.push("work", {"theirs": "x"})
    await repo.git.fast_forward("work", landed.sha)
    with pytest.raises(NotFastForward):
        await repo.git.fast_forward("work", (await commit_on(repo, landed.sha)).sha)
    with pytest.raises(BranchExists):
        await repo.git.create_branch("work", main)
    assert await repo.git.head("work") == theirs


async def test_other_refusals_of_a_ref_are_not_taken_for_a_race(repo, main):
    for write in (repo.git.create_branch("a", "1" * 40), repo.git.fast_forward("missing", main)):
        with pytest.raises(Refused) as refusal:
            await write
        assert type(refusal.value) is Refused
