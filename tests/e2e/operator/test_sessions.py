"""Starting, following and steering sessions through the API."""

import json

from repocrew.simulator.model import call, say
from tests.support.api import AUTHORIZED, fields, scope_of
from tests.support.site import Held, agent, bot_comments

EDIT = call("write_file", path="notes.txt", content="one\n" * 5000 + "last line\n")
COMMIT = call("commit", message="Add notes")


async def sent_events(response):
    fields = {}
    async for line in response.content:
        if name := (parts := line.decode().rstrip("\n").partition(": "))[0]:
            fields[name] = parts[2]
        else:
            yield fields["event"], fields.get("id"), json.loads(fields["data"])
            fields = {}


async def test_a_session_without_an_item_works_from_a_branch(site, api):
    reading = call("read_file", path="README.md")
    site.script(reading, call("record_verdict", verdict="fine"), say("It is a draft."))
    repo = await site.repo(helper=agent(tools="[read_file, record_verdict]"))
    await repo.push("drafts/next", {"README.md": "# A draft\n"})

    session = await api.run(repo, "helper", prompt="What is it?", ref="drafts/next")

    assert "What is it?" in site.model.requests[0].prompt
    assert "# A draft" in site.model.requests[1].last_result
    assert (session["conclusion"], session["verdict"]) == ("success", "fine")
    assert (session["answer"], session["title"]) == ("It is a draft.", "What is it?")
    assert session["usage"]["tokens"] > 0 and session["usage"]["cost_cents"] is None
    spent = await api.get("/usage", scope=scope_of(repo), days=2)
    totals = {"sessions": 1, "tokens": session["usage"]["tokens"], "cost_cents": 0}
    assert spent["total"] == totals
    assert spent["by_agent"] == [{"name": "helper", **totals}]
    assert spent["by_repository"] == [{"name": repo.full_name, **totals}]
    assert sum(day["tokens"] for day in spent["by_day"]) == totals["tokens"]


async def test_what_cannot_start_is_refused(site, api):
    repo = await site.repo(
        helper=agent(),
        disabled=agent(enabled="false"),
        broken=agent(kind="odd"),
        closed=agent(trigger="{on: off}"),
    )
    await repo.push("change", {"a.txt": "a"})
    await repo.open_pull("change")
    faults = [
        ("prompt", {"prompt": " "}),
        ("number", {"number": 99}),
        ("number", {"number": 2**40}),
        *(("ref", {"ref": ref}) for ref in ("nowhere", "../../x", "a b\0", "main~0")),
        ("ref", {"ref": "main", "number": 1}),
    ]

    for field, request in faults:
        assert fields(await api.start(repo, "helper", 422, **request)) == [field]
    assert fields(await api.start(repo, "nobody", 422)) == ["agent"]
    assert "disabled" in (await api.start(repo, "disabled", 409))["error"]
    assert "broken.md:2" in (await api.start(repo, "broken", 409))["error"]
    assert "off" in (await api.start(repo, "closed", 403))["error"]
    assert await site.sessions(repo) == []

    await api.configure(scope_of(repo), max_sessions_per_day=1)
    await api.run(repo, "file:helper", number=1, prompt="")
    assert "for today" in (await api.start(repo, "helper", 409))["error"]


async def test_an_outsiders_item_needs_approval_even_from_the_operator(site, api):
    site.script(EDIT, COMMIT, say("Done."))
    repo = await site.repo(coder=agent(kind="code", approval="none"))
    await repo.as_("outsider").open_issue("Please add notes")

    session = await api.reaches(await api.start(repo, "coder", number=1), "waiting_approval")

    path, request = f"/sessions/{session['id']}", session["approval"]
    assert request["tool"] == "commit"
    assert request["preview"].count("+one\n") == 5000 and "+last line" in request["preview"]
    await api.post(f"{path}/approve", 409, id="000000")
    await api.post(f"{path}/continue", 409, prompt="More.")
    await api.post(f"{path}/rerun", 409)
    assert [branch["name"] for branch in await repo.branches()] == ["main"]

    await api.post(f"{path}/approve", id=request["id"])
    session = await api.reaches(session)

    assert (session["conclusion"], session["approval"]) == ("success", None)
    assert (await repo.read("notes.txt", session["commits"][0])).endswith(b"last line\n")
    for verb in ("approve", "reject", "cancel"):
        await api.post(f"{path}/{verb}", 409)


