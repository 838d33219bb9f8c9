"""Answers that GitHub can give and the simulator never does."""

import pytest

from tests.support.github_stub import REPO, comment, reply


@pytest.mark.parametrize("role_name", ["security-champion", "Admin", None])
async def test_a_custom_role_counts_as_its_base_permission(repo, stub, role_name):
    held = {"permission": "read", "role_name": role_name}
    stub.on("GET", f"{REPO}/collaborators/member/permission", reply(held))
    assert await repo.role("member") == "read"


async def test_an_invitation_is_not_membership(github, stub):
    stub.on("GET", "/api/v3/orgs/acme/teams/core/memberships/invited", reply({"state": "pending"}))
    assert not await github.is_team_member(5, "acme/core", "invited")
    assert stub.minted[0].body == {"permissions": {"members": "read"}}


async def test_search_results_from_elsewhere_are_dropped(repo, stub):
    issues = [
        comment()
        | {"number": 1, "title": name, "state": "open", "repository_url": f"/repos/{name}"}
        for name in ("acme/widgets-two", "Acme/Widgets", "not-acme/widgets")
    ]
    stub.on("GET", "/api/v3/search/issues", reply({"items": issues}))
    found = await repo.issues.search("a OR b Repo:other/x")
    assert [issue.title for issue in found] == ["Acme/Widgets"]
    queries = {seen.query["q"] for seen in stub.seen[-2:]}
    assert queries == {f"repo:acme/widgets is:{kind} a OR b" for kind in ("issue", "pull-request")}


async def test_a_thread_by_a_deleted_account_is_ghosts(repo, stub):
    first = {"fullDatabaseId": str(2**40), "body": "Hm", "author": None}
    thread = {"id": "T", "isResolved": False, "path": "a", "line": None}
    threads = {
        "nodes": [thread | {"comments": {"nodes": [first]}}],
        "pageInfo": {"hasNextPage": False, "endCursor": None},
    }
    answer = {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}
    stub.on("POST", "/api/graphql", reply(answer))
    [found] = await repo.reviews.threads(1)
    assert (found.author.login, found.comment_id) == ("ghost", 2**40)
