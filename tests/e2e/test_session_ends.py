"""What limits a session, and what people see of it while it runs and when it ends."""

import asyncio
import json

import pytest

from repocrew.simulator.model import call, completion, http_error, say
from tests.support.api import Api, scope_of
from tests.support.reviewing import asked, check_of, open_change, review, reviewed
from tests.support.site import Held, agent, bot_comments, eventually

READ = call("read_file", path="README.md")


def was_told_to_finish(site):
    return ["This is your last turn" in request.text for request in site.model.requests]


def costly_read(prompt_tokens):
    function = {"name": "list_files", "arguments": "{}"}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 100}
    return completion({"tool_calls": [{"type": "function", "function": function}]}, usage=usage)


async def endings(site, repo):
    return [each.conclusion or each.state for each in await site.sessions(repo)]


async def test_the_turn_budget_ends_a_session_after_a_warning(site):
    site.script(READ)
    repo = await asked(site, {"max_turns": 3})

    [comment] = await bot_comments(repo, 1)
    assert was_told_to_finish(site) == [False, False, True]
    assert "Incomplete: out of budget" in comment
    assert await endings(site, repo) == ["budget_exceeded"]


async def test_an_answer_on_the_last_turn_succeeds_and_carries_the_receipt(site):
    site.script(READ, say("Just in time."))
    repo = await asked(site, {"max_turns": 2})

    [comment], [session] = await bot_comments(repo, 1), await site.sessions(repo)
    facts = ["Just in time.", "`helper`", session.origin.commit, f"Tokens: {session.tokens:,}"]
    facts += ["Cost: unknown", "Time: ", "Stopped: ", "told to finish"]
    assert [each for each in facts if each not in comment] == []
    assert session.conclusion == "success"


async def test_the_token_budget_counts_every_call(site):
    site.script(costly_read(9_900))
    repo = await asked(site, {"max_tokens": 25_000})

    [session] = await site.sessions(repo)
    assert was_told_to_finish(site) == [False, False, True]
    assert (session.conclusion, session.tokens) == ("budget_exceeded", 30_000)


async def test_an_agent_cannot_raise_the_operators_token_budget(site):
    site.script(costly_read(9_900))
    repo = await site.repo(helper=agent(max_tokens=100_000))
    await Api(site).configure(scope_of(repo), token_budget_per_session=25_000)

    await repo.open_issue("Costly", "@helper")
    await site.idle()

    [session] = await site.sessions(repo)
    assert (session.conclusion, session.tokens) == ("budget_exceeded", 30_000)


async def test_the_cost_budget_follows_the_models_prices(own_site):
    site = await own_site(REPOCREW_PRICES=json.dumps({"scripted": {"input": 1, "output": 1}}))
    site.script(costly_read(9_900))
    repo = await asked(site, {"max_cost_cents": 2})

    assert await endings(site, repo) == ["budget_exceeded"]
    assert was_told_to_finish(site) == [False, True]
    assert "Cost: $0.0200" in (await bot_comments(repo, 1))[0]


async def test_a_session_that_runs_out_of_time_says_so(site):
    site.script(Held(say("Never.")))
    repo = await site.repo(helper=agent())
    await Api(site).configure(scope_of(repo), max_session_minutes=0.01)

    await repo.open_issue("Slow", "@helper")
    await site.idle()

    assert await endings(site, repo) == ["timed_out"]
    assert "**Timed out.**" in (await bot_comments(repo, 1))[0]


@pytest.mark.parametrize(("of_agent", "of_repository"), [(1, 8), (0, 1)])
async def test_a_session_queues_for_a_slot_which_cancelling_frees(site, of_agent, of_repository):
    site.script(held := Held(say("Answered.")))
    repo = await site.repo(helper=agent(concurrency=of_agent))
    await Api(site).configure(scope_of(repo), max_concurrent_sessions=of_repository)
    await repo.open_issue("First", "@helper")
    await held.reached()
    await repo.open_issue("Second", "@helper")
    await site.dispatched()
    assert await endings(site, repo) == ["running", "queued"]

    site.script(say("Answered."))
    await repo.comment(1, "/crew cancel")
    await site.idle()

    assert await endings(site, repo) == ["cancelled", "success"]
    first = "".join(await bot_comments(repo, 1))
    assert ("**Cancelled.**" in first, "Answered." in first) == (True, False)


@pytest.mark.slow
async def test_long_work_has_one_status_comment_and_an_automatic_review_only_its_check(site):
    site.script(reviewer=[thinking := Held(review())], helper=[answering := Held(say("Because."))])
    pull_repo, head = await open_change(site)
    await thinking.reached()
    repo = await site.repo(helper=agent())
    await repo.open_issue("A question", "@helper why?")

    [status] = await eventually(lambda: repo.comments(1), "the status comment")
    assert "Working" in status["body"]
    assert [each["status"] for each in await pull_repo.check_runs(head)] == ["in_progress"]
    thinking.release()
    answering.release()
    await site.idle()

    edited, answer = await repo.comments(1)
    assert (edited["id"], "**Done.**" in edited["body"]) == (status["id"], True)
    assert "Because." in answer["body"]
    assert ["- Tokens" in each["body"] for each in (edited, answer)] == [False, True]
    assert await pull_repo.comments(1) == []


async def test_a_failure_is_folded_into_the_last_comment(site):
    site.script(call("post_comment", body="Looking."), http_error(403, "No credit."))
    repo = await asked(site)

    [comment] = await bot_comments(repo, 1)
    assert all(each in comment for each in ("Looking.", "**Failed.**", "No credit.", "Tokens:"))


async def test_a_failure_becomes_a_comment_if_github_refuses_the_check(site):
    site.script(http_error(403, "No credit."))
    await site.maintainer.fault("POST", "/check-runs$", 422, count=2)
    repo, head = await reviewed(site)

    assert await repo.check_runs(head) == []
    assert "No credit." in (await bot_comments(repo, 1))[0]


async def test_a_failure_that_someone_waits_for_is_in_the_conversation_too(site):
    site.script(http_error(403, "No credit."))
    repo, head = await reviewed(site, helper=agent())

    await repo.comment(1, "@helper why?")
    await site.idle()

    assert (await check_of(repo, head))[0] == "failure"
    assert "No credit." in (await bot_comments(repo, 1))[0]


async def test_the_server_answers_while_a_session_waits_for_its_model(site):
    site.script(slow=[held := Held(say("Late."))], quick=[say("Early.")])
    repo = await site.repo(slow=agent(), quick=agent())
    await repo.open_issue("Slow", "@slow")
    await held.reached()

    await repo.open_issue("Quick", "@quick")
    health, _ = await asyncio.gather(
        site.http.get(f"{site.server.url}/healthz"), eventually(lambda: bot_comments(repo, 2))
    )

    async with health:
        assert health.ok
    assert (await endings(site, repo))[0] == "running"
