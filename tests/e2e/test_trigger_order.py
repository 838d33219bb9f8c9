"""Events that repeat, overtake, supersede or feed one another."""

import pytest

from repocrew.simulator.model import call, say
from tests.support.site import Held, agent, bot_comments, eventually
from tests.support.starts import ON_PULLS, Starts, conclusions, pull_request, undelivered

ASKS_FIRST = {"approval": "all_writes"}
ON_OPENING = "{pull_request: [opened]}"


@pytest.mark.parametrize("order", [list, reversed])
async def test_one_act_starts_an_agent_once_in_any_order(site, order):
    triggers = (
        "{issue_opened: true, pull_request: true, labels: [a, b], "
        "issue_assigned: true, review_requested: true}"
    )
    repo = await site.repo(busy=agent(triggers=triggers, aliases="[stand-in]"))
    await repo.add_collaborator("stand-in")
    await repo.push("change", {"a": "a"})
    await repo.open_pull("change", draft=True)
    async with undelivered(site) as lost:
        await repo.open_issue("All at once", labels=["a", "b"], assignees=["stand-in"])
        await repo.request_review(1, "stand-in")
        await repo.mark_ready(1)

    for guid in [*order(lost), *lost]:
        await site.maintainer.redeliver(guid)
        await site.idle()

    assert len(lost) == 6
    assert sorted(each.number for each in await site.sessions(repo)) == [1, 2]


async def test_a_label_that_is_put_on_again_starts_the_agent_again(site):
    repo = await site.repo(fixer=agent(triggers="{labels: [bug]}"))
    starts = Starts(site, repo)
    await repo.open_issue("A bug", labels=["bug"])
    assert await starts() == ["fixer:labels"]

    await repo.delete("/issues/1/labels/bug")
    await repo.label(1, "bug")

    assert await starts() == ["fixer:labels"]


async def test_a_push_supersedes_a_review_unless_it_is_itself_refused(site):
    thinking = Held(say("Stale."))
    site.script(thinking)
    reviewer = agent(kind="review", triggers=ON_PULLS, trigger="{on: role, min: admin}")
    repo = await site.repo(reviewer=reviewer)
    await pull_request(repo)
    await thinking.reached()

    for login in ("formatter[bot]", "writer"):
        await (await repo.add_collaborator(login)).push("change", {"calc.py": login})
        await repo.as_(login).patch("/pulls/1", body=f"Edited by {login}")
        await site.dispatched()
        assert await conclusions(site, repo) == [None]

    site.script(say("Fresh."))
    head = await repo.push("change", {"calc.py": "newest"})
    await site.idle()

    assert await conclusions(site, repo) == ["cancelled", "success"]
    assert [each["commit_id"] for each in await repo.reviews(1)] == [head]


async def test_a_late_delivery_for_an_older_head_starts_and_cancels_nothing(site):
    thinking = Held(say("Fine."))
    site.script(thinking)
    repo = await site.repo(
        reviewer=agent(kind="review", triggers=ON_PULLS), greeter=agent(triggers=ON_OPENING)
    )
    async with undelivered(site) as lost:
        await pull_request(repo)
        await repo.push("change", {"calc.py": "second"})
    await repo.push("change", {"calc.py": "third"})
    await thinking.reached()

    for guid in lost:
        await site.maintainer.redeliver(guid)
    await site.dispatched()
    assert "moved on" in (await site.reasons(repo, 1))["reviewer"]
    thinking.release()
    await site.idle()

    assert await conclusions(site, repo) == ["success"]


async def test_a_push_before_dispatch_costs_no_agent_its_review(site):
    repo = await site.repo(reviewer=agent(triggers=ON_PULLS), greeter=agent(triggers=ON_OPENING))
    async with undelivered(site) as lost:
        first = await pull_request(repo)
        await site.simulator.settle()
        second = await repo.push("change", {"calc.py": "second"})

    for guid in lost:
        await site.maintainer.redeliver(guid)
    await site.idle()

    heads = [(each.agent, each.progress.base) for each in await site.sessions(repo)]
    assert heads == [("greeter", first), ("reviewer", second)]


