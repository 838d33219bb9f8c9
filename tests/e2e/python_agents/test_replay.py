"""After a pause or a crash, a Python agent runs again from the top."""

import pytest
from aiohttp import web

from repocrew.simulator.model import say
from tests.support.api import Api
from tests.support.factory import factory, run
from tests.support.site import Held, bot_comments
from tests.support.tls import Authority, tls_server


async def approve(repo):
    await repo.comment(1, "/crew approve")


@pytest.mark.slow
async def test_a_run_that_pauses_twice_and_is_killed_makes_each_call_once(own_site):
    site = await own_site()
    held = Held(say("late"))
    site.script(lambda request: say(request.prompt.upper()))
    body = """
        async def twice(word):
            first = await chat(word)
            await asyncio.sleep(0)
            return await chat(first + "!")

        words = await asyncio.gather(*map(twice, {"ab", "cd", "ef"}))
        await tools.create_issue(title=" ".join(sorted(words)), body=str(ctx.messages))
        await tools.label(add=[await chat("last")])
        return "All done."
    """
    files = factory(body, tools=["create_issue", "label"], approval="all_writes")
    repo = await site.repo(files)
    await repo.open_issue("It crashes")
    await site.idle()
    await repo.patch("/issues/1", title="Edited meanwhile")

    site.script(held)
    await approve(repo)
    await held.reached()
    await site.server.kill()
    held.release()
    await site.server.start()
    await site.idle()
    for _ in ("label", "reply"):
        assert [session.state for session in await site.sessions(repo)] == ["waiting_approval"]
        await approve(repo)
        await site.idle()

    [session] = await site.sessions(repo)
    assert session.conclusion == "success", session.reason
    # Only the request that the kill cut off is sent again.
    prompts = sorted(request.prompt for request in site.model.requests)
    assert prompts == ["AB!", "CD!", "EF!", "ab", "cd", "ef", "last", "last"]
    issues = {each["title"]: each["labels"] for each in await repo.get("/issues")}
    assert issues.keys() == {"Edited meanwhile", "AB! CD! EF!"}
    assert [label["name"] for label in issues["Edited meanwhile"]] == ["late"]
    writes = [(r["method"], r["path"]) for r in await site.maintainer.requests()]
    assert writes.count(("POST", f"/api/v3{repo.path}/issues/1/labels")) == 1
    assert "All done." in (await bot_comments(repo, 1))[-1]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("await tools.label(add=[os.urandom(8).hex()])", "label, and now it has other arguments"),
        (
            "await chat(os.urandom(8).hex())\nawait tools.label(add=['bug'])",
            "the model, and now it has other arguments",
        ),
    ],
)
async def test_a_replay_that_takes_another_path_fails(site, body, cause):
    repo, _ = await run(site, factory(body, tools=["label"], approval="all_writes"))

    await approve(repo)
    await site.idle()

    [session] = await site.sessions(repo)
    assert session.conclusion == "failure"
    assert f"factory.py:7: The replay took another path: call 1 was to {cause}" in session.reason
    assert (await repo.get("/issues/1"))["labels"] == []


async def test_a_replay_that_returns_early_fails(own_site, tmp_path):
    authority, orders = Authority(tmp_path), iter(["go", "stop"])
    site = await own_site(SSL_CERT_FILE=str(authority.file), REPOCREW_ALLOW_PRIVATE_NETWORKS="true")

    async def order(_):
        return web.Response(text=next(orders))

    async with tls_server(authority, order) as server:
        body = f"""
            from urllib.request import urlopen
            if urlopen("{server.url}").read() == b"go":
                await tools.close()
        """
        files = factory(body, tools=["close"], approval="all_writes", egress=[server.host])
        repo, _ = await run(site, files)
        await approve(repo)
        await site.idle()

    [session] = await site.sessions(repo)
    assert session.conclusion == "failure"
    assert "call 1 was to close, and now the code returns without it" in session.reason


async def test_a_continued_session_runs_anew_with_the_instruction(site):
    site.script(lambda request: say(f"Again: {'Once more' in request.prompt}."))
    repo, session = await run(site, factory("return await chat(ctx.messages)", max_turns=1))

    await Api(site).post(f"/sessions/{session.id}/continue", prompt="Once more")
    await site.idle()

    first, second = await bot_comments(repo, 1)
    assert "Again: False." in first
    assert "Again: True." in second
