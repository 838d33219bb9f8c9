"""Sessions over each protocol: across a kill, within their budgets, and while the model is busy."""

import asyncio
import re
from functools import partial

import pytest
from aiohttp import web

from repocrew.simulator.model import call, completion, http_error, say
from tests.support.api import Api, scope_of
from tests.support.model_calls import PROTOCOLS
from tests.support.reviewing import asked, open_change
from tests.support.site import ADMIN_TOKEN, Held, agent, bot_comments, eventually
from tests.support.stories import Fix, Review, Stories

READ = call("read_file", path="README.md")


@pytest.mark.slow
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_review_and_a_fix_go_on_after_a_kill(own_site, protocol):
    site = await own_site(REPOCREW_MODEL_PROTOCOL=protocol)
    stories = Stories(site)
    told = [await stories.new(kind) for kind in (Review, Fix)]
    held = [story.hold(1) for story in told]
    playing = asyncio.gather(*(story.play() for story in told))
    await asyncio.gather(*(each.reached() for each in held))
    before = {each.prompt_json for each in site.model.requests if each.turn == 1}

    await site.server.kill()
    site.model.requests.clear()
    for each in held:
        each.release()
    await site.server.start()
    await playing
    await site.idle()

    assert before <= {each.prompt_json for each in site.model.requests}
    assert {each.protocol for each in site.model.requests} == {protocol}
    assert all(("Thought" in each) == (protocol != "chat") for each in before)
    for story in told:
        await story.check(repeated_calls=1)
        [session] = await site.sessions(story.repo)
        events = await Api(site).get(f"/sessions/{session.id}/events")
        answers = [
            each["step"]["answer"] for each in events["events"] if each["step"]["kind"] == "answer"
        ]
        lost = session.tokens - sum(a["prompt_tokens"] + a["completion_tokens"] for a in answers)
        assert lost == answers[1]["prompt_tokens"]
        assert "Thought" not in str(events)


@pytest.mark.slow
async def test_anthropics_variables_make_the_default_connector_and_its_protocol_may_change(
    own_site,
):
    site = await own_site()
    site.script(READ, held := Held(say("Read.")))
    repo = await site.repo(helper=agent(kind="chat"))
    await repo.open_issue("A question", "@helper why?")
    await held.reached()

    site.server.env |= {
        "OPENAI_BASE_URL": "",
        "OPENAI_API_KEY": "",
        "ANTHROPIC_API_KEY": "its-own-key",
    }
    site.server.env["ANTHROPIC_BASE_URL"] = site.model.url.removesuffix("/v1")
    await site.server.restart()
    held.release()
    await site.idle()

    last = site.model.requests[-1]
    assert (last.protocol, last.headers["X-Api-Key"]) == ("anthropic", "its-own-key")
    assert "# A project" in last.last_result
    assert "Read." in (await bot_comments(repo, 1))[-1]


async def test_cached_tokens_count_a_tenth_and_are_priced_without_any_setting(site):
    def cached(reply):
        usage = {"prompt_tokens": 10_000, "completion_tokens": 10}
        return completion(reply, usage=usage | {"prompt_tokens_details": {"cached_tokens": 9000}})

    read = {"function": {"name": "read_file", "arguments": '{"path": "README.md"}'}}
    site.script(*[cached({"tool_calls": [read]})] * 3, cached({"content": "Read."}))
    repo = await asked(site, {"model": "gpt-4.1", "max_tokens": 12_000})

    [comment] = await bot_comments(repo, 1)
    assert "last turn" not in site.model.requests[-1].text
    # Each of four calls has 1,000 tokens at $2, 9,000 at $0.50 and 10 at $8 a million.
    assert "Tokens: 40,040 (90% cached)\n- Cost: $0.0263" in comment


async def test_a_cancelled_call_counts_by_estimate_and_a_refused_one_does_not(site):
    replies = iter([http_error(503, "Busy.")])
    site.script(lambda _: next(replies, None) or asyncio.Future())
    repo = await site.repo(helper=agent(kind="chat", model="gpt-4.1"))
    await repo.open_issue("A question", "@helper why?")
    await eventually(lambda: len(site.model.requests) == 2, "the second request")
    [session] = await site.sessions(repo)

    shown = await Api(site).get(f"/sessions/{session.id}")
    await repo.comment(1, "/crew cancel")
    await site.idle()

    assert "Waiting for the model gpt-4.1" in shown["waiting_for"] and "503" in shown["waiting_for"]
    [session] = await site.sessions(repo)
    tokens = site.model.requests[1].size // 4
    assert (session.conclusion, session.tokens) == ("cancelled", tokens)
    assert session.cost_cents == pytest.approx(tokens * 2 / 10_000)