async def test_a_session_waits_from_the_moment_that_its_request_is_seen(site):
    repo = await site.repo(helper=agent(**ASKS_FIRST))
    await repo.open_issue("Talk")
    # GitHub shows the request, and is slow to tell the session so.
    await site.maintainer.fault("POST", f"{repo.path}/.*comments$", after_write=True, hold_ms=3000)
    await repo.comment(1, "@helper first")
    await eventually(lambda: bot_comments(repo, 1))

    await repo.comment(1, "@helper second")
    await site.simulator.settle()
    await repo.close(1)
    await site.idle()

    request, answer, *_ = await bot_comments(repo, 1)
    assert "Withdrawn" in request
    assert "This is queued" in answer
    assert (await conclusions(site, repo))[0] == "rejected"


async def test_behind_a_live_session_only_a_mention_queues(site):
    thinking = Held(say("First."))
    site.script(thinking)
    triggers = "{mention: true, labels: [go], review_requested: true}"
    repo = await site.repo(helper=agent(triggers=triggers))
    starts = Starts(site, repo)
    await pull_request(repo)
    await repo.comment(1, "@helper first")
    await thinking.reached()

    await repo.label(1, "go", "agent:helper")
    await site.dispatched()
    assert "still live" in (await site.reasons(repo, 1))["helper"]
    await repo.comment(1, "/crew request helper")
    await repo.comment(1, "@helper second")
    assert await starts(still_running=True) == ["helper:mention"] * 2
    assert [each.state for each in await site.sessions(repo)] == ["running", "queued"]

    site.script(say("Second."))
    thinking.release()
    assert await starts() == []
    assert await conclusions(site, repo) == ["success", "success"]
    assert "First." in site.model.requests[-1].prompt


async def test_a_mention_says_that_it_queues_behind_a_wait(site):
    repo = await site.repo(helper=agent(**ASKS_FIRST))
    await repo.open_issue("Talk", "@helper first")
    await site.idle()

    await repo.comment(1, "@helper second")
    await site.idle()

    assert [each.state for each in await site.sessions(repo)] == ["waiting_approval", "queued"]
    assert "This is queued" in (await bot_comments(repo, 1))[-1]


async def test_bots_count_only_for_agents_that_ask_for_them(site):
    def listening(bots):
        triggers = f"{{pull_request: true, mention: true, respond_to_bots: {bots}}}"
        return agent(triggers=triggers)

    site.script(say("Over to @answering[bot]."))
    repo = await site.repo(deaf=listening("false"), some=listening("[updater]"))
    starts = Starts(site, repo)
    updater = await repo.add_collaborator("updater[bot]")
    answering = await repo.add_collaborator("answering[bot]")

    await pull_request(updater)
    assert await starts() == ["some:pull_request"]
    await answering.comment(1, "@deaf and @some, you called?")
    await updater.comment(1, "/crew pause")
    assert await starts() == []
    await updater.comment(1, "@deaf @some")
    assert await starts() == ["some:mention"]


async def test_an_agent_never_reacts_to_its_own_writes(site):
    triggers = "{mention: true, labels: [go], respond_to_bots: true}"
    repo = await site.repo(
        echo=agent(kind="triage", triggers=triggers),
        deaf=agent(triggers="{labels: [go]}"),
        next=agent(triggers="{labels: [go], respond_to_bots: [echo]}"),
    )
    site.script(
        echo=[call("update_issue", add_labels=["go"]), say("I am @echo.\n\n/echo\n/crew pause")]
    )

    await repo.open_issue("Talk", "@echo")

    assert await Starts(site, repo)() == ["echo:mention", "next:labels"]
    assert len(await bot_comments(repo, 1)) == 2


