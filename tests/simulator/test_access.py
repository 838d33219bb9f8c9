import json
import time
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from yarl import URL

from tests.simulator.harness import refused


async def test_a_jwt_must_be_the_apps_own_and_short_lived(harness):
    now = int(time.time())
    for issuer in ("GITHUB_APP_ID", "GITHUB_CLIENT_ID"):
        assert (await harness.app(iss=harness.simulator.env[issuer]).get("/app"))[
            "slug"
        ] == "repocrew"
    for wrong in (
        {"exp": now - 1},
        {"exp": now + 700},
        {"iat": now + 100},
        {"iss": "7"},
        {"key": rsa.generate_private_key(65537, 2048)},
    ):
        with refused(401):
            await harness.app(**wrong).get("/app")


async def test_each_credential_opens_only_its_own_routes(harness, repo, bot):
    for who, path, status in [
        (harness.app(), repo.path, 401),
        (bot.person, "/app", 401),
        (bot.person, f"{repo.path}/installation", 401),
        (bot.person, "/user", 403),
        (repo.person, "/app/hook/deliveries", 401),
        (repo.person, "/installation/repositories", 403),
        (bot.person.as_("ghs_invented"), repo.path, 401),
    ]:
        with refused(status):
            await who.get(path)
    anonymous = await harness.raw(None, "POST", f"/api/v3{repo.path}/issues", json={"title": "a"})
    assert anonymous.status == 401


async def test_a_token_reaches_only_its_repositories(harness, repo):
    other = await repo.person.create_repo("other")
    strangers = await harness.person("outsider").create_repo("calc")

    for narrowing in ({"repository_ids": [repo.id]}, {"repositories": ["calc"]}):
        bot = await harness.installed(repo, **narrowing)
        listed = await bot.person.get("/installation/repositories")
        assert [each["id"] for each in listed["repositories"]] == [repo.id]
        with refused(404):
            await bot.person.get(other.path)
    with refused(422, "not accessible"):
        await harness.installed(repo, repository_ids=[strangers.id])
    assert bot.person.token.startswith("ghs_") and len(bot.person.token) > 500


async def test_a_token_has_only_its_permissions(harness, repo, pull):
    bot = await harness.installed(repo, permissions={"issues": "write", "contents": "read"})

    issue = await bot.open_issue("Allowed")
    await bot.comment(issue["number"], "Allowed")
    for forbidden in (
        bot.comment(pull["number"], "On a pull request"),
        bot.post("/git/blobs", content="a"),
        bot.get("/actions/runs"),
        bot.add_collaborator("outsider"),
    ):
        with refused(403, "not accessible by integration"):
            await forbidden
    for beyond_the_grant in ({"workflows": "write"}, {"actions": "write"}):
        with refused(422, "not granted"):
            await harness.installed(repo, permissions=beyond_the_grant)


async def test_tokens_expire_and_die_with_their_installation(harness, repo, bot):
    await repo.person.expire_tokens()
    with refused(401):
        await bot.get()

    bot = await harness.installed(repo)
    path = f"/app/installations/{(await repo.get('/installation'))['id']}"
    with refused(404):
        await harness.person("outsider").delete(path)
    await repo.person.delete(path)
    await repo.open_issue("Unheard")

    with refused(401):
        await bot.get()
    with refused(404):
        await harness.app().post(f"{path}/access_tokens")
    assert await harness.kinds() == ["installation.deleted"]


async def test_the_permission_endpoint_gives_role_and_legacy_permission(repo, bot):
    async def standing(login):
        answer = await bot.get(f"/collaborators/{login}/permission")
        return answer["role_name"], answer["permission"]

    for granted, expected in {
        "pull": ("read", "read"),
        "triage": ("triage", "read"),
        "push": ("write", "write"),
        "maintain": ("maintain", "write"),
        "admin": ("admin", "admin"),
    }.items():
        await repo.add_collaborator("colleague", granted)
        assert await standing("colleague") == expected
    await repo.delete("/collaborators/colleague")
    assert await standing("colleague") == ("read", "read")
    await repo.patch(private=True)
    assert await standing("colleague") == ("none", "none")
    with refused(404):
        await repo.as_("colleague").get()
    with refused(404):
        await standing("never-seen")


