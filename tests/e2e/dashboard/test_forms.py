"""No form loses anyone's work, or acts twice."""

import re
from contextlib import asynccontextmanager

import pytest
from aiohttp.test_utils import make_mocked_request
from playwright.async_api import expect
from yarl import URL

from repocrew.simulator.model import call, say
from repocrew.store import memories
from tests.support.api import Api, scope_of
from tests.support.dashboard import PNG, button, sign_in_with_github, sign_in_with_token, submit
from tests.support.site import Held, agent

pytestmark = pytest.mark.slow

IMAGE = {"name": "face.png", "mimeType": "image/png", "buffer": PNG}
# Chromium may merge two quick clicks into one request, so the first is sent by hand.
DOUBLE_CLICK = """(button) => {
    const form = button.form;
    const body = new FormData(form);
    fetch(form.action, {method: "POST", body, redirect: "manual", keepalive: true});
    button.click();
}"""


class Clicker:
    """Sends each form twice and reloads its answer, and notes which addresses that covered."""

    def __init__(self, page):
        self.page, self.posts = page, []
        page.on("dialog", lambda question: question.accept())
        page.on("request", self._note)

    async def click_twice(self, name):
        async with self.page.expect_navigation() as navigation:
            await button(self.page, name).first.evaluate(DOUBLE_CLICK)
        assert (await navigation.value).status == 200, name
        await expect(self.page.get_by_role("alert")).to_have_count(0)
        await self.reload()

    async def reload(self):
        sent = len(self.posts)
        assert (await self.page.reload()).status == 200
        assert len(self.posts) == sent

    def _note(self, request):
        if request.method == "POST":
            self.posts.append(request.url)


@asynccontextmanager
async def another_tab(page):
    tab = await page.context.new_page()
    await tab.goto(page.url)
    yield tab
    await tab.close()


async def test_no_form_loses_or_doubles_anything(site, page, router):
    site.script(call("post_comment", body="One"), call("post_comment", body="Two"), say("Done."))
    repo, api = await site.repo(asker=agent(approval="all_writes")), Api(site)
    scope, clicker = scope_of(repo), Clicker(page)
    await repo.open_issue("A question", "@asker hello")
    await page.goto("/usage")
    await sign_in_with_token(page)

    for kind, required, mine, theirs in (
        ("agent", {"Handle": "greeter"}, "Description", "Model"),
        (
            "connector",
            {"Name": "own", "Base URL": site.model.url},
            "Default model",
            "Allowed models",
        ),
        ("secret", {"Name": "A", "Value": "a-value", "Hosts": "a.invalid"}, "Repositories", "Name"),
    ):
        # Only the operator's own connectors may be on this machine.
        at = "system" if kind == "connector" else scope
        await page.goto(f"/{kind}s/new?scope={at}")
        for label, text in required.items():
            await page.get_by_label(label, exact=True).fill(text)
        await clicker.click_twice(f"Create {kind}")
        [stored] = (await api.get(f"/{kind}s", scope=at))[f"{kind}s"]
        path = f"/{kind}s/{stored['id']}"
        await stale_saves_lose_nothing(
            clicker, path, f"Save {kind}", mine, theirs, "first", "other"
        )
        await page.goto(path)
        if kind == "agent":
            await page.get_by_label("Avatar image").set_input_files(IMAGE)
            await clicker.click_twice("Upload")
        if kind == "connector":
            await site.idle()
            asked = len(site.model.requests)
            await clicker.click_twice("Test")
            assert len(site.model.requests) == asked + 1
        await clicker.click_twice("Delete")
        assert (await api.get(f"/{kind}s", scope=at))[f"{kind}s"] == []

    await site.idle()
    [session] = await site.sessions(repo)
    await page.goto(f"/sessions/{session.id}")
    await clicker.click_twice("Approve")
    await expect(page.locator("#request")).to_contain_text("Two")
    await page.reload()
    await clicker.click_twice("Reject")
    await page.get_by_label("Give a further instruction").fill("Say more")
    await clicker.click_twice("Continue")
    await site.idle()
    await page.reload()
    assert site.model.requests[-1].text.count("Say more") == 1
    await clicker.click_twice("Cancel")
    await clicker.click_twice("Rerun")
    assert [each.conclusion for each in await site.sessions(repo)] == ["rejected", None]

    await site.db.write(
        memories.add, memories.Notebook(repo.id, "a", "project", ""), "n1", "A note"
    )
    await page.goto(f"/memory?scope={scope}")
    await clicker.click_twice("Erase")
    await expect(page.get_by_label("Scope")).to_have_value(scope)

    path, fields = f"/settings?scope={scope}", ("Turns in a session", "Sessions a day")
    await stale_saves_lose_nothing(clicker, path, "Save settings", *fields, "7", "9")
    await clicker.click_twice("Pause")
    await clicker.click_twice("Resume")
    kept = (await api.get("/settings", scope=scope))["spec"]
    assert kept == {"max_turns": 7, "max_sessions_per_day": 9}

    posts = [make_mocked_request("POST", URL(each).path) for each in clicker.posts]
    reached = {(await router.resolve(each)).route for each in posts}
    left_out = {
        r.resource.canonical for r in router.routes() if r.method == "POST" and r not in reached
    }
    assert {each for each in left_out if "/api/" not in each} == {"/sign-out", "/webhook"}


