import pytest

from repocrew.dispatch.decisions import DecisionRecorder
from repocrew.dispatch.judging import Candidate
from repocrew.sessions.lease import Superseded
from repocrew.sessions.steering import withdraw
from repocrew.settings import Policy
from repocrew.store import deliveries, sessions, usage
from repocrew.store.deliveries import Decision, Delivery
from repocrew.store.models import Progress
from tests.support.core import request
from tests.support.events import NOON, definition, event, post, pull

CODER = definition(kind="code")
MENTION = event("posted", post=post())


async def running_and_queued(core, agent=CODER):
    ids = [await core.start(request(agent, happened=MENTION)) for _ in range(2)]
    return [await core.get(each) for each in ids]


async def deliver(core, name, happened=MENTION):
    delivery = Delivery(id=name, name="", action="", content=happened, received_at=NOON)
    await core.db.write(deliveries.add, delivery)


async def test_the_running_session_inherits_all_that_named_a_withdrawn_one(core):
    running, queued = await running_and_queued(core)
    for name, link in (("mention", "session_id"), ("review", "put_off_by")):
        await deliver(core, name)
        decision = Decision(agent="helper", reason="", **{link: queued.id})
        await core.db.write(deliveries.add_decisions, name, [decision])

    for _ in range(2):  # A restart repeats it.
        await core.db.write(withdraw, running, [queued.id])

    assert (queued.origin.steers, await core.states()) == (running.id, ["running"])
    assert (await core.db.read(usage.today, "repo:1")).sessions == 1
    [decision] = await core.db.read(deliveries.decisions_for, "mention")
    assert decision.session_id == running.id
    await core.db.write(core.lifecycle.cancel, running.id, "Enough.")
    assert core.deliveries == ["review"]


async def test_a_cancelled_session_withdraws_no_mention(core):
    running, _ = await running_and_queued(core)
    waiting = await core.start(request(CODER, happened=MENTION))
    await core.db.write(core.lifecycle.cancel, running.id, "Enough.")

    with pytest.raises(Superseded):
        await core.db.write(withdraw, running, [waiting])

    assert await core.states() == ["completed", "running", "queued"]


async def test_no_mention_passes_by_a_hook_on_prompts(core):
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}
    _, queued = await running_and_queued(core, definition(kind="code", hooks=hooks))
    assert queued.origin.steers is None


async def test_a_push_cancels_no_session_that_has_taken_on_a_mention(core):
    opened, pushed = event("opened", item=pull()), event("synchronize", item=pull(head_sha="c"))
    automatic = request(CODER, happened=opened, trigger="pull_request")
    steered = await core.start(automatic, progress=Progress(steered_by={9: MENTION}))
    await deliver(core, "push", pushed)
    judged = {"helper": Candidate(request(CODER, happened=pushed, trigger="pull_request"), False)}

    recorder = DecisionRecorder(core.lifecycle, Policy(), "push", pushed, 1)
    [decision] = await core.db.write(recorder.record, judged, None)

    assert decision.session_id
    assert (await core.db.read(sessions.get, steered)).is_live
