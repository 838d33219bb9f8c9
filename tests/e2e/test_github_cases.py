"""The ways in which GitHub delivers, limits, fails and changes under a running App."""

import hmac
import json
import uuid
from dataclasses import replace
from urllib.parse import urlencode

import pytest

from repocrew.simulator.model import call, say
from tests.support.site import Held, agent, bot_comments
from tests.support.starts import Starts, conclusions, deliver, pull_request, signature, undelivered


async def unsent_mention(site, repo):
    """The payload of a real mention, which the server has not seen."""
    async with undelivered(site) as lost:
        await repo.comment(1, "@helper what is 1+1 & 50%?")
    [payload] = lost.values()
    return payload


async def talking(site, **more):
    repo = await site.repo({"calc.py": "the code\n"}, helper=agent(kind="chat"), **more)
    await repo.open_issue("Talk")
    await site.idle()
    return repo


async def test_large_and_form_encoded_deliveries_are_accepted(site):
    repo = await talking(site)
    large = json.dumps(await unsent_mention(site, repo) | {"padding": "x" * 5_000_000})
    form = urlencode({"payload": json.dumps(await unsent_mention(site, repo))})

    assert await deliver(site, large.encode()) == 202
    encoded = "application/x-www-form-urlencoded"
    assert await deliver(site, form.encode(), Content_Type=encoded) == 202

    assert await Starts(site, repo)() == ["helper:mention"] * 2
    assert all("1+1 & 50%?" in each.prompt for each in site.model.requests)


async def test_bad_deliveries_are_refused_and_start_nothing(site):
    repo = await talking(site)
    body = json.dumps(await unsent_mention(site, repo)).encode()
    secret = site.simulator.env["GITHUB_WEBHOOK_SECRET"]
    sha1 = "sha1=" + hmac.digest(secret.encode(), body, "sha1").hex()

    for wrong in (None, "", "sha256=é", sha1, signature(body, ""), signature(body + b" ", secret)):
        assert await deliver(site, body, X_Hub_Signature_256=wrong, X_Hub_Signature=sha1) == 401
    for malformed in (b"", b"{", b"[]", b"{}", b'{"action": "created", "comment": 1}'):
        assert await deliver(site, malformed) == 400
    assert await deliver(site, body, X_GitHub_Delivery=None) == 400
    assert await deliver(site, body, X_GitHub_Event=None) == 400
    assert await deliver(site, b'{"zen": "Hello"}', X_GitHub_Event="ping") == 202

    assert await Starts(site, repo)() == []


@pytest.mark.slow
async def test_a_rotated_secret_and_a_bare_host_as_api_url(own_site):
    site = await own_site()
    old, host = site.simulator.env["GITHUB_WEBHOOK_SECRET"], site.simulator.url
    site.server.env |= {"GITHUB_WEBHOOK_SECRET": f"newer,{old}", "GITHUB_API_URL": f"{host}/"}
    await site.server.restart()
    site.script(call("read_file", path="calc.py"), say("Read."))
    repo = await site.repo({"calc.py": "the code\n"}, helper=agent(approval="all_writes"))
    await repo.open_issue("Talk")
    body = json.dumps(await unsent_mention(site, repo)).encode()

    assert await deliver(site, body, X_Hub_Signature_256=signature(body, "other")) == 401
    assert await deliver(site, body, X_Hub_Signature_256=signature(body, "newer")) == 202
    await site.idle()
    await repo.comment(1, "/crew approve")
    await site.idle()

    # The file came by git, and the request for approval was collapsed by GraphQL.
    assert "the code" in site.model.requests[-1].last_result
    assert {"method": "POST", "path": "/api/graphql", "status": 200} in (
        await site.maintainer.requests()
    )
    assert await conclusions(site, repo) == ["success"]


