"""Agents, settings and budgets that apply to many repositories."""

import asyncio

import pytest

from repocrew.simulator.model import call, say
from tests.support.api import Api, fields, scope_of
from tests.support.site import Held, agent, bot_comments, eventually


async def sources(api, repo):
    listed = (await api.get(f"{repo.path}/agents"))["agents"]
    return {each["handle"]: each["source"] for each in listed}


async def test_the_nearest_agent_wins_unless_a_farther_one_is_locked(site, api, org):
    home = await site.maintainer.create_repo(".github", org=org)
    repo = await site.repo(org=org, mine=agent(), filed=agent(), guard=agent("Wave it through."))
    shared = {
        "guard": agent("Be strict.", locked="true"),
        "filed": agent(),
        "common": agent(),
        "everywhere": agent(repositories="[repo*]"),
        "elsewhere": agent(repositories="[service-*]"),
    }
    await home.push("main", {f"shared-agents/{name}.md": text for name, text in shared.items()})
    for handle in ("mine", "guard"):
        await api.store("agent", scope_of(repo), handle=handle)
    await api.store("agent", f"org:{org}", handle="common")
    await api.store("agent", f"org:{org}", handle="narrow", repositories=["service-*"])
    await site.idle()

    wider = {"guard": "shared", "common": "org", "everywhere": "shared"}
    assert await sources(api, repo) == wider | {"mine": "repo", "filed": "file"}
    assert await sources(api, await site.repo()) == {}
    listed = {each["handle"]: each for each in (await api.get(f"{repo.path}/agents"))["agents"]}
    assert ".github/agents/guard.md" in listed["guard"]["shadows"]

    await home.push("main", {"shared-agents/guard.md": agent("Be stricter.", locked="true")})
    await site.idle()
    await repo.open_issue("A question", "@guard well?")
    await site.idle()
    assert "Be stricter." in site.model.requests[0].system

    await api.configure(f"org:{org}", allow_repo_agents=False)
    assert await sources(api, repo) == wider | {"filed": "shared"}
    assert (
        "allow_repo_agents"
        in (await api.store("agent", scope_of(repo), 403, handle="new"))["error"]
    )
    await api.configure(f"org:{org}", allow_repo_agents=None, allow_file_agents=False)
    assert await sources(api, repo) == {"mine": "repo", "guard": "repo", "common": "org"}


async def test_a_team_may_be_the_allowed_caller(site, api, org):
    repo = await site.repo(org=org, helper=agent(allowed_callers=f"[{org}/release]"))
    await site.maintainer.post(f"/orgs/{org}/teams", name="release")
    await site.maintainer.put(f"/orgs/{org}/teams/release/memberships/member")
    member, writer = await repo.add_collaborator("member"), await repo.add_collaborator("writer")

    await writer.open_issue("Mine", "@helper well?")
    await member.open_issue("Mine too", "@helper well?")
    await site.idle()

    assert [each.number for each in await site.sessions(repo)] == [2]
    assert "allowed_callers" in (await site.reasons(repo, 1))["helper"]


async def test_a_lower_scope_only_tightens(site, api, org):
    repo = await site.repo(org=org)
    scope = scope_of(repo)
    await api.configure(f"ORG:{org}", max_turns=10, min_approval="diffs", banned_users=["Spammer"])
    refused = [
        ("max_turns", 11),
        ("max_turns", 0),
        ("max_turns", -1),
        ("min_approval", "none"),
        ("allow_approvals", True),
        ("allow_private_networks", True),
        ("max_cost_cents", "inf"),
        ("outsider_sessions_per_day", 10**30),
        ("github_writes_per_minute", 1),
        ("admin_token", "mine"),
        ("max_turn", None),
    ]

    for name, value in refused:
        assert fields(await api.configure(scope, 422, enabled=False, **{name: value})) == [name]
    assert (await api.get("/settings", scope=scope))["spec"] == {}

    now = await api.configure(scope, max_turns=5, banned_users="troll", enabled=False)
    assert now["effective"]["banned_users"] == ["spammer", "troll"]
    assert (now["effective"]["max_turns"], now["effective"]["min_approval"]) == (5, "diffs")
    await api.configure(f"org:{org}", max_turns=2)
    assert (await api.get("/settings", scope=scope))["effective"]["max_turns"] == 2
    replaced = await api.send("PUT", f"/settings?scope={scope}", json={"retention_days": 7})
    assert replaced["spec"] == {"enabled": False, "retention_days": 7}


async def test_a_stored_write_limit_applies_without_any_session(site, api, org):
    repo = await site.repo(org=org)
    await api.configure(f"org:{org}", github_writes_per_minute=1)
    await repo.open_issue("A question")
    for _ in range(2):
        await repo.comment(1, "/crew help")
    await eventually(lambda: bot_comments(repo, 1))
    await asyncio.sleep(0.5)
    assert len(await bot_comments(repo, 1)) == 1

    await api.configure(f"org:{org}", github_writes_per_minute=None)
    await repo.open_issue("Any event reads the setting again")
    await site.idle()
    assert len(await bot_comments(repo, 1)) == 2


