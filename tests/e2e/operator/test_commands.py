"""The commands that drive the API."""

import asyncio
import json

from repocrew.simulator.model import call, say
from tests.support.api import repocrew, scope_of
from tests.support.site import ADMIN_TOKEN, agent, free_port

UNRULY = "Plain\x1b[2J\x1b]0;title\x07\x9b31m\r[bold]text[/bold]\u202e"


def is_plain_text(output):
    return all(line.isprintable() for line in output.split("\n"))


async def test_an_agent_file_is_stored_and_listed(site, api, org, tmp_path):
    repo = await site.repo(org=org, helper=agent(kind="chat"))
    file = tmp_path / "reviewer.md"
    text = agent("Be strict.", kind="review", model="large", trigger="{on: everyone}")
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    made = json.loads(await repocrew(site, "agent", "create", file, f"--scope=org:{org}", "--json"))
    listed = await repocrew(site, "agent", "list", repo.full_name)

    assert (made["spec"]["trigger"]["on"], made["spec"]["instructions"]) == (
        "everyone",
        "Be strict.",
    )
    assert [line.split()[:4] for line in listed.splitlines()] == [
        ["HANDLE", "KIND", "SOURCE", "MODEL"],
        ["helper", "chat", "file", "-"],
        ["reviewer", "review", "org", "large"],
    ]
    file.write_text(agent(permissionMode="dontAsk"))
    assert "only a file can" in await repocrew(site, "agent", "update", made["id"], file, code=1)
    (spec := tmp_path / "spec.json").write_text(
        json.dumps({"handle": "new", "instructions": UNRULY})
    )
    await repocrew(site, "agent", "update", made["id"], spec)
    assert is_plain_text(await repocrew(site, "agent", "show", made["id"]))
    await repocrew(site, "agent", "delete", made["id"])
    await api.get(f"/agents/{made['id']}", 404)


async def test_a_session_is_watched_and_approved_and_its_text_stays_text(site, api):
    text = f"{UNRULY}\nSession 1: success."
    site.script(call("post_comment", body=text), say(text))
    repo = await site.repo(helper=agent(approval="all_writes"))
    await repo.open_issue(UNRULY)
    starting = "session", "start", repo.full_name, "helper", "--number=1", "--json"
    session = json.loads(await repocrew(site, *starting))
    watching = asyncio.create_task(repocrew(site, "session", "watch", session["id"]))
    await api.reaches(session, "waiting_approval")

    shown = await repocrew(site, "session", "show", session["id"])
    await repocrew(site, "session", "approve", session["id"])
    watched = await watching
    listed = await repocrew(site, "session", "list", repo.full_name)

    for output in (shown, watched, listed):
        assert is_plain_text(output) and "Plain" in output
    assert "asks to approve post_comment" in shown and "\nSession 1: success." not in shown
    assert "Approved by the operator." in watched
    assert watched.splitlines()[-1].startswith(f"Session {session['id']}: success.")
    assert "ended already" in await repocrew(site, "session", "cancel", session["id"], code=1)
    assert "helper: not started" in await repocrew(site, "why", f"{repo.full_name}#1")
    assert "In all: 1 session," in await repocrew(site, "usage", "--scope", repo.full_name)


async def test_keys_come_from_standard_input_and_are_never_shown(site, api, org):
    scope, repo = f"--scope=org:{org}", await site.repo(helper=agent(provider=org))
    creating = "connector", "create", org, site.model.url, "--key", "--header=X-Team", "--json"
    made = json.loads(await repocrew(site, *creating, stdin="typed-key-1\r\ntyped-header\n"))
    await repocrew(site, "connector", "update", made["id"], "default_model=large")
    for host in ("a.invalid", "b.invalid"):
        await repocrew(site, "secret", "set", "TOKEN", "--host", host, scope, stdin="typed-value")

    await api.run(repo, "helper")
    connectors = await repocrew(site, "connector", "list")
    secrets = await repocrew(site, "secret", "list", scope)
    await repocrew(site, "connector", "delete", made["id"])

    [request] = site.model.requests
    sent = request.body["model"], request.headers["Authorization"], request.headers["X-Team"]
    assert sent == ("large", "Bearer typed-key-1", "typed-header")
    assert "b.invalid" in secrets and "a.invalid" not in secrets
    assert made["id"] in connectors and "typed-" not in connectors + secrets


