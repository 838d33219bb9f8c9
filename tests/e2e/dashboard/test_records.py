"""What editing a stored agent or connector does to everything that depends on it."""

import html
import json

from repocrew.simulator.model import call, say
from repocrew.store import records
from tests.support.api import Api, fields, scope_of
from tests.support.site import agent, bot_comments

URL = "https://models.invalid/v1"


async def test_a_new_host_drops_no_credential_without_a_word(site, maintainer):
    api, scope = Api(site), scope_of(await site.repo())
    stored = await api.store("connector", scope, name="own", base_url=URL, api_key="a-stored-key")
    path, moved = f"/connectors/{stored['id']}", {"name": "own", "base_url": "https://b.invalid/v1"}

    refused = await maintainer.post(path, **moved)
    assert refused.status == 422 and "never sent to another host" in refused.text
    assert await api.get(path) == stored

    assert (await maintainer.post(path, **moved, remove="api_key")).status == 303
    assert not (await api.get(path))["has_api_key"]

    # A tab that still shows the old host must not send its key to the new one.
    original = json.dumps({"base_url": [URL]})
    stale = await maintainer.post(path, name="own", base_url=URL, api_key="k", original=original)
    assert stale.status == 409
    assert not (await api.get(path))["has_api_key"]


async def test_agents_that_lose_their_connector_are_named_and_do_not_start(site, visitor):
    api, org = Api(site), "connector-owners"
    shared = await site.maintainer.create_repo(".github", org=org)
    await shared.push("main", {"shared-agents/guard.md": agent(locked="true", provider="private")})
    repo = await site.repo(org=org, loose=agent(provider="private"))
    await site.idle()
    connector = await api.store("connector", f"org:{org}", name="private", base_url=URL)
    await api.store("agent", f"org:{org}", handle="auditor", provider="private", locked=True)
    await api.store("agent", scope_of(repo), handle="plain", provider="private")
    operator, path = await visitor(site.server), f"/connectors/{connector['id']}"
    await operator.sign_in()

    before = await operator.get(path)
    after = await operator.get((await operator.post(path, name="renamed", base_url=URL)).location)

    for answer in (before, after):
        assert "start without it: `auditor`, `guard`, `plain`." in answer.words
        assert "get the default instead: `loose`." in answer.words
    assert "It does not start." in (await operator.get(f"/agents?scope=org:{org}")).words
    await repo.open_issue("A question", "@auditor @guard @plain hello")
    await site.idle()
    assert (await site.sessions(repo), site.model.requests) == ([], [])
    reasons = await site.reasons(repo, 1)
    assert all("no connector named" in reasons[a] for a in ("guard", "plain"))
    # Nor may the repository fill the gap with a connector of its own.
    await api.store("connector", scope_of(repo), name="private", base_url=URL)
    await api.start(repo, "auditor", 409)


async def test_a_waiting_session_does_not_go_on_at_another_endpoint(site):
    site.script(call("post_comment", body="Hello"), say("Done."))
    repo, api = await site.repo(), Api(site)
    spec = {"name": "short-lived", "base_url": site.model.url, "default_model": "scripted"}
    connector = await api.store("connector", "system", **spec)
    await api.store(
        "agent", scope_of(repo), handle="asker", provider="short-lived", approval="all_writes"
    )
    await repo.open_issue("A question")
    session = await api.reaches(await api.start(repo, "asker", number=1), "waiting_approval")

    await api.send("DELETE", f"/connectors/{connector['id']}", 204)
    await api.post(f"/sessions/{session['id']}/approve")

    assert "no connector named `short-lived`" in (await api.reaches(session))["reason"]
    assert len(site.model.requests) == 1


async def test_the_test_button_reports_what_the_doctor_would(site, visitor):
    api, operator = Api(site), await visitor(site.server)
    await operator.sign_in()
    spec = {"name": "tested", "base_url": site.model.url, "default_model": "scripted"}
    path = f"/connectors/{(await api.store('connector', 'system', **spec))['id']}"

    for reply, said in (
        (call("report", status="ready"), "works: scripted at 'tested' calls tools."),
        (say("Hello."), "called no tool. Check these fields: Default model."),
    ):
        site.script(reply)
        answer = await operator.post(f"{path}/test")
        assert said in (await operator.get(answer.location)).words
    await api.send("DELETE", path, 204)


async def test_notes_follow_a_renamed_agent_and_an_erased_one_is_not_sent_again(site, maintainer):
    api, org = Api(site), "note-keepers"
    repo = await site.repo(org=org)
    shadowed = await site.repo(org=org, keeper=agent(memory="project"))
    stored = await api.store("agent", f"org:{org}", handle="keeper", memory="project")
    note = 'Deploys need "blue" first,\nthen green.'
    site.script(call("remember", text=note), call("remember", text="Tabs."), say("Done."))
    await api.run(repo, "keeper")
    await api.run(shadowed, "keeper")

    await api.put(f"/agents/{stored['id']}", spec=stored["spec"] | {"handle": "librarian"})

    owners = {
        (m["repository"], m["agent"])
        for m in (await api.get("/memories", scope=f"org:{org}"))["memories"]
    }
    assert owners == {(repo.full_name, "librarian"), (shadowed.full_name, "keeper")}
    filtered = await maintainer.get(f"/memory?scope={scope_of(repo)}&agent=@Librarian")
    assert "Tabs." in filtered.text
    assert "No note matches" in (await maintainer.get("/memory?agent=@nobody")).text

    # This session has the note both in its prompt and in a call of its own.
    session = await api.run(repo, "librarian")
    assert "blue" in site.model.requests[-1].prompt
    for each in (await api.get("/memories", scope=scope_of(repo)))["memories"]:
        if each["text"] == note:
            await maintainer.post(f"/memory/{each['id']}/delete")
    await api.post(f"/sessions/{session['id']}/continue", prompt="Go on.")
    await api.reaches(session)
    sent = json.dumps(site.model.requests[-1].messages)
    assert "Go on." in sent and "Tabs." in sent
    assert "blue" not in sent and "green" not in sent


async def test_an_avatar_must_be_a_web_address_unless_it_is_stored_already(site, maintainer):
    repo, api = await site.repo(), Api(site)
    for avatar in ("javascript:alert(1)", "data:image/png,x", "//a.invalid/x", "https://", "a.png"):
        refused = await api.store("agent", scope_of(repo), 422, handle="old", avatar=avatar)
        assert fields(refused) == ["avatar"]
    stored = await api.store("agent", scope_of(repo), handle="old", avatar="https://a.invalid/x")
    spec, path = stored["spec"] | {"avatar": "javascript:alert(1)"}, f"/agents/{stored['id']}"
    record = await site.db.read(records.find, "agent", stored["id"])
    await site.db.write(records.replace, record.model_copy(update={"spec": spec}))

    await api.put(path, spec=spec)
    form = await maintainer.get(path)
    original = form.find(r'name="original" value="([^"]+)"')
    untouched = [(name, text) for name, texts in json.loads(original).items() for text in texts]
    sent = [*untouched, ("csrf", form.csrf), ("original", original)]
    assert (await maintainer.send("POST", path, data=sent)).status == 303
    assert (await api.get(path))["spec"] == spec

    await repo.open_issue("A question", "@old hello")
    await site.idle()
    pages = [await maintainer.get(each) for each in (path, "/agents", f"/repos/{repo.full_name}")]
    [comment] = await bot_comments(repo, 1)
    assert not any("javascript" in html.unescape(t) for t in (comment, *(p.text for p in pages)))
