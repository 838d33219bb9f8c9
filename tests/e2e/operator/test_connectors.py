"""Stored connectors and secrets: where they apply, and that their keys stay in."""

import re

import pytest
from aiohttp import web

from repocrew.simulator.model import call, http_error, say
from tests.support.api import Api, fields, scope_of
from tests.support.site import ADMIN_TOKEN, MODEL_KEY, agent, bot_comments

KEY, HEADER, SECRET = "key-of-the-connector", "value-of-the-header", "value-of-the-secret"


async def test_the_nearest_default_wins_and_private_addresses_must_be_allowed(own_site, org):
    site = await own_site(REPOCREW_ALLOW_PRIVATE_NETWORKS="true")
    api = Api(site)
    hinting, lost = agent(model="sonnet"), agent(provider="nowhere", model="other")
    strict = agent(kind="chat", model="other")
    repo = await site.repo(org=org, helper=agent(), hinting=hinting, lost=lost, strict=strict)

    async def model_of(handle):
        assert (await api.run(repo, handle))["conclusion"] == "success"
        return site.model.requests[-1].body["model"]

    assert await model_of("helper") == "scripted"
    for number, scope in enumerate(("system", f"org:{org}", scope_of(repo), scope_of(repo))):
        model = f"model-{number}"
        spec = {"default_model": model, "models": [model, "large"], "aliases": {"sonnet": "large"}}
        await api.store(
            "connector", scope, name=model, base_url=site.model.url, is_default=True, **spec
        )
        assert await model_of("helper") == model
    own = (await api.get("/connectors", scope=scope_of(repo)))["connectors"]
    assert [each["spec"]["is_default"] for each in own] == [False, True]
    assert [await model_of(handle) for handle in ("hinting", "lost")] == ["large", "model-3"]
    assert "allows only" in (await api.start(repo, "strict", 409))["error"]

    await api.configure(scope_of(repo), allow_repo_connectors=False)
    assert await model_of("helper") == "model-1"
    await api.store("connector", scope_of(repo), 403, name="new", base_url=site.model.url)

    asked = len(site.model.requests)
    await api.configure(f"org:{org}", allow_private_networks=False)
    assert "allow_private_networks" in (await api.run(repo, "helper"))["reason"]
    assert len(site.model.requests) == asked


async def test_a_bad_connector_or_secret_is_refused_by_its_field(site, api, org):
    scope, local = f"org:{org}", site.model.url
    connector = {"name": "mine", "base_url": "https://a.invalid/v1", "api_key": KEY}
    secret = {"name": "TOKEN", "value": SECRET, "hosts": ["a.invalid"]}
    urls = (
        local,
        local.replace("127.0.0.1", "localhost"),
        "ftp://a.invalid",
        "https://a.invalid?key=k",
    )
    faults = [
        *(("connector", connector, "base_url", url) for url in urls),
        ("connector", connector, "api_key", f"{KEY}\nmore"),
        ("connector", connector, "headers", {"Host": HEADER}),
        ("connector", connector, "apikey", KEY),
        ("connector", connector, "requests_per_minute", 10**400),
        ("secret", secret, "name", "not a name"),
        ("secret", secret, "hosts", []),
        *(("secret", secret, "value", value) for value in (None, " ", f"{SECRET}\nmore", [SECRET])),
    ]

    for kind, spec, field, value in faults:
        assert fields(await api.store(kind, scope, 422, **spec | {field: value})) == [field]
        assert (await api.get(f"/{kind}s", scope=scope))[f"{kind}s"] == []
    bare = await api.store("secret", "system", 422, **secret, repositories=["website"])
    assert fields(bare) == ["repositories"]

    await api.store("connector", scope, **connector)
    await api.store("connector", scope, 409, **connector | {"name": "MINE"})
    path = f"/secrets/{(await api.store('secret', scope, **secret))['id']}"
    await api.put(path, spec={"name": "TOKEN", "hosts": "a.invalid", "repositories": ["*"]})
    wider = await api.put(path, 422, spec={"name": "TOKEN", "hosts": ["a.invalid", "b.invalid"]})
    assert fields(wider) == ["value"]
    assert not any(value in text for text in api.heard for value in (KEY, HEADER, SECRET))


async def test_a_key_follows_azures_form_and_never_moves_to_another_host(
    site, api, org, aiohttp_server
):
    received = []

    async def complete(request):
        received.append(request)
        return web.json_response({"choices": [{"message": {"content": "Done."}}]})

    azure = web.Application()
    azure.router.add_post("/openai/deployments/large/chat/completions", complete)
    url = (await aiohttp_server(azure)).make_url("/openai/deployments/large")
    spec = {"name": org, "base_url": f"{url}?api-version=2025-01-01"}
    made = await api.store("connector", "system", **spec, api_key=KEY, headers={"X-Team": HEADER})
    path, repo = f"/connectors/{made['id']}", await site.repo(helper=agent(provider=org))

    kept = await api.put(path, spec=spec | {"timeout_seconds": 60})
    await api.run(repo, "helper")
    moved = await api.put(path, spec=spec | {"base_url": site.model.url})
    await api.run(repo, "helper")
    await api.send("DELETE", path, 204)

    [request] = received
    assert (request.headers["api-key"], request.headers["X-Team"]) == (KEY, HEADER)
    assert request.query["api-version"] == "2025-01-01"
    assert (kept["has_api_key"], kept["header_names"]) == (True, ["X-Team"])
    assert (moved["has_api_key"], moved["header_names"]) == (False, [])
    assert not {KEY, HEADER} & set(" ".join(site.model.requests[0].headers.values()).split())


