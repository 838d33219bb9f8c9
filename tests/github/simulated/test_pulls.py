import asyncio

import pytest

from repocrew.github import HeadMoved, Refused


def changes_of(repo, pull, **overrides):
    pull = pull.model_copy(update=overrides)
    return repo.pulls.changes(pull.number, pull.base.sha, pull.head.sha, pull.changed_files)


async def large_pull(repo, home, files):
    await home.push("large", {f"data/{number}.txt": "x\n" for number in range(files)})
    return await repo.pulls.get((await home.open_pull("large"))["number"])


async def test_a_pull_request_is_opened_once_and_changed(repo, home, main, intent):
    sha = await home.push("a&b", {"a": "a"})
    made = await repo.pulls.create("Add", "Why", intent(), head="a&b", base="main")
    assert (made.head.sha, made.base.ref, made.from_fork) == (sha, "main", False)
    again = await repo.pulls.create("Add", "Why", intent(), head="a&b", base="main")
    assert again.number == made.number
    assert [commit.sha for commit in await repo.pulls.commits(1)] == [sha]
    await repo.pulls.update(1, title="No", state="closed")
    assert (await repo.pulls.get(1)).title == "No"
    assert await repo.pulls.for_branch("a&b") == []
    assert len(await repo.pulls.for_branch("a&b", "all")) == 1


async def test_a_persons_pull_request_is_not_taken_for_ours(repo, pull, intent):
    with pytest.raises(Refused, match="already exists"):
        await repo.pulls.create("Add", "", intent(), head=pull.head.ref, base="main")


async def test_a_forks_branch_is_not_ours(repo, home, main, org):
    fork = await home.as_(f"outsider-{org}").fork()
    await fork.push("tidy", {"a": "a"})
    await home.as_(fork.person.login).open_pull(f"{fork.person.login}:tidy")
    pull = await repo.pulls.get(1)
    assert pull.from_fork
    assert await repo.pulls.for_branch("tidy") == []
    assert [file.filename for file in (await changes_of(repo, pull)).files] == ["a"]


async def test_people_and_teams_are_asked_to_review(repo, home, pull, org):
    await home.add_collaborator("reviewer")
    await home.person.post(f"/orgs/{org}/teams", name="core")
    await home.person.put(f"/orgs/{org}/teams/core/repos/{home.full_name}", permission="push")
    await repo.pulls.request_reviewers(1, ["reviewer", f"{org}/core"])
    asked = await home.get("/pulls/1")
    assert asked["requested_reviewers"][0]["login"] == "reviewer"
    assert asked["requested_teams"][0]["slug"] == "core"


async def test_changes_are_pinned_and_fetched_once(repo, home, main, pull):
    await home.push(pull.head.ref, {"later.py": "x\n"})
    before = len(await home.person.requests())
    changes, _ = await asyncio.gather(changes_of(repo, pull), changes_of(repo, pull))
    assert await changes_of(repo, pull) == changes
    assert len(await home.person.requests()) == before + 1
    [file] = changes.files
    assert "+B\n+C" in file.patch
    assert (changes.incomplete, changes.merge_base) == (False, main)


async def test_files_that_are_not_plain_text(repo, home, main):
    await home.push("odd", {"logo.png": b"\0\1", "latin.txt": b"caf\xe9\n"})
    await home.open_pull("odd")
    latin, logo = (await changes_of(repo, await repo.pulls.get(1))).files
    assert ("+caf" in latin.patch, logo.patch) == (True, None)


@pytest.mark.parametrize(
    ("files", "counted", "listed"),
    [(300, 300, 300), (301, 301, 301), (301, None, 301), (3001, 3001, 3000)],
)
async def test_large_changes_are_whole_or_say_so(repo, home, main, files, counted, listed):
    changes = await changes_of(repo, await large_pull(repo, home, files), changed_files=counted)
    assert len({file.filename for file in changes.files}) == listed
    assert changes.incomplete == (listed < files)


async def test_a_listing_of_another_head_is_not_passed_off(repo, home, main):
    pull = await large_pull(repo, home, 301)
    await home.push("large", {"later.py": "x\n"})
    with pytest.raises(HeadMoved):
        await changes_of(repo, pull)