async def test_a_session_moves_down_its_list_of_models_and_stays_there(site):
    def respond(request):
        if request.body["model"] == "retired":
            return http_error(404, "The model does not exist.")
        return say("Read.") if request.results else READ

    site.script(respond)
    repo = await asked(site, {"model": "[retired, current]"})

    assert [each.body["model"] for each in site.model.requests] == ["retired", "current", "current"]
    [comment] = await bot_comments(repo, 1)
    assert "Read." in comment and "from the model retired to current" in comment


async def test_a_session_that_outgrows_a_cutting_endpoint_is_compacted(site):
    turns = iter(range(12))

    def ollama(request):
        usage = {"prompt_tokens": min(request.size // 4, 8192), "completion_tokens": 5}
        if request.size // 4 > 10_000:
            return completion({"content": "Guessed."}, usage=usage)
        read = {"function": {"name": "read_file", "arguments": '{"path": "long.txt"}'}}
        reply = {"content": "Read."} if next(turns, None) is None else {"tool_calls": [read]}
        return completion(reply, usage=usage)

    site.script(ollama)
    repo = await asked(site, files={"long.txt": f"{'word ' * 10}\n" * 100})

    [comment] = await bot_comments(repo, 1)
    assert "Read." in comment and "Earlier turns were removed" in site.model.requests[-1].text


@pytest.mark.slow
async def test_the_check_and_the_status_say_what_a_session_waits_for(own_site):
    site = await own_site(REPOCREW_MODEL_WAIT_SECONDS="600")
    site.script(http_error(429, "Slow down, @stranger."))
    pull_repo, head = await open_change(site)
    issue_repo = await site.repo(helper=agent(kind="chat"))
    await issue_repo.open_issue("A question", "@helper why?")

    async def waiting_check():
        return [c for c in await pull_repo.check_runs(head) if "Waiting" in c["output"]["title"]]

    await asyncio.sleep(18)
    [status] = await eventually(partial(bot_comments, issue_repo, 1), "a status")
    [check] = await eventually(waiting_check, "the check to say so")

    for text in (status, check["output"]["summary"]):
        assert "Waiting for the model scripted" in text and "429" in text
    assert (check["status"], " @stranger" in status) == ("in_progress", False)


@pytest.mark.slow
async def test_only_the_operators_connectors_use_the_proxy(own_site, aiohttp_server):
    async def relay(request):
        return web.json_response(completion({"content": "By proxy."}).body)

    app = web.Application()
    app.router.add_post("/{path:.*}", relay)
    proxy = await aiohttp_server(app)
    site = await own_site(
        HTTP_PROXY=f"http://127.0.0.1:{proxy.port}",
        NO_PROXY="127.0.0.1",
        REPOCREW_MODEL_PROXY="true",
        REPOCREW_ALLOW_PRIVATE_NETWORKS="true",
    )
    site.script(say("Direct."))
    connector = {"base_url": site.model.url.replace("127.0.0.1", "localhost"), "default_model": "m"}
    providers = {"ours": "ours", "theirs": "theirs", "exempt": "default"}
    repo = await site.repo(**{h: agent(kind="chat", provider=p) for h, p in providers.items()})
    await site.idle()
    await Api(site).store("connector", "system", name="ours", **connector)
    await Api(site).store("connector", scope_of(repo), name="theirs", **connector)

    for handle in providers:
        await repo.open_issue("A question", f"@{handle} why?")
    await site.idle()

    comments = [(await bot_comments(repo, number))[0] for number in (1, 2, 3)]
    assert [("By proxy." in c, "Direct." in c) for c in comments] == [
        (True, False),
        (False, True),
        (False, True),
    ]


async def test_a_session_that_waits_for_its_model_stops_asking_once_paused(site):
    site.script(held := Held(http_error(503, "Busy.")))
    repo = await site.repo(helper=agent(kind="chat"))
    await repo.open_issue("A question", "@helper why?")
    await held.reached()

    await Api(site).configure(scope_of(repo), enabled=False)
    held.release()
    await site.idle()

    [session] = await site.sessions(repo)
    assert (session.conclusion, len(site.model.requests)) == ("cancelled", 1)


async def test_the_counter_of_tokens_does_not_fall_when_an_estimate_is_refunded(site):
    async def counted():
        authorized = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        async with site.http.get(f"{site.server.url}/metrics", headers=authorized) as response:
            return float(re.search(r"^repocrew_tokens_total (.+)", await response.text(), re.M)[1])

    site.script(held := Held(http_error(401, "No.")))
    repo = await site.repo(helper=agent(kind="chat"))
    await repo.open_issue("A question", "@helper why?")
    await held.reached()
    during = await counted()
    held.release()
    await site.idle()

    [session] = await site.sessions(repo)
    assert (session.tokens, await counted()) == (0, during)
