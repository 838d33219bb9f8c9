from dataclasses import replace

import pytest

from repocrew.github import without_marker


async def test_an_issue_is_made_and_changed(repo, intent):
    made = await repo.issues.create("Bug", "Broken", intent())
    assert (made.author.is_bot, made.is_pull, without_marker(made.body)) == (True, False, "Broken")
    await repo.issues.add_labels(1, ["bug", "area/a b", "why?"])
    for label in ("area/a b", "area/a b", "bug"):
        await repo.issues.remove_label(1, label)
    assert (await repo.issues.add_assignees(1, ["maintainer"])).assignees[0].login == "maintainer"
    await repo.issues.update(1, title="Fixed", state="closed")
    issue = await repo.issues.get(1)
    assert (issue.title, issue.state, issue.body) == ("Fixed", "closed", made.body)
    assert issue.labels == ("why?",)


async def test_a_pull_request_is_an_issue_that_says_so(repo, pull):
    assert (await repo.issues.get(pull.number)).is_pull


async def test_an_edited_comment_is_still_found(repo, home, intent):
    await home.open_issue("Bug")
    status = intent()
    made = await repo.issues.comment(1, "x" * 70_000, status)
    await repo.issues.update_comment(made.id, "Done", marker=status.marker)
    found = await repo.issues.comment(1, "Working", replace(status, maybe_sent=True))
    assert (found.id, without_marker(found.body)) == (made.id, "Done")
    assert await repo.issues.comments(1) == [found]


async def test_a_comment_is_minimized(repo, home, intent):
    await home.open_issue("Bug")
    made = await repo.issues.comment(1, "Approve?", intent())
    await repo.issues.minimize_comment(made.node_id)
    query = "query($id: ID!) { node(id: $id) { ... on IssueComment { isMinimized } } }"
    assert await home.person.graphql(query, id=made.node_id) == {"node": {"isMinimized": True}}


async def test_reactions_land_once_where_they_are_meant(repo, home, pull):
    comment = await home.comment(1, "Look")
    await home.review(1, "Hm", comments=[{"path": "calc.py", "line": 2, "body": "Look"}])
    [inline] = await home.review_comments(1)
    for kind, path, target in [
        ("issue", "issues", 1),
        ("comment", "issues/comments", comment["id"]),
        ("review_comment", "pulls/comments", inline["id"]),
    ]:
        await repo.issues.react(kind, target)
        await repo.issues.react(kind, target)
        reactions = await home.get(f"/{path}/{target}/reactions")
        assert [reaction["content"] for reaction in reactions] == ["eyes"]


@pytest.mark.parametrize(
    "scope", ["", "repo:{}/other", "ORG:{}", 'user:"{}"', "owner:{}", "-repo:{}/widgets"]
)
async def test_a_search_stays_in_the_repository(repo, home, org, scope):
    other = await home.person.create_repo("other", org=org)
    await other.open_issue("Crash elsewhere")
    await home.open_issue("Crash here")
    await home.open_issue("Unrelated")
    found = await repo.issues.search(f"crash {scope.format(org)}")
    assert [issue.title for issue in found] == ["Crash here"]
