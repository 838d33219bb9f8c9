from dataclasses import replace
from types import SimpleNamespace

import pytest

from repocrew.catalog import Crew
from repocrew.sessions.permission import look_up_requester
from repocrew.sessions.rerun import rerun_request
from repocrew.sessions.start import NotStarted
from repocrew.settings import Policy
from repocrew.store.models import Standing
from tests.support.core import request
from tests.support.events import REPOSITORY, definition, event, issue

VALID = request()
OUTSIDER = Standing(person="stranger", restricted=True)
GATED = definition(trigger={"on": "label", "label": "ok"})

REFUSED = {
    "it is disabled": (request(definition(enabled=False)), {}),
    "it has an error: bad": (replace(VALID, member=replace(VALID.member, errors=("bad",))), {}),
    "its `trigger` is off": (request(definition(trigger={"on": "off"})), {}),
    "only on items labelled `ok`": (request(GATED), {}),
    "it needs write access": (request(role="triage"), {}),
    "not in its `allowed_callers`": (
        replace(VALID, requester=replace(VALID.requester, is_allowed_caller=False)),
        {},
    ),
    "maintainer is banned": (VALID, {"banned_users": ["maintainer"]}),
    "owner is not in allowed_owners": (VALID, {"allowed_owners": ["another"]}),
    "paused": (VALID, {"enabled": False}),
}


async def test_a_valid_request_gets_one_round(core):
    session_id = await core.start()
    assert (await core.states(), core.rounds) == (["running"], [(session_id, 1)])


@pytest.mark.parametrize("reason", REFUSED)
async def test_each_rule_refuses_all_but_a_trial(core, reason):
    wanted, settings = REFUSED[reason]
    with pytest.raises(NotStarted, match=reason):
        await core.start(wanted, Policy(**settings))
    assert (await core.states(), core.rounds) == ([], [])

    await core.start(wanted, Policy(**settings), trial=True)
    assert await core.states() == ["running"]


async def test_quotas_count_the_repository_and_each_outsider(core):
    policy = Policy(max_sessions_per_day=2, outsider_sessions_per_day=1)
    await core.start(request(standing=OUTSIDER), policy)
    with pytest.raises(NotStarted, match="stranger has used the 1 session that"):
        await core.start(request(standing=OUTSIDER), policy)
    await core.start(VALID, policy)
    with pytest.raises(NotStarted, match="repository has used its 2 sessions"):
        await core.start(VALID, policy)


async def test_a_delegate_inherits_its_callers_limits(core):
    caller = await core.start(request(definition(handle="boss", approval="all_writes")))
    child = await core.get(await core.start(request(callers=(caller,))))
    assert (child.parent_id, child.definition.approval) == (caller, "all_writes")


@pytest.mark.parametrize(
    ("trigger", "admin_token", "allowed"),
    [("api", False, False), ("api", True, True), ("pull_request", False, True)],
)
async def test_who_passes_allowed_callers(trigger, admin_token, allowed):
    agent = definition(allowed_callers=["someone-else"])
    asked = {"login": "maintainer", "role": "admin", "trigger": trigger, "item": None}
    found = await look_up_requester(None, REPOSITORY, agent, **asked, admin_token=admin_token)
    assert found.is_allowed_caller is allowed


async def rerun(core, session_id, agent):
    crew = Crew("newer-commit", (request(agent).member,), Policy(), None)
    services = SimpleNamespace(db=core.db, github=None)
    session = await core.get(session_id)
    wanted = await rerun_request(services, crew, session, login="colleague", role="write")
    return await core.get(await core.start(wanted))


@pytest.mark.parametrize(
    ("standing", "person"), [(Standing(person="maintainer"), "colleague"), (OUTSIDER, "stranger")]
)
async def test_a_rerun_takes_the_same_event_and_the_agent_as_it_is_now(core, standing, person):
    first = request(standing=standing, bot_streak=3, commit="older-commit")
    first_id = await core.start(first)
    with pytest.raises(NotStarted, match="has not finished"):
        await rerun(core, first_id, definition())
    await core.db.write(core.lifecycle.cancel, first_id, "Enough.")

    again = await rerun(core, first_id, definition(description="Edited"))

    origin = again.origin
    assert (origin.event, again.definition.description) == (first.origin.event, "Edited")
    assert (origin.commit, origin.bot_streak, origin.rerun_of) == ("newer-commit", 0, first_id)
    assert origin.standing == standing.model_copy(update={"person": person})


async def test_a_rerun_obeys_a_label_rule_that_was_added_since(core):
    first_id = await core.start(request(happened=event("manual", item=issue())))
    await core.db.write(core.lifecycle.cancel, first_id, "Enough.")
    with pytest.raises(NotStarted, match="labelled `ok`"):
        await rerun(core, first_id, GATED)
