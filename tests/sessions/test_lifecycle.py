import pytest

from repocrew.sessions.lease import Superseded
from repocrew.settings import Policy
from repocrew.store import approvals, sessions
from tests.support.core import request
from tests.support.events import definition, event, issue


def on_issue(number, agent=None):
    return request(agent, happened=event("manual", item=issue(number=number)))


async def finish(core, session_id, *, reported=True):
    ended = (await core.get(session_id)).model_copy(update={"conclusion": "success"})
    await core.db.write(core.lifecycle.finish, ended, reported=reported)


async def wait_for_approval(core, session_id):
    await core.db.write(approvals.request, session_id, "request-1", "commit", "a diff")
    await core.db.write(core.lifecycle.wait_for_approval, await core.get(session_id))
    return await core.db.read(approvals.find, session_id, "request-1")


@pytest.mark.parametrize(
    ("agent", "policy"),
    [(definition(), Policy(max_concurrent_sessions=1)), (definition(concurrency=1), Policy())],
)
async def test_sessions_past_a_limit_start_in_order(core, agent, policy):
    first, *_ = [await core.start(on_issue(number, agent), policy) for number in (1, 2, 3)]
    assert await core.states() == ["running", "queued", "queued"]
    await finish(core, first)
    assert await core.states() == ["completed", "running", "queued"]


async def test_a_wait_for_approval_frees_the_slot_but_not_the_item(core):
    policy = Policy(max_concurrent_sessions=1)
    first, *_ = [await core.start(on_issue(number), policy) for number in (1, 1, 2)]
    await wait_for_approval(core, first)
    assert await core.states() == ["waiting_approval", "queued", "running"]


async def test_of_two_answers_only_the_first_starts_a_round(core):
    session_id = await core.start()
    approval = await wait_for_approval(core, session_id)
    decide = core.lifecycle.decide
    won = [await core.db.write(decide, approval, approved=each, by="a") for each in (True, False)]
    assert (won, core.rounds) == ([True, False], [(session_id, 1), (session_id, 2)])


async def test_cancelling_fences_the_running_round_and_ends_delegates(core):
    caller = await core.start()
    child = await core.start(request(definition(handle="child"), callers=(caller,)))
    running = await core.db.write(sessions.claim, caller, 1)

    assert await core.db.write(core.lifecycle.cancel, caller, "Enough.")

    with pytest.raises(Superseded):
        await core.db.write(core.lifecycle.finish, running, reported=True)
    with pytest.raises(Superseded):
        await core.db.write(core.lifecycle.abort, running, "A bug.", "failure")
    assert [(await core.get(each)).conclusion for each in (caller, child)] == ["cancelled"] * 2
    assert await core.db.write(sessions.claim, caller, 1) is None
    assert not await core.db.write(core.lifecycle.cancel, caller, "Again.")


async def test_an_unreported_end_gets_a_round_and_cannot_be_continued_yet(core):
    session_id = await core.start()
    await finish(core, session_id, reported=False)
    assert core.rounds == [(session_id, 1), (session_id, 2)]
    assert not await core.db.write(core.lifecycle.resume, session_id, "More.")


async def test_giving_up_fails_the_session_and_then_stops_reporting_it(core):
    session_id = await core.start()
    for round_, expected in [(7, (None, False)), (1, ("failure", False)), (2, ("failure", True))]:
        await core.db.write(core.lifecycle.give_up, session_id, round_, "GitHub is down.")
        session = await core.get(session_id)
        assert (session.conclusion, session.reported) == expected
