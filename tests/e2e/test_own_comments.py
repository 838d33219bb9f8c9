import pytest

from repocrew.engine.queues import DISPATCH
from repocrew.simulator.model import say
from repocrew.store import deliveries
from tests.support.reviewing import finding, review, reviewed
from tests.support.site import BOT, agent


@pytest.mark.parametrize(("answer", "workflows"), [("It adds.", 0), ("Ask @other about it.", 1)])
async def test_our_own_comment_gets_a_workflow_only_if_it_addresses_someone(
    site, answer, workflows
):
    site.script(say(answer))
    repo = await site.repo(helper=agent(kind="chat"))
    await repo.open_issue("A question", "@helper what does it do?")
    await site.idle()

    (echo, _), *_ = await site.db.read(deliveries.history, repo.id, 1, 1)
    assert (echo.name, echo.content.actor) == ("issue_comment", BOT)
    names = [each.workflow_id for each in await site.queues.workflows(name=DISPATCH)]
    assert sum(name.endswith(echo.id) for name in names) == workflows


async def test_our_review_of_a_persons_pull_request_gets_no_workflow(site):
    site.script(review(finding(42, "Off by one")))
    repo, _ = await reviewed(site)

    history = await site.db.read(deliveries.history, repo.id, 1, 10)
    [echo] = [each for each, _ in history if each.name == "pull_request_review"]
    assert echo.content.post.review_state == "commented"
    names = [each.workflow_id for each in await site.queues.workflows(name=DISPATCH)]
    assert not any(name.endswith(echo.id) for name in names)