async def test_a_team_member_writes_but_arrives_as_a_contributor(harness, contract):
    repo = await harness.person("maintainer").create_repo("calc", org="acme")
    await repo.person.post("/orgs/acme/teams", name="Core Team")
    await repo.person.put("/orgs/acme/teams/core-team/memberships/member")
    await repo.person.put(f"/orgs/acme/teams/core-team{repo.path}", permission="push")
    bot = await harness.installed(repo)

    assert (await repo.as_("member").open_issue("Mine"))["author_association"] == "CONTRIBUTOR"
    assert (await bot.get("/collaborators/member/permission"))["permission"] == "write"
    membership = "/orgs/acme/teams/core-team/memberships/member"
    assert (await bot.person.get(membership))["state"] == "active"
    with refused(403):
        await (await harness.installed(repo, permissions={"issues": "read"})).person.get(membership)


async def test_an_outsider_may_talk_and_little_else(repo, pull):
    outsider, comment = repo.as_("outsider"), await repo.comment(pull["number"], "Mine")

    issue = await outsider.open_issue("Theirs", labels=["bug"], assignees=["maintainer"])
    await outsider.close(issue["number"])

    assert (issue["labels"], issue["assignees"]) == ([], [])
    for forbidden in (
        outsider.label(issue["number"], "bug"),
        outsider.close(pull["number"]),
        outsider.merge(pull["number"]),
        outsider.patch(f"/issues/comments/{comment['id']}", body="Theirs"),
        outsider.add_collaborator("outsider"),
    ):
        with refused(403):
            await forbidden


async def test_a_record_is_found_only_through_its_own_repository(repo, pull):
    comment = await repo.comment(pull["number"], "Here")
    other = await repo.person.create_repo("other")

    with refused(404):
        await other.get(f"/issues/comments/{comment['id']}")


@pytest.mark.parametrize("page", ["/settings/apps/new", "/organizations/acme/settings/apps/new"])
async def test_a_manifest_gives_working_credentials_once(harness, contract, page):
    here = harness.simulator.url
    manifest = {"url": here, "hook_attributes": {"url": here}, "redirect_url": f"{here}/done"}

    async def submit(manifest):
        return await harness.raw(
            None, "POST", f"{page}?state=s", data={"manifest": json.dumps(manifest)}
        )

    back = URL((await submit(manifest)).headers["Location"])
    conversion = f"/api/v3/app-manifests/{back.query['code']}/conversions"
    made = json.loads((await harness.raw(None, "POST", conversion)).payload)

    assert (back.path, back.query["state"]) == ("/done", "s")
    assert (await harness.app(key=made["pem"], iss=str(made["id"])).get("/app"))["id"] == made["id"]
    assert (await harness.raw(None, "POST", conversion)).status == 404
    assert (await submit({"url": here})).status == 422


async def test_signing_in_gives_a_token_for_that_person(harness, repo, bot):
    env = harness.simulator.env
    client = {"client_id": env["GITHUB_CLIENT_ID"], "client_secret": env["GITHUB_CLIENT_SECRET"]}
    query = {"client_id": client["client_id"], "redirect_uri": harness.simulator.url, "state": "s"}
    page = str(URL("/login/oauth/authorize").with_query(query))

    async def exchange(**grant):
        answer = await harness.raw(None, "POST", "/login/oauth/access_token", data=client | grant)
        return {name: value for name, (value,) in parse_qs(answer.payload.decode()).items()}

    assert b'name="login"' in (await harness.raw(None, "GET", page)).payload
    back = URL(
        (await harness.raw(None, "POST", page, data={"login": "colleague"})).headers["Location"]
    )
    code = back.query["code"]
    assert await exchange(code=code, client_secret="x") == {"error": "incorrect_client_credentials"}
    person = replace(bot.person, login=(await exchange(code=code))["access_token"])

    assert await exchange(code=code) == {"error": "bad_verification_code"}
    assert ((await person.get("/user"))["login"], back.query["state"]) == ("colleague", "s")
    assert (await person.get("/user/installations"))["total_count"] == 0
    await repo.add_collaborator("colleague")
    assert (await person.get("/user/installations"))["total_count"] == 1