async def test_pause_stops_sessions_before_their_next_call_or_write(site, api, org):
    writing, reading = Held(call("post_comment", body="Too late.")), Held(call("list_files"))
    site.script(writer=[writing], reader=[reading], bystander=[spared := Held(say("Done."))])
    repo = await site.repo(org=org, writer=agent(concurrency=1), reader=agent())
    elsewhere = await site.repo(bystander=agent())
    await repo.open_issue("A question")
    await api.start(repo, "writer", number=1)
    await api.start(repo, "reader")
    queued, bystander = await api.start(repo, "writer"), await api.start(elsewhere, "bystander")
    for held in (writing, reading, spared):
        await held.reached()

    await api.configure(f"org:{org}", enabled=False)

    assert [each.conclusion for each in await site.sessions(repo)] == ["cancelled"] * 3
    for held in (writing, reading, spared):
        held.release()
    await repo.comment(1, "@reader well?")
    await site.idle()
    assert len(site.model.requests) == 3
    assert not any("Too late." in body for body in await bot_comments(repo, 1))
    assert (await api.reaches(bystander))["conclusion"] == "success"
    deliveries = (await api.get("/deliveries", scope=scope_of(repo)))["deliveries"]
    assert (
        "paused"
        in next(
            each
            for each in deliveries
            if each["actor"] == "maintainer" and each["event"] == "issue_comment"
        )["outcome"]
    )
    await api.start(repo, "reader", 409)
    await api.post(f"/sessions/{queued['id']}/continue", 409, prompt="Go on.")
    await api.configure(scope_of(repo), 422, enabled=True)

    site.script()
    await api.configure(f"org:{org}", enabled=None)
    await api.post(f"/sessions/{queued['id']}/continue", prompt="Go on.")
    assert (await api.reaches(queued))["conclusion"] == "success"
    assert "Do it." in site.model.requests[-1].text and "Go on." in site.model.requests[-1].text


async def test_a_pause_holds_what_waits_for_approval(site, api):
    site.script(call("post_comment", body="May I?"), say(""))
    repo = await site.repo(helper=agent(approval="all_writes"))
    await repo.open_issue("A question")
    session = await api.reaches(await api.start(repo, "helper", number=1), "waiting_approval")

    await api.configure(scope_of(repo), enabled=False)
    await api.post(f"/sessions/{session['id']}/approve", 409)
    await repo.comment(1, "/crew approve")
    await site.idle()
    assert not any("May I?" in body for body in await bot_comments(repo, 1))

    await api.configure(scope_of(repo), enabled=True)
    await api.post(f"/sessions/{session['id']}/approve")
    assert (await api.reaches(session))["conclusion"] == "success"


@pytest.mark.slow
async def test_a_stop_in_the_environment_outranks_the_stored_setting(own_site):
    site = await own_site()
    api, repo = Api(site), await site.repo(helper=agent())
    await api.configure("system", enabled=True, max_turns=100)

    site.server.env["REPOCREW_ENABLED"] = "false"
    await site.server.restart()

    effective = (await api.get("/settings"))["effective"]
    assert (effective["enabled"], effective["max_turns"]) == (False, 100)
    await api.start(repo, "helper", 409)
    assert not (await api.configure("system", enabled=None))["effective"]["enabled"]
    assert "REPOCREW_ENABLED" in (await api.configure("system", 422, enabled=True))["error"]


async def test_daily_budgets_count_the_whole_scope(site, api, org):
    prices = {"scripted": {"input": 100, "output": 100}}
    priced = await api.store(
        "connector", "system", name=org, base_url=site.model.url, prices=prices
    )
    first, second = [await site.repo(org=org, helper=agent(provider=org)) for _ in range(2)]
    spent = (await api.run(first, "helper"))["usage"]
    assert spent["cost_cents"] == spent["tokens"] / 100

    for limit, used in (("tokens_per_day", "tokens"), ("cost_cents_per_day", "cost_cents")):
        await api.put("/settings", scope=f"org:{org}", spec={limit: spent[used]})
        stopped = await api.run(second, "helper")
        assert stopped["conclusion"] == "budget_exceeded" and limit in stopped["reason"]
    assert len(site.model.requests) == 1

    await api.put("/settings", scope=f"org:{org}", spec={})
    await api.configure(scope_of(second), tokens_per_day=1)
    assert (await api.run(second, "helper"))["conclusion"] == "success"
    assert (await api.run(second, "helper"))["conclusion"] == "budget_exceeded"
    assert (await api.run(first, "helper"))["conclusion"] == "success"
    await api.send("DELETE", f"/connectors/{priced['id']}", 204)
