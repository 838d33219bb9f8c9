import asyncio
import base64
import difflib
import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.simulator.diffs import FileDiff
from repocrew.simulator.git import GitFailed
from repocrew.simulator.people import Refused
from tests.simulator.harness import CALC, commit_files, git, refused, tip

WORKFLOW = {".github/workflows/ci.yml": "on: push"}


async def test_a_person_pushes_with_a_password_in_the_url(harness, repo, tmp_path):
    def remote(password):
        return repo.clone_url.replace("//", f"//git:{password}@")

    work = tmp_path / "work"
    await git(tmp_path, "clone", repo.clone_url, "work")
    # Past a megabyte, git probes first and then sends the pack in chunks.
    (work / "large").write_bytes(os.urandom(2**21))
    await git(work, "add", ".")
    await git(work, "commit", "-m", "Add a large file")

    for url in (repo.clone_url, remote("wrong"), remote("user:outsider")):
        assert (await git(work, "push", url, "main")).returncode != 0
    assert (await git(work, "push", remote("user:maintainer"), "HEAD:refs/pull/1/head")).returncode
    assert await harness.kinds() == []
    await git(work, "tag", "-am", "Release", "v1")
    pushed = await git(work, "push", remote("user:maintainer"), "main", "v1")

    assert (pushed.returncode, await harness.kinds()) == (0, ["push", "push"])
    assert (await repo.get("/commits/v1"))["commit"]["message"] == "Add a large file"
    assert (await repo.get("/contents/large"))["encoding"] == "none"


async def test_a_forks_commit_is_fetched_by_sha_shallow_and_filtered(repo, bot, tmp_path):
    fork = await repo.as_("outsider").fork()
    sha = await fork.push("tidy", {"a": "a"})
    await git(tmp_path, "init", "--bare", "store")
    store = tmp_path / "store"

    fetched = await git(
        store, "fetch", "--depth=1", "--filter=blob:none", repo.clone_url, sha, env=bot.git_env
    )

    assert fetched.returncode == 0, fetched.stderr
    assert (await git(store, "rev-list", sha)).stdout.split() == [sha]
    assert (
        "blob" not in (await git(store, "cat-file", "--batch-all-objects", "--batch-check")).stdout
    )


async def test_git_holds_a_token_to_its_scope_permissions_and_life(harness, repo, bot, tmp_path):
    async def can_list(holder):
        return not (
            await git(tmp_path, "ls-remote", holder.clone_url, env=holder.git_env)
        ).returncode

    other = await repo.person.create_repo("other")
    reader = await harness.installed(
        repo, repository_ids=[repo.id], permissions={"contents": "read"}
    )

    assert await can_list(reader)
    assert not await can_list(replace(other, person=reader.person))
    assert not await can_list(await harness.installed(repo, permissions={"issues": "write"}))
    with pytest.raises(GitFailed, match="403"):
        await reader.push("main", {"a": "a"})
    await repo.person.expire_tokens()
    assert not await can_list(bot)
    await repo.patch(private=True)
    assert (await git(tmp_path, "ls-remote", repo.clone_url)).returncode
    assert (await can_list(repo), await can_list(repo.as_("outsider"))) == (True, False)


async def test_a_tree_keeps_what_is_in_its_base_and_nothing_without_one(repo, bot):
    main = await repo.push(
        "main", {"run.sh": "a", "old/a": "a", "old/b": "b"}, modes={"run.sh": "100755"}
    )
    blob = await bot.post(
        "/git/blobs", content=base64.b64encode(b"\xff\0").decode(), encoding="base64"
    )
    old = next(e for e in (await bot.get("/git/trees/main"))["tree"] if e["path"] == "old")
    folder = {"mode": "040000", "type": "tree"}
    items = [
        {"path": "bin/data", "mode": "100644", "type": "blob", "sha": blob["sha"]},
        folder | {"path": "new", "sha": old["sha"]},
        folder | {"path": "old", "sha": None},
    ]

    async def files(**request):
        tree = await bot.post("/git/trees", **request)
        entries = (await bot.get(f"/git/trees/{tree['sha']}", recursive=1))["tree"]
        return {entry["path"]: entry["mode"] for entry in entries if entry["type"] == "blob"}

    plain = dict.fromkeys(["bin/data", "calc.py", "new/a", "new/b"], "100644")
    assert await files(base_tree=main, tree=items) == plain | {"run.sh": "100755"}
    assert await files(tree=items[:1]) == {"bin/data": "100644"}
    assert base64.b64decode((await bot.get(f"/git/blobs/{blob['sha']}"))["content"]) == b"\xff\0"