async def stale_saves_lose_nothing(clicker, path, save, mine, theirs, my_text, their_text):
    page = clicker.page
    my_field = page.get_by_label(mine, exact=True)

    async def save_in_another_tab(label):
        async with another_tab(page) as tab:
            await tab.get_by_label(label, exact=True).fill(their_text)
            await submit(tab, save)

    await page.goto(path)
    await my_field.fill(my_text)
    await save_in_another_tab(mine)
    await submit(page, save)
    await expect(page.get_by_role("alert")).to_contain_text(f"changed to {their_text}")
    await clicker.reload()
    await expect(my_field).to_have_value(my_text)
    await save_in_another_tab(theirs)
    await clicker.click_twice(save)

    await page.goto(path)
    await expect(my_field).to_have_value(my_text)
    await expect(page.get_by_label(theirs, exact=True)).to_have_value(their_text)


async def test_what_was_typed_outlives_an_upload_a_sign_in_and_a_deletion(site, page):
    repo, api = await site.repo(), Api(site)
    stored = await api.store("agent", scope_of(repo), handle="greeter")
    path, instructions = f"/agents/{stored['id']}", page.get_by_label("Instructions")
    await page.goto(path)
    await sign_in_with_github(page, "maintainer")

    await instructions.fill("Greet.\nBe brief.")
    await page.get_by_label("Issue opened").check()
    await page.get_by_label("Avatar image").set_input_files(IMAGE)
    await submit(page, "Upload")
    await expect(instructions).to_have_value("Greet.\nBe brief.")
    await api.put(path, spec=stored["spec"] | {"enabled": False})

    await page.context.clear_cookies()
    await submit(page, "Save agent")
    await expect(page.get_by_role("alert")).to_contain_text("nothing was changed")
    await sign_in_with_github(page, "maintainer")
    await expect(page.get_by_text("is not saved yet")).to_be_visible()
    await submit(page, "Save agent")
    spec = (await api.get(path))["spec"]
    assert (spec["instructions"], spec["enabled"]) == ("Greet.\nBe brief.", False)
    assert spec["triggers"]["issue_opened"]

    await page.goto(path)
    await instructions.fill("Discarded")
    await page.reload()
    await submit(page, "Discard it")
    await expect(instructions).to_have_value("Greet.\nBe brief.")

    await instructions.fill("Rescued")
    await api.send("DELETE", path, 204)
    await submit(page, "Save agent")
    await submit(page, "Create agent")
    [again] = (await api.get("/agents", scope=scope_of(repo)))["agents"]
    assert again["spec"] == spec | {"instructions": "Rescued"}


async def test_a_refused_form_keeps_a_leading_line_break(site, page):
    repo = await site.repo()
    await page.goto(f"/agents/new?scope={scope_of(repo)}")
    await sign_in_with_github(page, "maintainer")
    await page.get_by_label("Handle", exact=True).fill("not a handle")
    await page.get_by_label("Instructions").fill("\nGreet.")

    await submit(page, "Create agent")

    assert await page.get_by_label("Instructions").text_content() == "\nGreet."


async def test_settings_are_saved_at_the_scope_that_the_menu_shows(site, page):
    repo, api = await site.repo(), Api(site)
    await api.get("/settings", scope=scope_of(repo))
    await page.goto("/settings")
    await sign_in_with_token(page)

    await page.get_by_label("Banned users").fill("troll")
    await page.get_by_label("Scope").select_option(scope_of(repo))
    await page.get_by_label("Tokens in a session").fill("20,000")
    await submit(page, "Save settings")

    assert (await api.get("/settings"))["spec"] == {}
    saved = (await api.get("/settings", scope=scope_of(repo)))["spec"]
    assert saved == {"token_budget_per_session": 20_000, "banned_users": ["troll"]}
    tokens = page.get_by_label("Tokens in a session")
    await expect(tokens).to_have_accessible_description(re.compile("In force: 20,000"))


async def test_the_page_says_when_a_request_is_replaced_and_keeps_the_note(site, page):
    second = Held(call("post_comment", body="Two"))
    site.script(call("post_comment", body="One"), second)
    repo = await site.repo(asker=agent(approval="all_writes"))
    await repo.open_issue("A question", "@asker hello")
    await site.idle()
    [session] = await site.sessions(repo)
    await page.goto(f"/sessions/{session.id}")
    await sign_in_with_github(page, "maintainer")
    await page.get_by_label("Why you reject it").fill("Half a thought")

    await Api(site).post(f"/sessions/{session.id}/approve")
    await expect(page.locator("#replaced")).to_contain_text("was approved by the operator")
    second.release()

    await expect(page.locator("#replaced")).to_contain_text("A new request has replaced it")
    await expect(page.locator("#request")).to_contain_text("Two")
    await expect(page.get_by_label("Why you reject it")).to_have_value("Half a thought")
