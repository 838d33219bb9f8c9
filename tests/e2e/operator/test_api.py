"""What holds for every route, and stored agents."""

import base64
import re

import aiohttp
import jsonschema

from repocrew.simulator.model import say
from tests.support.api import AUTHORIZED, Api, fields, scope_of
from tests.support.site import ADMIN_TOKEN, agent, bot_comments

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


async def routes_of(api):
    paths = (await api.send("GET", "/openapi.json", headers={}))["paths"]
    return [
        (method.upper(), re.sub(r"{\w+}", "1", path).removeprefix("/api/v1"))
        for path, methods in paths.items()
        for method in methods
    ]


async def test_every_route_but_the_description_is_refused_without_the_token(api):
    routes = [*await routes_of(api), ("GET", "/nothing")]
    wrong = "", "Bearer ", "Bearer é", f"Bearer {ADMIN_TOKEN[:-1]}", f"Basic {ADMIN_TOKEN}"

    assert ("POST", "/sessions/1/approve") in routes
    for method, path in routes:
        for headers in ({}, *({"Authorization": each} for each in wrong)):
            assert "REPOCREW_ADMIN_TOKEN" in (await api.send(method, path, 401, headers))["error"]


async def test_without_an_admin_token_nobody_is_the_operator(own_site):
    api = Api(await own_site(REPOCREW_ADMIN_TOKEN=" "))

    for token in ("", " ", "None", ADMIN_TOKEN):
        await api.send("GET", "/sessions", 401, {"Authorization": f"Bearer {token}"})


