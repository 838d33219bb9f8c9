import itertools
from datetime import timedelta

import pytest

from repocrew.dispatch.decisions import HIDDEN_TEXT, MAX_BOT_STREAK, MAX_CI_FIXES, DecisionRecorder
from repocrew.dispatch.judging import Candidate
from repocrew.settings import Policy
from repocrew.store import deliveries, expiry, repositories, tables
from repocrew.store.database import now
from repocrew.store.deliveries import Delivery
from repocrew.triggers.events import WorkflowRun
from repocrew.triggers.matching import NOT_MENTIONED
from tests.support.core import request
from tests.support.events import NOON, REPOSITORY, event, post, pull

_serial = itertools.count(1)


def comment(**facts):
    return event("posted", post=post(id=next(_serial)), **facts)


def push():
    serial = next(_serial)
    return event("synchronize", item=pull(head_sha=str(serial)), at=NOON + timedelta(hours=serial))


def failed_run():
    run = WorkflowRun(id=1, name="CI", head_branch="change", head_sha=str(next(_serial)))
    return event("workflow_failed", item=pull(), run=run)


async def decide(core, happened, trigger, *, delivery_id=None, hidden=False, **settings):
    delivery_id = delivery_id or str(next(_serial))
    delivery = Delivery(id=delivery_id, name="", action="", content=happened, received_at=NOON)
    await core.db.write(deliveries.add, delivery)
    recorder = DecisionRecorder(core.lifecycle, Policy(**settings), delivery_id, happened, 1)
    judged = {"helper": Candidate(request(happened=happened, trigger=trigger), hidden)}
    [decision] = await core.db.write(recorder.record, judged, None)
    return decision


async def cancel(core, decision):
    await core.db.write(core.lifecycle.cancel, decision.session_id, "Enough.")


async def test_a_repeated_delivery_or_act_starts_nothing_more(core):
    happened = comment()
    first = await decide(core, happened, "mention", delivery_id="same")

    assert await decide(core, happened, "mention", delivery_id="same") == first
    assert "started for this already" in (await decide(core, happened, "mention")).reason
    assert await core.states() == ["running"]


async def test_a_push_replaces_a_running_review_unless_the_quota_is_spent(core):
    for _ in range(2):
        await decide(core, push(), "pull_request", max_sessions_per_day=2)
    refused = await decide(core, push(), "pull_request", max_sessions_per_day=2)

    assert refused.blocked
    assert await core.states() == ["completed", "running"]


async def test_a_follow_up_is_dispatched_again_when_the_live_session_ends(core):
    live = await decide(core, comment(), "mention")
    feedback = await decide(core, comment(), "review_feedback", delivery_id="feedback")
    assert (feedback.session_id, feedback.put_off_by) == (None, live.session_id)

    await cancel(core, live)
    assert core.deliveries == ["feedback"]


@pytest.mark.parametrize(("trigger", "starts"), [("mention", True), ("review_feedback", False)])
async def test_a_paused_item_stops_only_automatic_triggers(core, trigger, starts):
    await core.db.write(repositories.update_item, REPOSITORY.id, 1, paused=True)
    assert bool((await decide(core, comment(), trigger)).session_id) is starts


async def test_a_chain_of_bots_stops_until_a_person_acts(core):
    async def by_bot():
        return await decide(core, comment(actor="other[bot]"), "mention")

    assert all([(await by_bot()).session_id for _ in range(MAX_BOT_STREAK)])
    assert "a person must act first" in (await by_bot()).reason
    await decide(core, comment(), "mention")
    assert (await by_bot()).session_id


async def test_attempts_to_fix_ci_are_limited(core):
    for _ in range(MAX_CI_FIXES):
        await cancel(core, await decide(core, failed_run(), "workflow_failure"))
    assert "has tried 3 times" in (await decide(core, failed_run(), "workflow_failure")).reason


async def test_hidden_text_holds_an_item_until_a_writer_mentions_the_agent(core):
    held = await decide(core, push(), "pull_request", hidden=True)
    assert (held.reason, held.blocked) == (HIDDEN_TEXT, True)

    assert (await decide(core, comment(), "mention", hidden=True)).session_id
    assert (await decide(core, push(), "pull_request", hidden=True)).session_id


async def test_plain_comments_share_one_row_and_keep_a_reason_for_each_agent(core):
    judged = dict.fromkeys((f"agent-{n:03}" for n in range(300)), NOT_MENTIONED)
    for name in ("first", "second", "second"):
        happened = comment()
        delivery = Delivery(id=name, name="", action="", content=happened, received_at=NOON)
        await core.db.write(deliveries.add, delivery)
        recorder = DecisionRecorder(core.lifecycle, Policy(), name, happened, 1)
        await core.db.write(recorder.record, judged, None)
        await core.db.write(deliveries.set_outcome, name, "No agent started.")

    async def stored():
        await core.db.write(expiry.remove_unused_reasons, now())
        both = (tables.decisions, tables.reason_sets)
        return await core.db.read(lambda db: [len(db.execute(t.select()).all()) for t in both])

    assert await stored() == [0, 1]
    history = await core.db.read(deliveries.history, REPOSITORY.id, 1, 10)
    reasons = [{each.agent: each.reason for each in decided} for _, decided in history]
    assert reasons == [dict.fromkeys(judged, NOT_MENTIONED.reason)] * 2

    await core.db.write(expiry.empty_deliveries, "system", now())
    assert await stored() == [0, 0]
