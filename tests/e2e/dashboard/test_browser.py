"""The dashboard in a real browser."""

import json
import re

from playwright.async_api import expect

from repocrew.simulator.model import call, say
from tests.support.dashboard import PNG, api, button, sign_in_with_github, submit
from tests.support.site import Held, agent

BROKEN = "def add(a, b):\n    return a - b\n"
HOSTILE = "\"'></textarea></title></pre><img id=injected src=x><script>alert(1)</script>{{7*7}}"


async def test_a_maintainer_watches_a_session_approves_it_and_reads_its_usage(site, page):
    edit = Held(call("edit_file", path="calc.py", old="a - b", new="a + b"))
    site.script(
        call("read_file", path="calc.py"), edit, call("commit", message="Add"), say("Done.")
    )
    repo = await site.repo({"calc.py": BROKEN}, coder=agent(kind="code", approval="diffs"))
    await repo.open_issue("add is wrong", labels=["agent:coder"])
    await edit.reached()
    status, request = page.get_by_role("status"), page.locator("#request")

    await page.goto(f"/?scope=repo:{repo.full_name}")
    await sign_in_with_github(page, "maintainer")
    await page.get_by_role("link", name="add is wrong").click()
    await expect(status).to_have_text("Running")
    await page.get_by_text("read_file", exact=True).click()
    edit.release()

    await expect(status).to_have_text("Awaiting approval")
    await expect(request.locator(".removed")).to_contain_text("return a - b")
    await expect(request.locator(".added")).to_contain_text("return a + b")
    # The step that was opened is still open, so the page was not loaded again.
    await expect(page.locator("details[open]")).to_contain_text("def add(a, b):")
    assert await repo.pulls() == []

    await button(page, "Approve").click()
    await expect(status).to_have_text("Success")
    await expect(button(page, "Continue")).to_be_visible()
    await expect(request).to_be_hidden()
    await site.idle()
    assert len(await repo.pulls()) == 1

    await page.goto(f"/usage?scope=repo:{repo.full_name}")
    [session] = await site.sessions(repo)
    bars = page.get_by_role("img", name="Tokens by day").locator("g")
    await expect(bars).to_have_count(30)
    thousands = re.search(r": ([\d.]+)k", await bars.last.locator("title").text_content())[1]
    assert abs(float(thousands) * 1000 - session.tokens) <= 50
    assert (await bars.last.locator(".bar").bounding_box())["height"] > 80
    assert (await bars.first.locator(".bar").bounding_box())["height"] == 0
    await expect(page.get_by_role("table", name="Usage by agent")).to_contain_text("coder")


async def test_a_session_is_rejected_with_a_note_continued_rerun_and_cancelled(site, page):
    site.script(call("post_comment", body="Hello"), say(""), say("I see."))
    repo = await site.repo(helper=agent(kind="chat", approval="all_writes"))
    await repo.open_issue("A question", "@helper hello")
    await site.idle()
    [first] = await site.sessions(repo)
    status = page.get_by_role("status")
    await page.goto(f"/sessions/{first.id}")
    await sign_in_with_github(page, "maintainer")

    await page.get_by_label("Why you reject it").fill("Too short")
    await page.keyboard.press("Enter")
    await expect(button(page, "Continue")).to_be_visible()
    assert "Too short" in site.model.requests[1].last_result

    site.script(held := Held(say("Longer.")))
    await page.get_by_label("Give a further instruction").fill("Say more")
    await submit(page, "Continue")
    await held.reached()
    await expect(page.get_by_role("log")).to_contain_text("Say more")

    page.once("dialog", lambda question: question.accept())
    await submit(page, "Cancel")
    await expect(status).to_have_text("Cancelled")

    await submit(page, "Rerun")
    _, second = await site.sessions(repo)
    assert page.url.endswith(f"/sessions/{second.id}")


async def test_an_admin_creates_an_agent_corrects_an_error_and_gives_it_an_avatar(site, page):
    repo = await site.repo()
    await page.goto(f"/agents?scope=repo:{repo.full_name}")
    await sign_in_with_github(page, "maintainer")
    await page.get_by_role("link", name="New agent").click()
    tools = page.get_by_label("Tools", exact=True)

    await page.get_by_label("Handle").fill("greeter")
    await page.get_by_label("Instructions").fill("Greet.\nBe brief.")
    await page.get_by_label("Issue opened").check()
    await tools.fill("read_fil, post_comment")
    await submit(page, "Create agent")
    await expect(tools).to_have_accessible_description(re.compile("Did you mean 'read_file'"))
    await expect(tools).to_have_value("read_fil, post_comment")
    await tools.fill("read_file, post_comment")
    await submit(page, "Create agent")

    await page.goto(f"/agents?scope=repo:{repo.full_name}")
    await page.get_by_role("link", name="greeter").click()
    image = {"name": "face.png", "mimeType": "image/png", "buffer": PNG}
    await page.get_by_label("Avatar image").set_input_files(image)
    await submit(page, "Upload")
    await expect(page.locator("img.avatar")).to_have_js_property("naturalWidth", 1)
    await submit(page, "Remove")
    await expect(page.locator("img.avatar")).to_have_count(0)

    await repo.open_issue("Hello")
    await site.idle()
    assert "Greet.\nBe brief." in site.model.requests[0].system


