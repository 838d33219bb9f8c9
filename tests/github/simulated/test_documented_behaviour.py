"""What GitHub's documentation, or its users, say that it does on a bad day."""

from dataclasses import replace

import pytest

from repocrew.github import Refused, git, with_marker
from tests.simulator.harness import Harness

TOO_LARGE = "Server Error: Sorry, this diff is taking too long to generate."
NO_SUCH_HEAD = {"resource": "PullRequest", "field": "head", "code": "invalid"}


@pytest.fixture
async def bot(simulator, home):
    """The repository in the App's hands, without our client in between."""
    return await Harness(simulator, home.person.http).installed(home)


@pytest.fixture
async def strict_search(maintainer):
    await maintainer.patch("/_sim/app", search_needs_kind=True)
    yield
    await maintainer.patch("/_sim/app", search_needs_kind=False)


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("change", {"A change", "No change"}),
        ("change is:open", {"A change", "No change"}),
        ("change is:issue", {"No change"}),
        ("change IS:PR", {"A change"}),
        ("type:pr change", {"A change"}),
        ("change -is:pr", {"No change"}),
        ('"say is:pr now"', {"No change"}),
    ],
)
async def test_a_search_names_the_kind_of_item(repo, home, pull, strict_search, query, titles):
    await home.open_issue("No change", "I say is:pr now")
    assert {each.title for each in await repo.issues.search(query)} == titles


async def test_a_short_search_has_room_for_both_kinds(repo, home, pull):
    for _ in range(3):
        await home.open_issue("No change")
    assert [each.is_pull for each in await repo.issues.search("change", limit=2)] == [False, True]


@pytest.mark.parametrize(
    ("status", "message", "errors"),
    [
        (422, "Validation Failed", [{"code": "custom", "message": "was submitted too quickly"}]),
        (422, "Unprocessable Entity", ["Was submitted too quickly"]),
        (
            422,
            "Validation Failed",
            [{"resource": "IssueComment", "code": "abuse", "field": "base"}],
        ),
        (403, "You have triggered an abuse detection mechanism.", None),
    ],
)
async def test_a_refusal_for_speed_is_waited_out(
    repo, home, intent, waits, status, message, errors
):
    await home.open_issue("Bug")
    await home.person.fault("POST", "/comments$", status, message=message, errors=errors)
    await repo.issues.comment(1, "Hello", intent())
    assert len(await home.comments(1)) == 1
    assert waits == [pytest.approx(60, abs=2)]


async def test_a_branch_named_after_abuse_is_no_rate_limit(repo, home, main, intent, waits):
    await repo.git.create_branch("report-abuse", main)
    with pytest.raises(Refused, match="No commits between"):
        await repo.pulls.create("Title", "", intent(), head="report-abuse", base="main")
    assert max(waits, default=0) < 30


@pytest.mark.parametrize("is_this_review", [False, True])
async def test_our_pending_review_gives_way(repo, home, bot, pull, intent, is_this_review):
    wanted = replace(intent(), maybe_sent=is_this_review)
    left = with_marker("Left behind", wanted.marker if is_this_review else "older")
    await bot.post("/pulls/1/reviews", body=left)
    await home.post("/pulls/1/reviews", body="A person's draft")

    await repo.reviews.create(1, wanted, commit_id=pull.head.sha, event="COMMENT", body="Fine")

    assert [each["state"] for each in await bot.reviews(1)] == ["COMMENTED"]
    assert [each["state"] for each in await home.reviews(1)] == ["PENDING", "COMMENTED"]


@pytest.mark.parametrize("status", [404, 406, 422, 500])
async def test_the_files_are_listed_when_they_cannot_be_compared(repo, home, pull, status):
    await home.person.fault("GET", "/compare/", status, message=TOO_LARGE, count=20)
    changes = await repo.pulls.changes(1, pull.base.sha, pull.head.sha, pull.changed_files)
    assert [each.filename for each in changes.files] == ["calc.py"]
    assert await repo.git.compare_if_possible(pull.base.sha, pull.head.sha) is None


@pytest.mark.parametrize("status", [404, 422, 500])
async def test_a_merge_base_is_found_without_a_comparison(repo, home, main, status, monkeypatch):
    monkeypatch.setattr(git, "PAGE_SIZE", 2)
    await home.push("side", {"side": "side"})
    merged = await home.push("main", {"a": "1"})
    side = (await home.post("/merges", base="side", head="main"))["sha"]
    for text in "23":
        tip = await home.push("main", {"a": text})
    tree = (await repo.git.commit(main)).tree
    unrelated = (await repo.git.create_commit("Root", tree, [])).sha
    await home.person.fault("GET", f"{home.path}/compare/", status, message=TOO_LARGE, count=20)

    assert await repo.git.merge_base(tip, side) == await repo.git.merge_base(side, tip) == merged
    assert await repo.git.is_ancestor(main, side)
    for stranger in (tip, unrelated, "1" * 40):
        assert not await repo.git.is_ancestor(stranger, side)
    monkeypatch.setattr(git, "MAX_HISTORY_PAGES", 1)
    with pytest.raises(Refused, match="last 2 commits"):
        await repo.git.is_ancestor(main, tip)


@pytest.mark.parametrize(
    ("message", "errors"),
    [
        ("Validation Failed", [NO_SUCH_HEAD]),
        ("Validation Failed", [{"code": "custom", "message": "No commits between main and new"}]),
        ("Validation Failed", [{"code": "custom", "message": "Head sha can't be blank"}]),
    ],
)
async def test_a_pull_request_waits_for_its_branch(repo, home, main, intent, message, errors):
    await home.push("new", {"a": "a"})
    await home.person.fault("POST", "/pulls$", 422, message=message, errors=errors, count=3)
    await repo.pulls.create("Title", "", intent(), head="new", base="main")
    assert len(await home.pulls()) == 1


async def test_a_pull_request_from_no_branch_is_refused_in_the_end(repo, main, intent, waits):
    with pytest.raises(Refused, match="head invalid"):
        await repo.pulls.create("Title", "", intent(), head="missing", base="main")
    assert 5 < sum(waits) < 30


async def test_releases_are_compared_by_tag_although_branches_have_their_names(repo, home, main):
    await home.publish_release("v1")
    released = await home.push("main", {"a": "1"})
    await home.publish_release("v2")
    await home.push("v1", {"b": "1"})
    await home.push("v2", {"c": "1"})

    assert [each.sha for each in await repo.releases.commits_between("v1", "v2")] == [released]
