"""Forms lose and double nothing for a client that runs no JavaScript and is no browser."""

import asyncio
from html.parser import HTMLParser

import pytest

from repocrew.simulator.model import say
from tests.support.api import Api, scope_of
from tests.support.site import agent, bot_comments


class FormFields(HTMLParser):
    """Reads the fields of one form literally, as a simple script would."""

    def __init__(self, html, action):
        super().__init__()
        self.action, self.fields = action, {}
        self._is_inside, self._select, self._area = False, None, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, value = attrs.get("name"), attrs.get("value", "")
        if tag == "form":
            self._is_inside = attrs.get("method") == "post" and attrs["action"] == self.action
        elif not self._is_inside:
            return
        elif tag == "input" and (attrs.get("type") != "checkbox" or "checked" in attrs):
            self.fields.setdefault(name, []).append(value)
        elif tag == "select":
            self._select = name
        elif tag == "option" and ("selected" in attrs or self._select not in self.fields):
            self.fields[self._select] = [value]
        elif tag == "textarea":
            self._area, self.fields[name] = name, [""]

    def handle_data(self, data):
        if self._area:
            self.fields[self._area][0] += data

    def handle_endtag(self, tag):
        self._area = None


async def open_form(person, page, action=None):
    """Fetches a form now. The function that is returned sends it, with the given changes."""
    action = action or page.partition("?")[0]
    fields = FormFields((await person.get(page)).text, action).fields
    assert fields

    def send(**typed):
        values = fields | {name: [text] for name, text in typed.items()}
        data = [(name, text) for name, texts in values.items() for text in texts]
        return person.send("POST", action, data=data)

    return send


async def send_thrice(send, **typed):
    """Twice at once, and once more afterwards. All must lead to the same page."""
    answers = [*await asyncio.gather(send(**typed), send(**typed)), await send(**typed)]
    assert [each.status for each in answers] == [303] * 3, answers[0].words
    assert len({each.location for each in answers}) == 1


@pytest.mark.parametrize(
    ("kind", "spec", "theirs", "mine"),
    [
        (
            "agent",
            {
                "handle": "greeter",
                "instructions": "Greet.\n\nBe brief.",
                "locked": True,
                "memory": "project",
                "triggers": {"issue_opened": True, "pull_request": True, "labels": ["a, b"]},
            },
            {"enabled": False, "instructions": "Wave."},
            {"description": "Mine"},
        ),
        (
            "connector",
            {"name": "own", "base_url": "https://a.invalid/v1", "aliases": {"fast": "small"}},
            {"is_default": True, "aliases": {"fast": "tiny"}},
            {"default_model": "mine"},
        ),
        (
            "secret",
            {"name": "A", "value": "a-value", "hosts": ["a.invalid", "b.invalid"]},
            {"hosts": ["a.invalid"]},
            {"name": "B"},
        ),
    ],
    ids=["agent", "connector", "secret"],
)
async def test_a_stale_form_changes_only_what_was_typed(site, maintainer, kind, spec, theirs, mine):
    repo, api = await site.repo(), Api(site)
    stored = await api.store(kind, scope_of(repo), **spec)
    path = f"/{kind}s/{stored['id']}"
    save = await open_form(maintainer, path)
    delete = await open_form(maintainer, path, f"{path}/delete")

    await send_thrice(save)
    assert (await api.get(path))["spec"] == stored["spec"]

    changed = await api.put(path, spec=stored["spec"] | theirs)
    await send_thrice(save, **mine)
    assert (await api.get(path))["spec"] == changed["spec"] | mine

    await send_thrice(delete)
    await api.get(path, 404)


async def test_stale_settings_keep_what_another_saved_or_report_the_conflict(site, maintainer):
    repo, api = await site.repo(), Api(site)
    scope = scope_of(repo)
    await api.configure(scope, banned_users=["troll"], allow_file_agents=False)
    first, second = [await open_form(maintainer, f"/settings?scope={scope}") for _ in range(2)]

    await send_thrice(first, token_budget_per_session="20,000", banned_users="spammer")
    await send_thrice(second, max_turns="7")
    assert (await second(token_budget_per_session="30000")).status == 409

    assert (await api.get("/settings", scope=scope))["spec"] == {
        "allow_file_agents": False,
        "banned_users": ["spammer"],
        "max_turns": 7,
        "token_budget_per_session": 20_000,
    }


async def test_creating_and_controlling_act_once(site, maintainer):
    site.script(say("One"))
    repo, api = await site.repo(asker=agent(approval="all_writes")), Api(site)
    await repo.open_issue("A question", "@asker hello")
    await site.idle()
    [session] = await site.sessions(repo)
    page = f"/sessions/{session.id}"

    for action in ("approve", "continue", "cancel", "rerun"):
        typed = {"prompt": "Say more"} if action == "continue" else {}
        await send_thrice(await open_form(maintainer, page, f"{page}/{action}"), **typed)
        await site.idle()
    create = await open_form(maintainer, f"/agents/new?scope={scope_of(repo)}")
    await send_thrice(create, handle="greeter")

    assert sum("One" in each for each in await bot_comments(repo, 1)) == 1
    assert max(each.text.count("Say more") for each in site.model.requests) == 1
    assert len(await site.sessions(repo)) == 2
    [created] = (await api.get("/agents", scope=scope_of(repo)))["agents"]
    assert (created["handle"], created["spec"]["enabled"]) == ("greeter", True)