async def test_two_agents_that_mention_each_other_stop_after_five_until_a_person_acts(site):
    site.script(ping=[say("Over to @pong.")], pong=[say("Over to @ping.")])
    player = agent(triggers="{mention: true, respond_to_bots: true}")
    repo = await site.repo(ping=player, pong=player)
    starts = Starts(site, repo)

    await repo.open_issue("Rally", "@ping")
    assert await starts() == ["ping:mention"] * 3 + ["pong:mention"] * 3
    assert "a person must act" in (await site.reasons(repo, 1))["ping"]
    bot = await repo.add_collaborator("other[bot]")
    await bot.comment(1, "@ping")
    assert await starts() == []

    site.script(say("Done."))
    await repo.comment(1, "Carry on.")
    await site.dispatched()
    await bot.comment(1, "@ping")
    assert await starts() == ["ping:mention"]


async def test_a_chain_that_moves_from_item_to_item_is_one_chain(site):
    def pass_on(handle):
        def reply(_):
            return call("post_comment", body=f"Over to @{handle}.", number=next(numbers))

        return [reply, say("Done.")]

    numbers = iter(range(2, 10))
    site.script(ping=pass_on("pong"), pong=pass_on("ping"))
    player = agent(triggers="{mention: true, respond_to_bots: true}")
    repo = await site.repo(ping=player, pong=player)
    for title in "12345678":
        await repo.open_issue(title)

    await repo.comment(1, "@ping")
    await site.idle()

    assert [each.number for each in await site.sessions(repo)] == [1, 2, 3, 4, 5, 6]


async def test_a_pull_request_stays_its_agents_when_the_description_is_rewritten(site):
    def commits(text):
        return call("write_file", path="a", content=text), call("commit", message=text), say("Done")

    repo = await site.repo(coder=agent(kind="code", approval="none"))
    site.script(*commits("first"))
    await repo.open_issue("Work", "@coder")
    await site.idle()

    site.script(*commits("second"))
    await repo.patch("/pulls/2", body="In a person's words.")
    await repo.comment(2, "@coder once more")
    await site.idle()

    [pull] = await repo.pulls()
    assert await repo.read("a", pull["head"]["sha"]) == b"second"


async def test_closing_cancels_reviews_and_waits_but_not_an_answer(site):
    reviewing, answering = Held(say("Fine.")), Held(say("An answer."))
    site.script(reviewer=[reviewing], helper=[answering])
    repo = await site.repo(
        reviewer=agent(triggers=ON_PULLS), helper=agent(), asker=agent(**ASKS_FIRST)
    )
    await pull_request(repo)
    await repo.comment(1, "@helper @asker")
    await reviewing.reached()
    await answering.reached()

    async def waits():
        return any(each.state == "waiting_approval" for each in await site.sessions(repo))

    await eventually(waits)
    await repo.close(1)
    await site.dispatched()
    answering.release()
    await site.idle()

    assert {each.agent: each.conclusion for each in await site.sessions(repo)} == {
        "reviewer": "cancelled",
        "asker": "rejected",
        "helper": "success",
    }


async def test_uninstalling_cancels_everything_of_that_owner(site):
    thinking = Held(say("Too late."))
    leaving = await site.repo(org="leaving", asker=agent(**ASKS_FIRST), helper=agent())
    staying = await site.repo(asker=agent(**ASKS_FIRST))
    for repo in (leaving, staying):
        await repo.open_issue("Talk", "@asker")
    await site.idle()
    site.script(thinking)
    await leaving.comment(1, "@helper one")
    await leaving.comment(1, "@helper two")
    await thinking.reached()
    await site.dispatched()

    installation = await leaving.get("/installation")
    await site.maintainer.delete(f"/app/installations/{installation['id']}")
    await site.idle()

    assert await conclusions(site, leaving) == ["rejected", "cancelled", "cancelled"]
    assert await conclusions(site, staying) == [None]