async def test_settings_pause_and_resume(site, api, org):
    repo = await site.repo(org=org)
    here, wider = f"--scope={scope_of(repo)}", f"--scope=org:{org}"

    await repocrew(site, "settings", "set", "max_turns=5", "banned_users=a,b", here)
    refused = await repocrew(site, "settings", "set", "max_turns=500", here, code=1)
    await repocrew(site, "pause", wider)
    assert "stays paused" in await repocrew(site, "resume", here, code=1)
    await repocrew(site, "resume", wider)

    assert refused.startswith("error: max_turns: ")
    now = await api.get("/settings", scope=scope_of(repo))
    assert now["spec"] == {"max_turns": 5, "banned_users": ["a", "b"]}
    assert now["effective"]["enabled"]


async def test_a_command_names_the_setting_that_it_lacks(site, tmp_path):
    nowhere = f"http://127.0.0.1:{free_port()}"
    for name, values in {
        "REPOCREW_ADMIN_TOKEN": (None, "wrong"),
        "REPOCREW_URL": (nowhere, site.model.url),
    }.items():
        for value in values:
            assert name in await repocrew(site, "usage", code=1, **{name: value})

    saved = f'REPOCREW_URL={site.server.url}/\r\nexport REPOCREW_ADMIN_TOKEN="{ADMIN_TOKEN}"\r\n'
    (tmp_path / ".env").write_bytes(saved.encode("utf-8-sig"))
    unset = {"REPOCREW_URL": None, "REPOCREW_ADMIN_TOKEN": None, "PORT": None}
    assert "max_turns" in await repocrew(site, "settings", "show", cwd=tmp_path, **unset)


async def test_a_session_is_rejected_continued_and_rerun_and_its_note_erased(site, api):
    asking = call("post_comment", body="May I?")
    site.script(call("remember", text=UNRULY), asking, say("Very well."), say("Once more."))
    repo = await site.repo(helper=agent(approval="all_writes", memory="project"))
    await repo.open_issue("A question")
    session = await api.reaches(await api.start(repo, "helper", number=1), "waiting_approval")
    notes = await repocrew(site, "memory", "list", repo.full_name, "--agent=helper")
    await repocrew(site, "memory", "erase", notes.splitlines()[1].split()[0])

    assert is_plain_text(notes) and "Plain" in notes
    assert (await api.get("/memories", scope=scope_of(repo)))["memories"] == []

    request = f"--request={session['approval']['id']}"
    await repocrew(site, "session", "reject", session["id"], "--note=Not now.", request)
    await api.reaches(session)
    assert "Not now." in site.model.requests[-1].results[-1]

    await repocrew(site, "session", "continue", session["id"], "--prompt=Go on.")
    await api.reaches(session, "waiting_approval")
    assert "Go on." in site.model.requests[-1].text
    await api.post(f"/sessions/{session['id']}/cancel")

    again = json.loads(await repocrew(site, "session", "rerun", session["id"], "--json"))
    assert again["id"] > session["id"] and again["number"] == 1


async def test_what_is_stored_is_shown_and_removed(site, api, org, tmp_path):
    scope = f"org:{org}"
    stored = await api.store("agent", scope, handle="stored")
    endpoint = {"name": "mine", "base_url": "https://a.invalid", "api_key": "a-hidden-key"}
    connector = await api.store("connector", scope, **endpoint)
    secret = await api.store("secret", scope, name="A", value="a-value", hosts=["a.invalid"])
    await api.configure(scope, max_turns=5)
    (image := tmp_path / "face.gif").write_bytes(b"GIF89a")

    agents, shown, *_ = await asyncio.gather(
        repocrew(site, "agent", "list", "--scope", scope),
        repocrew(site, "connector", "show", connector["id"]),
        repocrew(site, "agent", "avatar", stored["id"], image),
        repocrew(site, "secret", "delete", secret["id"]),
        repocrew(site, "settings", "unset", "max_turns", "--scope", scope),
    )

    assert agents.splitlines()[1].split() == ["stored", "custom", scope, "-", stored["id"]]
    assert ["has_api_key", "true"] in map(str.split, shown.splitlines())
    assert "a-hidden-key" not in shown
    assert (await api.get(f"/agents/{stored['id']}"))["avatar_url"].startswith("/avatars/")
    assert (await api.get("/secrets", scope=scope))["secrets"] == []
    assert (await api.get("/settings", scope=scope))["spec"] == {}
