import json
from datetime import UTC, datetime, timedelta

import pytest
from yarl import URL

from repocrew.github import NoAccess, NotFound, Refused, convert_manifest


async def code_from(response):
    response.release()
    return URL(response.headers["Location"]).query["code"]


async def test_the_app_knows_itself(github):
    identity = await github.identity()
    assert (identity.bot_login, identity.permissions["checks"]) == ("repocrew[bot]", "write")
    assert "pull_request" in identity.events


async def test_a_repository_is_found_by_name_also_an_old_one(github, home, org, installation):
    found = await github.find_repository(home.full_name.upper())
    assert (found.id, found.installation_id) == (home.id, installation)
    assert (found.default_branch, found.private) == ("main", False)
    await home.patch(name="gadgets")
    assert (await github.find_repository(home.full_name)).full_name == f"{org}/gadgets"
    for name in (f"{org}/.github", f"{org}/..", "no-slash", f"{org}/widgets/issues"):
        assert await github.find_repository(name) is None


async def test_installations_list_their_repositories(github, maintainer, home, org, installation):
    other = await maintainer.create_repo("other", org=org)
    assert (installation, org) in [(each.id, each.owner) for each in await github.installations()]
    assert {each.id for each in await github.repositories(installation)} == {home.id, other.id}


async def test_after_uninstalling_there_is_no_access(github, repo, home, installation):
    await repo.info()
    await home.person.delete(f"/app/installations/{installation}")
    await home.person.expire_tokens()
    assert await github.find_repository(home.full_name) is None
    with pytest.raises(NoAccess):
        await repo.role("maintainer")


async def test_team_membership(github, maintainer, org, installation):
    await maintainer.post(f"/orgs/{org}/teams", name="core")
    assert await github.is_team_member(installation, f"{org}/core", "maintainer")
    assert not await github.is_team_member(installation, f"{org}/core", "outsider")
    assert not await github.is_team_member(installation, f"{org}/missing", "maintainer")


async def test_the_delivery_log_is_paged_and_can_redeliver(github, simulator, home):
    start = datetime.now(UTC)
    await home.open_issue("Busy")
    for _ in range(101):
        await home.comment(1, "More")
    await simulator.settle()
    log = [delivery async for delivery in github.deliveries(start)]
    opened = next(delivery for delivery in log if delivery.event == "issues")
    assert log.index(opened) > 100
    assert (opened.action, opened.succeeded) == ("opened", True)
    await github.redeliver(opened.id)
    await simulator.settle()
    assert (await anext(github.deliveries(start))).guid == opened.guid
    assert [delivery async for delivery in github.deliveries(start + timedelta(hours=1))] == []


async def test_a_manifests_code_gives_credentials_once(simulator, maintainer):
    site = f"{simulator.url}/unused"
    manifest = json.dumps({"url": site, "hook_attributes": {"url": site}, "redirect_url": site})
    code = await code_from(
        await maintainer.http.post(
            f"{simulator.url}/settings/apps/new", data={"manifest": manifest}, allow_redirects=False
        )
    )
    app = await convert_manifest(simulator.url, code)
    assert app.webhook_secret == simulator.env["GITHUB_WEBHOOK_SECRET"]
    assert "PRIVATE KEY" in app.pem
    assert "PRIVATE KEY" not in repr(app)
    with pytest.raises(NotFound):
        await convert_manifest(simulator.url, code)


async def test_a_person_signs_in_and_sees_their_repositories(github, simulator, home, org):
    login = f"member-of-{org}"
    await home.add_collaborator(login)
    client = simulator.env["GITHUB_CLIENT_ID"], simulator.env["GITHUB_CLIENT_SECRET"]
    page = github.user_auth.authorize_url(client[0], "state", f"{simulator.url}/unused")
    code = await code_from(
        await home.person.http.post(page, data={"login": login}, allow_redirects=False)
    )
    token = await github.user_auth.exchange_code(*client, code)
    assert (await github.user_auth.user(token)).login == login
    assert [each.id for each in await github.user_auth.repositories(token)] == [home.id]
    with pytest.raises(Refused, match="bad_verification_code"):
        await github.user_auth.exchange_code(*client, code)