async def test_a_rejection_carries_its_note_and_approving_all_asks_only_for_diffs(site, api):
    opening = call("open_pull_request", title="Notes", body="Some notes.")
    site.script(EDIT, COMMIT, call("commit", message="Add the notes"), opening, say("Done."))
    repo = await site.repo(coder=agent(kind="code", approval="commits"))
    session = await api.reaches(await api.start(repo, "coder"), "waiting_approval")

    await api.post(f"/sessions/{session['id']}/reject", note="Name them better.")
    await api.reaches(session, "waiting_approval")
    await api.post(f"/sessions/{session['id']}/approve", all=True)
    session = await api.reaches(session)

    assert "Name them better." in site.model.requests[2].last_result
    assert session["opened_pull"] == (await repo.pulls())[0]["number"]


async def test_a_cancelled_session_can_be_continued_and_run_again(site, api):
    site.script(held := Held(say("Too late.")))
    repo = await site.repo(helper=agent())
    await repo.open_issue("A question")
    first = await api.start(repo, "helper", number=1, prompt="First task.")
    path = f"/sessions/{first['id']}"
    await held.reached()

    assert (await api.post(f"{path}/cancel"))["conclusion"] == "cancelled"
    site.script(say("Second answer."))
    await api.post(f"{path}/continue", prompt="Second task.")
    continued = await api.reaches(first)
    await repo.push("main", {".github/agents/helper.md": agent("Be brief.")})
    again = await api.reaches(await api.post(f"{path}/rerun", 201))

    _, continuation, rerun = site.model.requests
    assert "First task." in continuation.text and "Second task." in continuation.text
    assert (continued["conclusion"], continued["answer"]) == ("success", "Second answer.")
    assert "Be brief." in rerun.system and "Second task." not in rerun.text
    assert again["id"] != first["id"] and again["number"] == 1
    assert not any("Too late." in body for body in await bot_comments(repo, 1))


async def test_the_stream_is_live_ends_with_the_session_and_resumes(site, api):
    site.script(call("list_files"), held := Held(say("One\u2028line.")))
    repo = await site.repo(helper=agent())
    path = f"/sessions/{(await api.start(repo, 'helper'))['id']}/events"
    streaming = AUTHORIZED | {"Accept": "text/event-stream"}

    live = []
    async with site.http.get(api.url + path, headers=AUTHORIZED) as response:
        async for name, number, data in sent_events(response):
            live.append((name, number, data))
            if name == "step" and data["step"]["kind"] == "result":
                await held.reached()
                held.release()
    async with site.http.get(api.url + path, headers=streaming | {"Last-Event-ID": "1"}) as again:
        resumed = [number async for name, number, _ in sent_events(again) if name == "step"]

    stored = (await api.get(path))["events"]
    assert [data for name, _, data in live if name == "step"] == stored
    assert [each["step"]["kind"] for each in stored[:3]] == ["prompt", "answer", "result"]
    assert (live[-1][0], live[-1][2]["conclusion"]) == ("end", "success")
    assert resumed == [str(each["sequence"]) for each in stored[2:]]
    await api.send("GET", "/sessions/999999/events", 404, streaming)


async def test_deliveries_say_why_and_notes_can_be_erased(site, api):
    site.script(call("remember", text="Tabs are preferred."), say("Noted."))
    repo = await site.repo(helper=agent(memory="project"), other=agent())
    await repo.open_issue("Unrelated")
    await repo.open_issue("A question", "@helper well?")
    await site.idle()

    found = (await api.get("/deliveries", scope=scope_of(repo), number=2))["deliveries"]
    [note] = (await api.get("/memories", scope=scope_of(repo)))["memories"]
    await api.send("DELETE", f"/memories/{note['id']}", 204)

    assert {each["number"] for each in found} == {2}
    decided = [(each["agent"], each["started"]) for each in found[-1]["decisions"]]
    assert decided == [("helper", True), ("other", False)]
    assert (note["text"], note["memory"]) == ("Tabs are preferred.", "project")
    assert (await api.get("/memories", scope=scope_of(repo)))["memories"] == []
    await api.send("DELETE", f"/memories/{note['id']}", 404)