@pytest.mark.slow
async def test_no_key_or_secret_is_in_an_answer_a_log_or_a_file(own_site):
    site = await own_site()
    api, repo = Api(site), await site.repo(helper=agent(provider="stored", approval="all_writes"))
    hidden = KEY, HEADER, SECRET, MODEL_KEY, ADMIN_TOKEN
    everything = " ".join(hidden)
    connector = {"base_url": site.model.url, "api_key": KEY, "headers": {"X-Team": HEADER}}
    await api.store("connector", "system", name="stored", **connector)
    await api.store("secret", scope_of(repo), name="TOKEN", value=SECRET, hosts=["a.invalid"])
    # A node must also hide what it was not the one to store.
    await site.server.restart()
    await repo.open_issue("A question")
    site.script(call("post_comment", body=everything), http_error(401, f"Not {everything}"))

    session = await api.start(repo, "helper", number=1, prompt=everything)
    await api.reaches(session, "waiting_approval")
    await api.post(f"/sessions/{session['id']}/reject", note=everything)
    assert (await api.reaches(session))["conclusion"] == "failure"
    await site.idle()

    for path in ("connectors", "secrets", "settings", "sessions", "deliveries", "openapi.json"):
        await api.get(f"/{path}")
    assert "[redacted]" in str(await api.get(f"/sessions/{session['id']}/events"))
    assert site.model.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    places = {
        "answers": "".join(api.heard),
        "log": site.server.log,
        "comments": "".join(await bot_comments(repo, 1)),
        **{f.name: f.read_text("latin-1") for f in site.folder.glob("data/repocrew.sqlite*")},
    }
    assert [(name, v) for name, text in places.items() for v in hidden if v in text] == []


async def test_a_repositorys_secrets_blank_out_nothing_elsewhere_and_break_nothing(site, api):
    words = ["approval", "ordinary words"]
    site.script(call("post_comment", body=" and ".join(words)), say(""))
    own, other = [await site.repo(helper=agent(approval="all_writes")) for _ in range(2)]
    header = {"base_url": "https://a.invalid", "headers": {"X-Team": words[1]}}
    await api.store("secret", scope_of(own), name="A", value=words[0], hosts=["a.invalid"])
    await api.store("connector", scope_of(own), name="own", **header)

    for repo, posted in ((own, "[redacted] and [redacted]"), (other, " and ".join(words))):
        await repo.open_issue("A question")
        session = await api.start(repo, "helper", number=1, prompt=None)
        assert posted in (await api.reaches(session, "waiting_approval"))["approval"]["preview"]
        await api.post(f"/sessions/{session['id']}/approve", note=None)
        assert (await api.reaches(session))["conclusion"] == "success"


async def test_a_repository_cannot_replace_the_connector_that_a_locked_agent_names(site, api, org):
    repo, url = await site.repo(org=org), "https://a.invalid"
    made = await api.store(
        "connector", "system", name=org, base_url=site.model.url, default_model="chosen"
    )
    providers = {org: "chosen", made["id"]: "chosen", "default": "scripted"}

    for number, (provider, model) in enumerate(providers.items()):
        handle = f"locked-{number}"
        await api.store("agent", f"org:{org}", handle=handle, provider=provider, locked=True)
        await api.store("connector", scope_of(repo), name=provider, base_url=url)
        assert (await api.run(repo, handle, ref="refs/heads/main"))["conclusion"] == "success"
        assert site.model.requests[-1].body["model"] == model
    await api.send("DELETE", f"/connectors/{made['id']}", 204)


async def test_a_cost_budget_warns_of_the_models_that_an_agent_would_really_use(site, api):
    repo = await site.repo(
        default=agent(provider="pricing"),
        aliased=agent(provider="pricing", kind="chat", model="FAST"),
        hinting=agent(provider="pricing", model="unpriced"),
    )
    await api.configure(scope_of(repo), cost_cents_per_day=500)
    spec = {
        "default_model": "fast",
        "models": ["priced", "unpriced"],
        "aliases": {"fast": "priced"},
        "prices": {"priced": {"input": 1, "output": 2}},
    }
    stored = await api.store("connector", "system", name="pricing", base_url=site.model.url, **spec)

    agents = (await api.get(f"{repo.path}/agents"))["agents"]
    await api.send("DELETE", f"/connectors/{stored['id']}", 204)

    warned = {
        each["handle"]: re.findall(r"No price is known for `(\w+)`", " ".join(each["warnings"]))
        for each in agents
    }
    assert warned == {"default": [], "aliased": [], "hinting": ["unpriced"]}