async def test_git_data_that_github_refuses(repo, bot):
    main = await tip(repo, "main")
    for files in ({"missing": None}, {"../a": "a"}, {".git/config": "a"}, {"/a": "a"}, {}):
        with refused(422):
            await commit_files(bot, main, files)
    for ref, sha in [
        ("refs/heads/main", main),
        ("refs/heads/main/under", main),
        ("refs/heads/a..b", main),
        ("refs/pull/1/head", main),
        ("topic", main),
        ("refs/heads/topic", "f" * 40),
    ]:
        with refused(422):
            await bot.post("/git/refs", ref=ref, sha=sha)
    with refused(409):
        await (await repo.person.create_repo("empty")).post(
            "/git/refs", ref="refs/heads/a", sha=main
        )


async def test_only_a_commit_without_an_author_is_verified(repo, bot):
    main = await repo.get("/commits/main")
    commit = {"message": "Same", "tree": main["commit"]["tree"]["sha"], "parents": [main["sha"]]}

    signed = await bot.post("/git/commits", **commit)
    named = await bot.post(
        "/git/commits", **commit, author={"name": "a", "email": "a@example.test"}
    )

    assert (signed["verification"]["verified"], signed["author"]["name"]) == (True, "repocrew[bot]")
    assert (named["verification"]["verified"], named["author"]["name"]) == (False, "a")


async def test_of_racing_updates_one_wins(repo, bot):
    main = await tip(repo, "main")
    rivals = [await commit_files(bot, main, {name: name}) for name in "abc"]

    updates = (bot.patch("/git/refs/heads/main", sha=sha, force=False) for sha in rivals)
    outcomes = await asyncio.gather(*updates, return_exceptions=True)

    losers = [each for each in outcomes if isinstance(each, Refused)]
    assert ["not a fast forward" in each.body for each in losers] == [True, True]
    assert await tip(repo, "main") in rivals


async def test_the_app_cannot_change_workflows_by_any_way(repo, bot, pull):
    changed = await commit_files(bot, pull["head"]["sha"], WORKFLOW)
    main = await repo.push("main", {".github/workflows/other.yml": "on: push"})

    for attempt in (
        bot.patch("/git/refs/heads/topic", sha=changed),
        bot.post("/git/refs", ref="refs/heads/new", sha=changed),
        bot.post("/merges", base="topic", head="main"),
    ):
        with refused(403, "`workflows` permission"):
            await attempt
    with pytest.raises(GitFailed, match="`workflows` permission"):
        await bot.push("topic", WORKFLOW)

    assert await tip(repo, "topic") == pull["head"]["sha"]
    await bot.post("/git/refs", ref="refs/heads/new", sha=await commit_files(bot, main, {"a": "a"}))


async def test_a_protected_branch_is_closed_to_all_but_admins(harness, repo, bot):
    writer = await repo.add_collaborator("writer")
    rules = [
        "required_status_checks",
        "enforce_admins",
        "required_pull_request_reviews",
        "restrictions",
    ]
    await repo.put("/branches/main/protection", **dict.fromkeys(rules))
    sha = await commit_files(bot, await repo.push("main", {"a": "the admin's"}), {"b": "b"})

    assert (await bot.get("/branches/main"))["protected"]
    with refused(422, "Protected branch"):
        await bot.patch("/git/refs/heads/main", sha=sha)
    with pytest.raises(GitFailed, match="Protected branch"):
        await writer.push("main", {"c": "c"})
    await writer.push("topic", {"c": "c"})
    await repo.delete("/branches/main/protection")
    await bot.patch("/git/refs/heads/main", sha=sha)