async def test_answers_fit_their_description(site, api):
    repo = await site.repo(helper=agent())
    await repo.open_issue("A question")
    stored = await api.store("agent", scope_of(repo), handle="stored")
    session = await api.run(repo, "helper", number=1)
    document = await api.get("/openapi.json")
    owner, name = repo.full_name.split("/")

    for template, methods in document["paths"].items():
        one = {"sessions": session, "agents": stored}.get(template.split("/")[3])
        if "get" not in methods or ("{id}" in template and not one):
            continue
        path = template.format(owner=owner, repo=name, id=one and one["id"])
        schema = methods["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        answer = await api.get(path.removeprefix("/api/v1"))
        jsonschema.validate(answer, schema | {"components": document["components"]})

    posted = document["paths"]["/api/v1/agents"]["post"]["requestBody"]["content"]
    schema = posted["application/json"]["schema"] | {"components": document["components"]}
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({"scope": "system", "spec": stored["spec"]})
    assert not validator.is_valid({"scope": "system", "spec": {"handle": "a", "kind": "odd"}})


async def test_the_description_keeps_every_schema_name_that_was_released(api):
    """Generated clients name their classes after these."""
    released = """
    Access AgentDefinition AgentPage AgentView Answer-Input Answer-Output Approve Aside
    Asked Call Connector ConnectorPage ConnectorView CrewView Decided DecisionView
    DeliveryPage DeliveryView Error Event Events Fault Hook HookRule Instruction JsonValue
    McpServer MemberView MemoryPage MemoryView Message NewRecord OwnCall PendingApproval
    Policy Price Prompt RecordUpdate RecordView Result Secret SecretPage SessionPage
    SessionSummary SessionUsage SessionView SettingsChange SettingsView Share Start Started
    Stop Total Triggers Turn UsageView Window
    """

    schemas = (await api.get("/openapi.json"))["components"]["schemas"]

    assert set(released.split()) - schemas.keys() == set()
    for name in set(released.split()) - {"JsonValue"}:
        assert schemas[name]["title"] == name.partition("-")[0]


async def test_a_malformed_request_gets_a_json_error(api):
    for body in (b"{", b"[]", b"\xff", b'{"scope": NaN}', b"[" * 10_000, b'{"scope": "\\ud800"}'):
        assert fields(await api.send("POST", "/agents", 422, data=body)) == ["body"]
    for query in ({"limit": 0}, {"cursor": "nonsense"}, {"cursor": "é"}, {"sate": "queued"}):
        assert fields(await api.get("/sessions", 422, **query)) == list(query)
    for time in ("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2000-01-01T00:00:00"):
        cursor = base64.urlsafe_b64encode(f'["{time}", "id"]'.encode()).decode()
        for path in ("/deliveries", "/memories"):
            assert fields(await api.get(path, 422, cursor=cursor)) == ["cursor"]
    form = AUTHORIZED | {"Content-Type": "multipart/form-data; boundary=x"}
    part = (
        "Content-Disposition: form-data; name=a",
        "Content-Type: text/plain; charset=odd",
        "",
        "a",
    )
    odd = "\r\n".join(["--x", *part, "--x--", ""])
    assert fields(await api.send("PUT", "/agents/1/avatar", 422, form, data=odd)) == ["avatar"]
    for path in (
        "/sessions/x",
        "/sessions/" + "9" * 30,
        "/agents/%00",
        "/repos/no/no/agents",
        "/x",
    ):
        assert (await api.get(path, 404))["error"]
    assert (await api.send("POST", "/agents", 413, data=b" " * (2**20 + 1)))["error"]
    assert (await api.send("DELETE", "/usage", 405))["error"]


async def test_a_bad_agent_is_refused_by_its_field_and_changes_nothing(site, api, org):
    scope = f"org:{org}"
    repo = await site.repo(org=org)
    await api.store("connector", scope_of(repo), name="nearer", base_url="https://a.invalid")
    await api.store("connector", scope, name="strict", base_url="https://a.invalid", models=["a"])
    good = await api.store("agent", scope, handle="good", provider="strict", model="a")
    faults = {
        "handle": [{"handle": h} for h in ("Bad!", "ab", "crew", "repocrew", "approve")],
        "tools.1": [{"tools": ["read_file", "teleport"]}],
        "kind": [{"kind": "odd"}],
        "temperature": [{"temperature": 3}],
        "instructions": [{"instructions": "x" * 65_537}],
        "provider": [{"provider": "nearer"}, {"provider": "nowhere"}],
        "model": [{"provider": "strict", "model": "b"}],
        "entry_point": [{"entry_point": "main"}],
        "modelIsHint": [{"modelIsHint": True}],
        "aproval": [{"aproval": "none"}],
        "triggers.mentoin": [{"triggers": {"mentoin": True}}],
    }

    for field, specs in faults.items():
        for spec in ({"handle": "other"} | each for each in specs):
            assert fields(await api.store("agent", scope, 422, **spec)) == [field]
            assert fields(await api.put(f"/agents/{good['id']}", 422, spec=spec)) == [field]
    for bad in ("", "team:x", "org:", "repo:x", "repo:no/such", "org:a/b", "repo:a/.."):
        assert fields(await api.store("agent", bad, 422, handle="other")) == ["scope"]

    assert await api.get("/agents", scope=scope) == {"agents": [good], "next": None}


async def test_a_stored_agent_is_replaced_whole_and_leaves_its_sessions(site, api):
    repo = await site.repo()
    scope = scope_of(repo)
    made = await api.store("agent", scope.upper(), handle="helper", kind="chat", max_turns=3)
    path = f"/agents/{made['id']}"
    other = await api.store("agent", scope, handle="other")
    await api.store("agent", scope, 409, handle="helper")
    await api.put(f"/agents/{other['id']}", 409, spec={"handle": "helper"})
    await api.put(path, 422, scope="system", spec=made["spec"])
    assert (await api.put(path, **made))["spec"] == made["spec"]

    replaced = await api.put(path, spec={"handle": "helper", "instructions": "Speak Latin."})
    await repo.open_issue("A question", "@helper well?")
    await site.idle()
    await api.send("DELETE", path, 204)

    assert (made["scope"], replaced["spec"]["max_turns"]) == (scope, 0)
    assert "Speak Latin." in site.model.requests[0].system
    [session] = (await api.get(f"{repo.path}/sessions"))["sessions"]
    assert (await api.get(f"/sessions/{session['id']}"))["answer"] == "Done."
    await api.post(f"/sessions/{session['id']}/rerun", 409)
    await api.get(path, 404)
    await api.get(f"/secrets/{other['id']}", 404)
    await api.put("/agents/file:helper", 403, spec={"handle": "helper"})


async def test_what_is_stored_follows_a_renamed_repository(site, api):
    repo = await site.repo()
    made = await api.store("agent", scope_of(repo), handle="helper")

    renamed = (await repo.patch(name=f"renamed-{repo.id}"))["full_name"]
    successor = await site.maintainer.create_repo(repo.full_name.partition("/")[2])

    assert (await api.get(f"{successor.path}/agents"))["agents"] == []
    assert [a["id"] for a in (await api.get(f"/repos/{renamed}/agents"))["agents"]] == [made["id"]]


async def test_pages_hold_each_entry_once_while_more_arrive(site, api):
    repo = await site.repo(helper=agent())
    for number in range(5):
        await api.store("agent", scope_of(repo), handle=f"agent-{number}")
        await repo.open_issue("A question", "@helper well?")
    await site.idle()

    for name in ("agents", "deliveries", "sessions"):
        whole = (await api.get(f"/{name}", scope=scope_of(repo)))[name]
        paged, cursor = [], ""
        while cursor is not None:
            page = await api.get(f"/{name}", scope=scope_of(repo), limit=2, cursor=cursor)
            paged, cursor = paged + page[name], page["next"]
            if name == "sessions":
                await api.start(repo, "helper")
        assert len(whole) >= 5
        assert paged == whole


async def test_an_uploaded_avatar_wins_and_is_public(own_site):
    site = await own_site(REPOCREW_PUBLIC_URL="https://crew.invalid")
    api, repo = Api(site), await site.repo()
    site.script(say("Hello."))
    made = await api.store("agent", "system", handle="helper", avatar="https://a.invalid/a.png")
    path = f"/agents/{made['id']}/avatar"
    as_png = AUTHORIZED | {"Content-Type": "image/png"}
    for bad in (b"<svg onload='x()'/>", b"", PNG + bytes(1_000_000), PNG + bytes(2**20)):
        assert fields(await api.send("PUT", path, 422, as_png, data=bad)) == ["avatar"]

    form = aiohttp.FormData()
    form.add_field("file", b"GIF89a" + bytes(9), filename="a.png")
    replaced = (await api.send("PUT", path, data=form))["avatar_url"]
    address = (await api.send("PUT", path, data=PNG))["avatar_url"]
    await repo.open_issue("A question", "@helper well?")
    await site.idle()

    assert f"https://crew.invalid{address}" in (await bot_comments(repo, 1))[0]
    [listed] = (await api.get(f"{repo.path}/agents"))["agents"]
    assert listed["avatar"] == f"https://crew.invalid{address}"
    async with site.http.get(site.server.url + address) as image:
        assert (await image.read(), image.content_type) == (PNG, "image/png")
        assert image.headers["X-Content-Type-Options"] == "nosniff"
    async with site.http.get(site.server.url + replaced) as image:
        assert image.status == 404
    assert (await api.send("DELETE", path))["avatar_url"] == "https://a.invalid/a.png"
