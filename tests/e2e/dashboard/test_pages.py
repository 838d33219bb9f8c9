"""What the pages say, and how their forms take mistakes."""

import html
import io

import aiohttp

from repocrew.simulator.model import call
from tests.support.dashboard import PNG, api
from tests.support.site import agent


def words(answer):
    return html.unescape(answer.text)


async def test_sessions_are_filtered_and_paged(site, maintainer):
    site.script(asker=[call("post_comment", body="Hello")])
    repo = await site.repo(helper=agent(), asker=agent(approval="all_writes"))
    for title, handle in (("First", "helper"), ("Second", "asker"), ("Third", "helper")):
        await repo.open_issue(title, f"@{handle} hello")
        await site.idle()

    async def titles(query):
        text = (await maintainer.get(query)).text
        return [each for each in ("First", "Second", "Third") if f"<strong>{each}<" in text]

    here = f"/?scope=repo:{repo.full_name}"
    assert await titles(f"{here}&status=waiting_approval&agent=") == ["Second"]
    assert await titles(f"{here}&status=success&number=1") == ["First"]
    assert await titles(f"{here}&agent=helper&limit=1") == ["Third"]
    first_page = await maintainer.get(f"{here}&agent=helper&limit=1")
    assert await titles(first_page.find(r'rel="next" href="([^"]+)"')) == ["First"]
    assert "No session matches" in (await maintainer.get(f"{here}&agent=nobody")).text
    assert (await maintainer.get(f"{here}&path=x&text=%00&self=1")).status == 200
    for bad in ("number=x", "status=x", "cursor=x", "limit=0"):
        assert (await maintainer.get(f"{here}&{bad}")).status == 422


async def test_an_answer_to_a_request_that_is_gone_decides_nothing(site, maintainer):
    site.script(call("post_comment", body="Hello"))
    repo = await site.repo(asker=agent(approval="all_writes"))
    await repo.open_issue("A question", "@asker hello")
    await site.idle()
    [session] = await site.sessions(repo)

    answer = await maintainer.post(f"/sessions/{session.id}/reject", id="abcdef", note="Kept")

    assert answer.status == 409
    assert 'value="Kept"' in answer.text
    assert (await site.sessions(repo))[0].state == "waiting_approval"


async def test_a_repository_and_its_deliveries_explain_each_agent(site, maintainer):
    files = {"AGENTS.md": "Be brief.", ".claude/agents/helper.md": "Hidden."}
    repo = await site.repo(files, helper=agent(), typo=agent(aproval="none"))
    await repo.open_issue("A question", "@helper hello")
    await site.idle()
    [session] = await site.sessions(repo)

    crew = words(await maintainer.get(f"/repos/{repo.full_name}"))
    deliveries = words(await maintainer.get(f"/deliveries?scope=repo:{repo.full_name}"))

    assert ".github/agents/typo.md:2: Unknown key 'aproval'" in crew
    assert "<dt>Shadows</dt><dd>.claude/agents/helper.md" in crew
    assert ">AGENTS.md</a>" in crew
    assert f'href="/sessions/{session.id}"' in deliveries
    assert "Unknown key 'aproval'" in deliveries


async def test_a_refused_form_keeps_its_input_but_no_credential(site, maintainer):
    scope = f"repo:{(await site.repo()).full_name}"
    good = {"scope": scope, "name": "own", "base_url": "https://models.invalid/v1"}
    hidden = {"api_key": "never-echoed", "headers": "X-Team: never-echoed"}

    for field, text in (("base_url", "ftp://x"), ("prices", "small = 1"), ("context_window", "x")):
        answer = await maintainer.post("/connectors/new", **good | hidden | {field: text})
        assert answer.status == 422
        assert f'aria-invalid="true" aria-describedby="{field}-help"' in answer.text
        assert text in answer.text
        assert "never-echoed" not in answer.text
        assert "enter it once more" in answer.text
    for others in ("{", "[]", '{"tools": []}', '{"memory": "all"}', "[" * 5000):
        answer = await maintainer.post("/agents/new", scope=scope, handle="own", others=others)
        assert answer.status == 422
    assert (await api(site, "GET", f"/connectors?scope={scope}"))["connectors"] == []

    assert (await maintainer.post("/connectors/new", **good, **hidden)).status == 303
    assert (await maintainer.post("/connectors/new", **good)).status == 409
    [stored] = (await api(site, "GET", f"/connectors?scope={scope}"))["connectors"]
    await maintainer.post(f"/connectors/{stored['id']}", **good, remove="api_key")
    changed = await api(site, "GET", f"/connectors/{stored['id']}")
    assert (changed["has_api_key"], changed["header_names"]) == (False, ["X-Team"])


async def test_an_unusable_avatar_is_refused_with_the_cause(site, maintainer):
    scope = f"repo:{(await site.repo()).full_name}"
    stored = await api(site, "POST", "/agents", scope=scope, spec={"handle": "pictured"})

    for image, cause in (
        (b"<svg onload='alert(1)'/>", "must be a PNG"),
        (PNG + bytes(2_000_000), "must be under 1 MB"),
        (PNG + bytes(4_200_000), "must be under 1 MB"),
    ):
        form = aiohttp.FormData({"csrf": maintainer.csrf})
        form.add_field("image", io.BytesIO(image), filename="face.png")
        answer = await maintainer.send("POST", f"/agents/{stored['id']}/avatar", data=form)
        assert cause in answer.text


async def test_settings_only_tighten_and_a_pause_outlasts_saving_them(site, maintainer):
    scope = f"repo:{(await site.repo()).full_name}"

    async def own_values():
        return (await api(site, "GET", f"/settings?scope={scope}"))["spec"]

    refused = await maintainer.post("/settings", scope=scope, max_turns="101", banned_users="a")
    assert (refused.status, await own_values()) == (422, {})
    assert "may only tighten" in refused.text

    await maintainer.post("/settings/pause", scope=scope)
    await maintainer.post("/settings", scope=scope, max_turns="5", allow_commands="false")
    assert await own_values() == {"enabled": False, "max_turns": 5, "allow_commands": False}
    assert "Agents are paused" in (await maintainer.get(f"/?scope={scope}")).text

    await maintainer.post("/settings/resume", scope=scope)
    await maintainer.post("/settings", scope=scope, max_turns="", allow_commands="false")
    assert await own_values() == {"allow_commands": False}