async def test_comparing_and_merging_branches(repo, bot, pull):
    async def status(basehead):
        return (await bot.get(f"/compare/{basehead}"))["status"]

    assert [await status(each) for each in ("main...topic", "topic...main", "main...main")] == [
        "ahead",
        "behind",
        "identical",
    ]
    await repo.push("main", {"a": "a"})
    diverged = await bot.get("/compare/main...topic")
    assert (diverged["status"], diverged["merge_base_commit"]["sha"]) == (
        "diverged",
        pull["base"]["sha"],
    )
    assert [file["filename"] for file in diverged["files"]] == ["calc.py", "logo.png"]

    await bot.post("/merges", base="topic", head="main")

    assert (await status("main...topic"), await bot.post("/merges", base="topic", head="main")) == (
        "ahead",
        None,
    )
    assert len(await bot.get("/commits", sha="topic", path="calc.py")) == 2
    assert await bot.get("/languages") == {"Python": len(CALC)}


async def test_a_push_lists_the_paths_of_empty_commits_renames_and_merges(harness, repo):
    first = await tip(repo, "main")
    await repo.push("topic", {"A": "1"})
    await repo.push("topic", {})
    await repo.push("main", {"calc.py": None, "M": CALC})
    await repo.post("/git/refs", ref="refs/heads/old", sha=first)
    merge = await repo.post("/merges", base="main", head="topic")
    await harness.new_deliveries()

    await repo.patch("/git/refs/heads/old", sha=merge["sha"])

    [(_, push)] = await harness.new_deliveries()
    paths = [(each["added"], each["removed"], each["modified"]) for each in push["commits"]]
    assert sorted(paths[:-1]) == [([], [], []), (["A"], [], []), (["M"], ["calc.py"], [])]
    assert (paths[-1], push["forced"]) == ((["A"], [], []), False)


async def test_what_git_said_of_one_repository_does_not_show_in_another(harness, repo):
    commit = await repo.get("/commits/main")
    blob, tree = (await repo.get("/contents/calc.py"))["sha"], commit["commit"]["tree"]["sha"]
    other = await harness.person("maintainer").create_repo("other")
    await other.push("main", {"other.py": "1"})

    for path in (f"blobs/{blob}", f"trees/{tree}", f"commits/{commit['sha']}"):
        await repo.get(f"/git/{path}")
        with refused(404):
            await other.get(f"/git/{path}")


async def test_a_huge_tree_is_truncated(harness):
    # Unobserved: checking this many entries against the schema would take long.
    repo = await harness.person("maintainer").create_repo("huge")
    await repo.push("main", {"folder/" + "a" * 200 + str(number): "" for number in range(400)})
    (folder,) = (await repo.get("/git/trees/main"))["tree"]
    copies = [
        {"path": f"{'b' * 200}{n}", "mode": "040000", "type": "tree", "sha": folder["sha"]}
        for n in range(45)
    ]
    tree = await repo.post("/git/trees", tree=copies)

    deep = await repo.get(f"/git/trees/{tree['sha']}", recursive=1)

    assert (tree["truncated"], deep["truncated"]) == (False, True)
    assert 10_000 < len(deep["tree"]) < 400 * 45


@given(st.sets(st.integers(0, 40)), st.sets(st.integers(0, 40)))
def test_a_line_is_followed_to_where_its_text_went(before, after):
    old, new = ([f"line {number}" for number in sorted(each)] for each in (before, after))
    hunks = "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])
    change = FileDiff("a", "a", "modified", "", hunks)

    for line, text in enumerate(old, 1):
        assert change.follow(line) == (new.index(text) + 1 if text in new else None)