async def test_saving_a_form_untouched_changes_nothing(site, page):
    repo = await site.repo()
    scope = f"repo:{repo.full_name}"
    specs = {
        "agent": {
            "handle": "intricate",
            "instructions": "\n  Indented,\N{ZERO WIDTH SPACE} and ended.\n",
            "enabled": False,
            "temperature": 0,
            "tools": ["read_file", "mcp__docs"],
            "triggers": {
                "pull_request": ["opened"],
                "labels": ["bug, severe"],
                "paths": ["*.{ts,tsx}"],
                "respond_to_bots": True,
            },
            "trigger": {"on": "role", "min": "maintain"},
            "metadata": {"rank": 1},
            "mcpServers": {"docs": {"command": "serve"}},
            "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]},
        },
        "connector": {
            "name": "own",
            "base_url": "https://models.invalid/v1",
            "api_key": "a-key-to-keep",
            "headers": {"X-Team": "a-header-to-keep"},
            "aliases": {"fast": "llama:8b"},
            "prices": {"llama:8b": {"input": 0.15, "output": 2}},
            "timeout_seconds": 0,
        },
        "secret": {"name": "TOKEN", "value": "a-value-to-keep", "hosts": ["index.invalid"]},
    }
    await page.goto("/usage")
    await sign_in_with_github(page, "maintainer")

    for kind, spec in specs.items():
        before = await api(site, "POST", f"/{kind}s", scope=scope, spec=spec)
        await page.goto(f"/{kind}s/{before['id']}")
        assert "to-keep" not in await page.content()
        await submit(page, f"Save {kind}")

        after = await api(site, "GET", f"/{kind}s/{before['id']}")
        assert after.pop("updated_at") != before.pop("updated_at")
        assert after == before


async def test_hostile_text_stays_text_and_no_page_is_wider_than_a_phone(site, page):
    long = HOSTILE + "x" * 150
    site.script(
        call("remember", text=long),
        call(HOSTILE, **{HOSTILE: HOSTILE}),
        call(
            "write_file", path="<img id=injected>.txt", content=f"{long}\N{RIGHT-TO-LEFT OVERRIDE}"
        ),
        call("commit", message=long),
    )
    looks = {
        "name": HOSTILE,
        "description": long,
        "color": HOSTILE,
        "avatar": "javascript:alert(1)",
    }
    header = {key: json.dumps(value) for key, value in looks.items()}
    repo = await site.repo(
        coder=agent(long, kind="code", memory="project", **header),
        broken=agent(kind=json.dumps(f"`{HOSTILE}`"), color="'url(//elsewhere.invalid/x)'"),
        pictured=agent(avatar="https://elsewhere.invalid/avatars/abc"),
    )
    await repo.open_issue(long, f"@coder {long}")
    await site.idle()
    [session], scope = await site.sessions(repo), f"repo:{repo.full_name}"
    spec = {"handle": "stored", "instructions": long, **looks, "avatar": None}
    stored = await api(site, "POST", "/agents", scope=scope, spec=spec)
    await page.set_viewport_size({"width": 375, "height": 700})
    await page.goto("/usage")
    await sign_in_with_github(page, "maintainer")

    for path in (
        f"/?scope={scope}",
        f"/repos/{repo.full_name}",
        f"/deliveries?scope={scope}",
        f"/agents?scope={scope}",
        f"/agents/{stored['id']}",
        f"/memory?scope={scope}",
        f"/sessions/{session.id}",
    ):
        await page.goto(path)
        await page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert "<img id=injected" in await page.locator("main").text_content(), path
        active = "#injected, body script, [href^=javascript], main img, [fill*='('], [style]"
        assert await page.locator(active).count() == 0, path
        assert await page.evaluate("document.documentElement.scrollWidth") <= 375, path
    await expect(page.locator("#request .added")).to_contain_text(long + r"\u{202E}")
