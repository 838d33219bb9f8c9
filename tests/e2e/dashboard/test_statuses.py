"""A status says what is true."""

import re
from datetime import timedelta

import pytest

from repocrew.simulator.model import call, say
from repocrew.store.database import now
from tests.support.api import Api, repocrew, scope_of
from tests.support.site import Held, agent


async def test_a_session_whose_pull_request_was_refused_is_incomplete(site, maintainer):
    site.script(
        call("write_file", path="a.txt", content="a"), call("commit", message="Add"), say("Done.")
    )
    repo, api = await site.repo(coder=agent(kind="code", approval="commits")), Api(site)
    session = await api.start(repo, "coder")
    for answer in ("approve", "reject"):
        await api.reaches(session, "waiting_approval")
        await api.post(f"/sessions/{session['id']}/{answer}")
    ended = await api.reaches(session)

    assert (ended["conclusion"], ended["incomplete"]) == ("success", True)
    page = await maintainer.get(f"/sessions/{session['id']}")
    assert "No pull request was opened for its commits" in page.words
    for answer in (page, await maintainer.get(f"/?scope={scope_of(repo)}")):
        assert "Incomplete" in answer.words and ">Success</span>" not in answer.text


async def test_nothing_is_green_if_github_refused_the_pull_request_or_the_review(site, maintainer):
    site.script(
        coder=[
            call("write_file", path="a.txt", content="a"),
            call("commit", message="Add"),
            say("Done."),
        ],
        reviewer=[call("submit_review", body="Fine."), say("Done.")],
    )
    repo = await site.repo(coder=agent(kind="code", approval="none"), reviewer=agent(kind="review"))
    await repo.push("topic", {"b.txt": "b"})
    await repo.open_pull("topic")
    api = Api(site)

    for handle, path, number in (("coder", "/pulls", None), ("reviewer", "/pulls/1/reviews", 1)):
        await site.maintainer.fault("POST", repo.path + path, 422)
        session = await api.run(repo, handle, number=number)

        page = await maintainer.get(f"/sessions/{session['id']}")
        assert re.search(r'id="status".*?badge state (warn|bad)', page.text), handle


async def test_unknown_cost_is_no_zero_and_a_budget_without_a_price_warns(site, maintainer):
    repo, api = await site.repo(helper=agent()), Api(site)
    scope, warning = scope_of(repo), "No price is known for `scripted`"
    await api.run(repo, "helper")

    for path in ("/", "/usage"):
        words = (await maintainer.get(f"{path}?scope={scope}")).words
        assert "unknown" in words and "$0.00" not in words
    assert "tokens, unknown." in await repocrew(site, "usage", "--scope", scope)

    pages = f"/settings?scope={scope}", f"/repos/{repo.full_name}"
    assert not any([warning in (await maintainer.get(path)).words for path in pages])
    await api.configure(scope, cost_cents_per_day=500)
    assert all([warning in (await maintainer.get(path)).words for path in pages])


async def test_the_list_counts_a_delegates_tokens_once(site, maintainer):
    site.script(
        boss=[call("delegate", agent="aide", task="Look."), say("Done.")], aide=[say("Ok.")]
    )
    repo, api = await site.repo(boss=agent(tools="[delegate]"), aide=agent()), Api(site)
    await api.run(repo, "boss")

    aide, boss = (await api.get("/sessions", scope=scope_of(repo)))["sessions"]
    total = (await api.get("/usage", scope=scope_of(repo)))["total"]["tokens"]
    assert aide["own_usage"]["tokens"] + boss["own_usage"]["tokens"] == total
    assert boss["usage"]["tokens"] == total
    listed = (await maintainer.get(f"/?scope={scope_of(repo)}")).text
    thousands = re.findall(r'optional">([\d.]+)(k?)<', listed)
    assert sum(float(n) * (1000 if k else 1) for n, k in thousands) == pytest.approx(
        total, rel=0.01
    )


async def test_an_agent_is_ready_only_if_it_can_start(site, maintainer):
    repo, api = await site.repo(helper=agent(), closed=agent(trigger="{on: off}")), Api(site)

    async def page():
        return (await maintainer.get(f"/repos/{repo.full_name}")).words

    assert (await page()).count("Ready") == 1 and "its `trigger` is off" in await page()
    await api.run(repo, "helper")
    for name, value, reason in (
        ("enabled", False, "repocrew is paused here"),
        ("allowed_owners", ["another"], "is not in `allowed_owners`"),
        ("max_sessions_per_day", 1, "has used its 1 session for today"),
        ("tokens_per_day", 1, "tokens_per_day are spent"),
    ):
        await api.configure(scope_of(repo), **{name: value})
        assert reason in await page() and "Ready" not in await page()
        await api.configure(scope_of(repo), **{name: None})