async def test_tokens_that_expire_during_work_and_during_a_wait_lose_nothing(site):
    thinking = Held(call("read_file", path="calc.py"))
    site.script(thinking, say("An answer."))
    repo = await site.repo({"calc.py": "the code\n"}, helper=agent(approval="all_writes"))
    await repo.open_issue("Talk", "@helper")
    await thinking.reached()
    await site.dispatched()

    await site.maintainer.expire_tokens()
    thinking.release()
    await site.idle()
    await site.maintainer.expire_tokens()
    await repo.comment(1, "/crew approve")
    await site.idle()

    assert "the code" in site.model.requests[-1].last_result
    assert await conclusions(site, repo) == ["success"]
    assert "An answer." in (await bot_comments(repo, 1))[-1]


async def test_limits_and_lost_answers_leave_one_comment(site):
    repo = await talking(site)
    comments = f"{repo.path}/issues/1/comments"
    await site.maintainer.fault("GET", f"{repo.path}/commits/", 403)
    await site.maintainer.fault("POST", comments, 429)
    await site.maintainer.fault("POST", comments, 502, after_write=True)

    await repo.comment(1, "@helper")
    await site.idle()

    made = [each for each in await site.maintainer.requests() if each["path"].endswith(comments)]
    assert [each["status"] for each in made if each["method"] == "POST"] == [429, 502]
    assert len(await bot_comments(repo, 1)) == 1
    assert await conclusions(site, repo) == ["success"]


async def test_a_model_stays_in_its_repository(site):
    other = await site.repo({"secret.txt": "confidential"})
    await other.open_issue("Needle, confidential")
    repo = await talking(site)
    site.script(
        [
            call("read_file", path=f"../../{other.full_name}/secret.txt"),
            call("list_files", path=f"../../{other.full_name}"),
            call("search_issues", query=f"needle repo:{other.full_name}"),
            call("search_issues", query="needle OR user:maintainer"),
        ],
        say("Done."),
    )
    before = len(await site.maintainer.requests())

    await repo.comment(1, "@helper")
    await site.idle()

    request = site.model.requests[-1]
    assert len(request.results) == 4
    assert "confidential" not in request.text
    assert not any(
        f"{other.path}/" in r["path"] for r in (await site.maintainer.requests())[before:]
    )


async def test_records_follow_a_repository_that_is_renamed_and_transferred(site):
    thinking = Held(call("read_file", path="calc.py"))
    site.script(thinking, say("An answer."))
    repo = await talking(site, fixer=agent(triggers="{labels: [go]}"))
    await repo.comment(1, "/crew pause\n@helper")
    await thinking.reached()

    await repo.patch(name=f"renamed{repo.id}")
    repo = replace(repo, full_name=f"maintainer/renamed{repo.id}")
    thinking.release()
    await site.idle()
    await repo.post("/transfer", new_owner="successor")
    repo = replace(repo, full_name=f"successor/renamed{repo.id}").as_("successor")
    await repo.label(1, "go")
    await repo.comment(1, "@helper")
    await site.idle()

    assert [(each.agent, each.conclusion) for each in await site.sessions(repo)] == [
        ("helper", "success")
    ] * 2
    assert sum("An answer." in each for each in await bot_comments(repo, 1)) == 2
    assert "the code" in site.model.requests[-1].last_result


async def test_an_empty_repository_and_then_a_default_branch_named_trunk(site):
    site.script(call("read_file", path="README.md"), say("Done."))
    repo = await site.maintainer.create_repo(f"empty-{uuid.uuid4().hex}")
    starts = Starts(site, repo)
    await repo.open_issue("Talk", "@helper")
    await repo.comment(1, "/crew help")
    assert await starts() == []
    assert "has no agents" in (await bot_comments(repo, 1))[0]

    reviewer = agent(triggers="[mention, pull_request]")
    await repo.push("main", {".github/agents/decoy.md": reviewer, "README.md": "on main"})
    files = {".github/agents/decoy.md": None, ".github/agents/helper.md": reviewer}
    await repo.push("trunk", files | {"README.md": "on trunk"})
    await repo.patch(default_branch="trunk")
    await repo.comment(1, "@helper @decoy")
    await pull_request(repo, base="trunk")

    assert await starts() == ["helper:mention", "helper:pull_request"]
    assert {"on trunk" in each.last_result for each in site.model.requests if each.turn} == {True}
