"""GitHub announces a change before all of its API knows of it."""

import json

from tests.support.site import agent
from tests.support.starts import ON_PULLS, conclusions, deliver, pull_request, undelivered

LATER = "2100-01-01T00:00:00Z"


async def announce(site, lost, action, item):
    """Delivers a change that was undone unseen, as if it were still to reach the API."""
    [payload] = [each for each in lost.values() if each.get("action") == action]
    payload[item]["updated_at"] = LATER
    name = {"issue": "issues"}.get(item, item)
    assert await deliver(site, json.dumps(payload).encode(), X_GitHub_Event=name) == 202
    await site.idle()


async def test_a_pull_request_that_is_not_found_at_first_is_asked_for_again(site):
    repo = await site.repo(reviewer=agent(kind="review", triggers=ON_PULLS))
    await site.maintainer.fault("GET", f"{repo.path}/pulls/1$", 404)

    await pull_request(repo)
    await site.idle()

    assert len(await repo.reviews(1)) == 1


async def test_a_push_that_is_newer_than_the_apis_answer_is_reviewed(site):
    repo = await site.repo(reviewer=agent(kind="review", triggers="{pull_request: [synchronize]}"))
    old = await pull_request(repo)
    async with undelivered(site) as lost:
        new = await repo.push("change", {"calc.py": "new"})
    async with undelivered(site):
        await repo.patch("/git/refs/heads/change", sha=old, force=True)

    await announce(site, lost, "synchronize", "pull_request")

    assert [each.progress.base for each in await site.sessions(repo)] == [new]


async def test_a_closing_that_is_newer_than_the_apis_answer_cancels(site):
    repo = await site.repo(helper=agent(approval="all_writes"))
    await repo.open_issue("Talk", "@helper")
    await site.idle()
    async with undelivered(site) as lost:
        await repo.close(1)
        await repo.patch("/issues/1", state="open")
    for guid in lost:
        await site.maintainer.redeliver(guid)
    await site.idle()
    assert await conclusions(site, repo) == [None]

    await announce(site, lost, "closed", "issue")

    assert await conclusions(site, repo) == ["rejected"]
