import pytest

from repocrew.engine.queues import DISPATCH
from repocrew.simulator.model import say
from repocrew.store import deliveries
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
