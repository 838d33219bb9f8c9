"""The `/crew` commands, approvals aside."""

import pytest

from repocrew.simulator.model import say
from tests.support.site import Held, agent, bot_comments, eventually
from tests.support.starts import ON_PULLS, Starts, conclusions, pull_request


async def test_help_answers_writers_only_and_only_in_prose(site):
    repo = await site.repo(
        helper=agent(description="Asks @stranger | anyone"),
        resting=agent(enabled="false"),
        broken=agent(kind="nonsense"),
    )
    await repo.open_issue("Talk", "/crew help")
    await repo.as_("outsider").comment(1, "/crew help")
    await (await repo.add_collaborator("triager", "triage")).comment(1, "/crew help")
    await (await repo.add_collaborator("other[bot]")).comment(1, "/crew help")
    await repo.comment(1, "> /crew help\n\n```\n/crew help\n```\nTry /crew help")
    await repo.comment(1, "@repocrew thanks!")
    await site.idle()
    assert await bot_comments(repo, 1) == []

    for text in ("/crew help", "@repocrew", "Hello.\n@RepoCrew help"):
        await repo.comment(1, text)
    await site.idle()

    answers = await bot_comments(repo, 1)
    assert len(answers) == 3
    for answer in answers:
        assert "| `helper` | custom | `mention` |" in answer
        assert "**Disabled.**" in answer
        assert "**Has errors.**" in answer
        assert " @stranger" not in answer


async def test_a_command_that_names_no_agent_is_answered(site):
    repo = await site.repo(helper=agent())
    await repo.open_issue("Talk")

    for text in ("/crew aprove", "/crew assign nobody", "/crew request", "/crew cancel"):
        await repo.comment(1, text)
        await site.idle()

    assert [each.partition(".")[0] for each in await bot_comments(repo, 1)] == [
        "There is no agent `aprove` here",
        "There is no agent `nobody` here",
        "Name an agent",
        "There is no live session to cancel here",
    ]


async def test_pause_stops_automatic_triggers_on_one_item_and_why_says_so(site):
    triggers = "{pull_request: true, labels: [go], mention: true}"
    repo = await site.repo(
        {".claude/agents/reviewer.md": "Shadowed."}, reviewer=agent(triggers=triggers)
    )
    starts = Starts(site, repo)
    await pull_request(repo)
    await repo.comment(1, "/crew pause")
    await repo.as_("outsider").comment(1, "/crew resume")
    assert await starts() == ["reviewer:pull_request"]

    await repo.push("change", {"calc.py": "more"})
    await repo.label(1, "go")
    assert await starts() == []
    await repo.comment(1, "/crew why")
    await site.idle()
    why = (await bot_comments(repo, 1))[-1]
    assert "**pull_request.synchronize** by `maintainer`" in why
    assert "- `reviewer`: automatic triggers are paused here" in why
    assert "- `reviewer`: started by `pull_request`" in why
    assert "shadows `.claude/agents/reviewer.md`" in why

    await repo.comment(1, "@reviewer")
    await pull_request(repo, "other")
    assert await starts() == ["reviewer:mention", "reviewer:pull_request"]
    await repo.comment(1, "@repocrew resume")
    await repo.push("change", {"calc.py": "still more"})
    assert await starts() == ["reviewer:pull_request"]


async def test_cancel_ends_one_agents_sessions_or_all(site):
    thinking = Held(say("Too late."))
    site.script(thinking)
    repo = await site.repo(reviewer=agent(triggers=ON_PULLS), helper=agent())
    await pull_request(repo)
    await thinking.reached()
    await repo.comment(1, "@helper one")
    await repo.comment(1, "@helper two")

    await repo.as_("outsider").comment(1, "/crew cancel")
    await repo.comment(1, "/crew cancel helper")
    await site.dispatched()
    assert await conclusions(site, repo) == [None, "cancelled", "cancelled"]

    await repo.comment(1, "/crew cancel")
    await site.idle()
    assert await conclusions(site, repo) == ["cancelled"] * 3


@pytest.mark.slow
async def test_a_dispatch_that_is_played_again_does_nothing_twice(own_site):
    site = await own_site()
    first, second = Held(say("First.")), Held(say("Second."))
    site.script(first)
    repo = await site.repo(helper=agent())
    await repo.open_issue("Talk", "@helper")
    await first.reached()
    await site.dispatched()
    site.script(second)

    async def reactions():
        made = await site.maintainer.requests()
        return sum("/comments/" in r["path"] and r["path"].endswith("/reactions") for r in made)

    # The reaction is the last write, so all else is done when the server dies.
    await site.maintainer.fault("POST", "/reactions", hold_ms=600_000)
    await repo.comment(1, "/crew help\n/crew cancel helper\n@helper try again")
    await eventually(reactions)
    await site.server.restart()
    await site.dispatched()
    first.release()
    second.release()
    await site.idle()

    assert await reactions() == 2
    assert await conclusions(site, repo) == ["cancelled", "success"]
    comments = await bot_comments(repo, 1)
    assert len(comments) == 3
    assert sum("Call an agent with" in each for each in comments) == 1
