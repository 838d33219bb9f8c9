"""A first installation: registering, signing in, polling, and the proof by `doctor --live`."""

import html
import json
import re
import socket
from types import SimpleNamespace

import aiohttp
import pytest
from dotenv import dotenv_values

from repocrew.simulator import Simulator
from repocrew.simulator.model import say
from tests.support.api import repocrew
from tests.support.dashboard import chromium, visiting
from tests.support.live_doctor import assert_tidy, faults_in
from tests.support.reviewing import open_change, review, reviewer
from tests.support.site import Server, agent, eventually


@pytest.fixture
def nowhere():
    """A webhook URL on a port that is ours, and on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}/webhook"


async def live(site, repo, code=0, **env):
    arguments = ("doctor", "--live", repo.full_name, "--yes", "--json")
    return json.loads(await repocrew(site, *arguments, code=code, **env))


async def test_the_live_doctor_sees_its_webhooks_arrive_and_starts_no_agent(site):
    eager = agent(triggers="{issue_opened: true, labels: true, respond_to_bots: true}")
    repo = await site.repo(reviewer=reviewer(), eager=eager)

    output = await repocrew(site, "doctor", "--live", repo.full_name, stdin="y\n")
    await site.idle()

    print(output)
    assert "They reached the server" in output
    assert (await site.sessions(repo), site.model.requests) == ([], [])
    await assert_tidy(repo)


@pytest.mark.slow
async def test_the_live_doctor_notices_webhooks_that_go_astray(own_site, nowhere):
    site = await own_site(GITHUB_WEBHOOK_SECRET="another")
    repo = await site.repo()
    assert "GITHUB_WEBHOOK_SECRET" in faults_in(await live(site, repo, code=1))["webhooks"]
    site.simulator.webhook_url = nowhere
    assert "did not reach it" in faults_in(await live(site, repo, code=1))["webhooks"]


@pytest.mark.slow
async def test_with_polling_a_pull_request_gets_one_review_also_after_downtime(own_site, nowhere):
    site = await own_site(REPOCREW_POLL="true")
    site.simulator.webhook_url = nowhere
    site.script(review(), say("Done."))
    first, _ = await open_change(site)
    await eventually(lambda: first.reviews(1))
    await site.idle()

    await site.server.stop()
    second, _ = await open_change(site)
    await site.maintainer.fault("GET", r"/app/hook/deliveries/\d+", 404)
    await site.server.start()
    await eventually(lambda: second.reviews(1))
    report = await live(site, await site.repo())
    await site.idle()

    assert "took them from the delivery log" in report["checks"][-1]["text"]
    assert [len(await repo.reviews(1)) for repo in (first, second)] == [1, 1]
    assert {each["status"] for each in (await site.maintainer.deliveries())} <= {0, None}
    assert not any(each["path"].endswith("/attempts") for each in await site.maintainer.requests())


@pytest.fixture
async def registration(tmp_path, nowhere):
    """`repocrew serve --poll` without credentials."""
    async with Simulator(tmp_path / "github", nowhere) as github, aiohttp.ClientSession() as http:
        server = Server(tmp_path, {"GITHUB_API_URL": github.env["GITHUB_API_URL"]}, "--poll")
        await server.start()
        try:
            [path] = await eventually(lambda: re.findall(r"/register/\S+", server.log))
            yield SimpleNamespace(github=github, http=http, server=server, url=server.url + path)
        finally:
            await server.kill()


async def test_registration_takes_the_typed_organisation_and_guards_a_public_app(
    registration, tmp_path
):
    http, github = registration.http, registration.github
    await http.patch(f"{github.url}/_sim/app", json={"owner": "acme"})
    page = await (await http.get(registration.url)).text()
    private, public = map(html.unescape, re.findall(r'name="manifest" value="(.+?)"', page))
    assert (json.loads(private)["public"], json.loads(public)["public"]) == (False, True)
    assert json.loads(public)["hook_attributes"] == {"url": "https://repocrew.invalid/webhook"}
    assert "tunnel" not in page + registration.server.log

    async def submit(url, org):
        return await http.post(url, data={"manifest": public, "org": org}, allow_redirects=False)

    refused = await submit(registration.url, "Acme <Inc>")
    assert (refused.status, 'value="Acme &lt;Inc&gt;"' in await refused.text()) == (400, True)
    for typed in ("acme", " @acme ", f"{github.url}/acme/"):
        forwarded = await submit(registration.url, typed)
        assert forwarded.status == 307
        assert forwarded.headers["Location"].startswith(
            f"{github.url}/organizations/acme/settings/"
        )
    back = await submit(forwarded.headers["Location"], "acme")
    await http.get(back.headers["Location"], allow_redirects=False)

    await eventually(lambda: "delivery log every" in registration.server.log)
    assert dotenv_values(tmp_path / ".env")["REPOCREW_ALLOWED_OWNERS"] == "acme"


@pytest.mark.slow
async def test_a_browser_registers_for_the_organisation_that_was_typed(registration, tmp_path):
    posts = []
    async with chromium() as browser:
        page = await browser.new_page()
        page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
        await page.goto(registration.url)
        await page.get_by_label("Organisation (leave empty").fill("acme")
        async with page.expect_request(re.compile("/installations/new")):
            await page.get_by_role("button", name="Continue on GitHub").click()

    assert posts[-1].startswith(f"{registration.github.url}/organizations/acme/settings/apps/new?")
    assert "REPOCREW_ALLOWED_OWNERS" not in dotenv_values(tmp_path / ".env")


@pytest.mark.slow
async def test_a_public_app_lets_colleagues_in_and_keeps_strangers_out(own_site):
    site = await own_site(REPOCREW_ALLOWED_OWNERS="maintainer")
    ours = await site.repo()
    await ours.add_collaborator("colleague")
    theirs = await site.maintainer.as_("stranger").create_repo("theirs")
    await site.maintainer.patch("/_sim/app", owner="maintainer", public=False)
    async with visiting(site.server.url) as colleague, visiting(site.server.url) as stranger:
        assert await colleague.visit_github("colleague") == ""
        hint = (await colleague.get("/sign-in")).words
        assert "make it public" in hint and "REPOCREW_ALLOWED_OWNERS" in hint

        await site.maintainer.patch("/_sim/app", public=True)
        for login, visitor, repo, status in [
            ("colleague", colleague, ours, 200),
            ("stranger", stranger, theirs, 404),
        ]:
            await visitor.sign_in(login)
            assert (await visitor.get(repo.path)).status == status
            assert (repo.full_name in (await visitor.get("/repos")).text) == (status == 200)