async def test_a_session_says_what_it_waits_for_and_who_cancelled_it(site, maintainer):
    site.script(held := Held(say("Done.")))
    repo, api = await site.repo(helper=agent(concurrency=1)), Api(site)
    await repo.open_issue("A question")
    first = await api.start(repo, "helper", number=1)
    behind, limited = await api.start(repo, "helper", number=1), await api.start(repo, "helper")
    await held.reached()

    async def says(session, text):
        paths = f"/sessions/{session['id']}", f"/?scope={scope_of(repo)}"
        return all([text in (await maintainer.get(path)).words for path in paths])

    assert await says(behind, f"It waits for session {first['id']} of `helper`")
    assert await says(limited, "the `concurrency` of `helper` is 1")
    await maintainer.post(f"/sessions/{limited['id']}/cancel")
    assert await says(limited, "cancelled by maintainer")
    await maintainer.post("/settings/pause", scope=scope_of(repo))
    assert await says(first, "paused by maintainer")


async def test_a_rerun_and_its_original_link_to_each_other(site, maintainer):
    repo, api = await site.repo(helper=agent()), Api(site)
    first = f"/sessions/{(await api.run(repo, 'helper'))['id']}"

    second = (await maintainer.post(f"{first}/rerun")).location

    assert f'<dt>Rerun of</dt><dd><a href="{first}">' in (await maintainer.get(second)).text
    assert f'href="{second}"' in (await maintainer.get(first)).text


async def test_filters_take_numbers_and_handles_as_written_and_a_range_of_days(site, maintainer):
    repo, api = await site.repo(helper=agent()), Api(site)
    await repo.open_issue("The question", "@helper hello")
    await site.idle()
    scope, today, day = scope_of(repo), now().date(), timedelta(days=1)

    for query, is_listed in (
        ("number=%231&agent=@Helper", True),
        ("number=%232", False),
        (f"since={today}&until={today}", True),
        (f"since={today + day}", False),
        (f"until={today - day}", False),
    ):
        answer = await maintainer.get(f"/?scope={scope}&{query}")
        assert (answer.status, "The question" in answer.text) == (200, is_listed), query
    assert "issues.opened" in (await maintainer.get(f"/deliveries?scope={scope}&number=%231")).text

    earlier = await api.get(
        "/usage", scope=scope, since=str(today - 3 * day), until=str(today - day)
    )
    assert (len(earlier["by_day"]), earlier["by_agent"]) == (3, [])
    assert "helper" in (await maintainer.get(f"/usage?scope={scope}&since={today}")).words
    await api.get("/usage", 422, since=str(today), until=str(today - day))


@pytest.mark.slow
async def test_a_new_server_lists_what_is_left_and_forgets_an_uninstalled_repository(
    own_site, visitor
):
    site = await own_site(OPENAI_BASE_URL="", OPENAI_API_KEY="")
    api, operator = Api(site), await visitor(site.server)
    await operator.sign_in()

    async def left():
        return re.findall(r"To do (\w+)", (await operator.get("/")).words)

    assert await left() == ["Install", "Connect", "Receive", "Add", "Run"]
    repo = await site.repo(helper=agent())
    await site.idle()
    assert await left() == ["Connect", "Run"]
    assert "No model is configured" in (await operator.get(f"/repos/{repo.full_name}")).words
    await api.store(
        "connector",
        "system",
        name="own",
        base_url=site.model.url,
        is_default=True,
        default_model="scripted",
    )
    session = await api.run(repo, "helper")
    assert await left() == []

    installation = await repo.get("/installation")
    await site.maintainer.delete(f"/app/installations/{installation['id']}")
    await site.idle()
    for path in ("/usage?days=7", "/repos", "/settings"):
        assert f'"repo:{repo.full_name}"' not in (await operator.get(path)).text
    assert repo.full_name not in (await operator.get("/repos")).words
    assert (await operator.get(f"/repos/{repo.full_name}")).status == 404
    assert (await operator.get(f"/sessions/{session['id']}")).status == 200
    await api.post(f"/sessions/{session['id']}/rerun", 404)
