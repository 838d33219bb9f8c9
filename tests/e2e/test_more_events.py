"""Failed builds, closing and reopening, and releases."""

from repocrew.simulator.model import call, say
from tests.support.site import Held, agent, bot_comments
from tests.support.starts import Starts

EVERYWHERE = "{workflow_failure: {on: [default_branch, pull_requests], workflows: [ci]}}"


async def open_pull(repo, branch="work", **more):
    await repo.push(branch, {f"{branch}.txt": "new\n"})
    return (await repo.open_pull(branch, **more))["number"]


def prompt(site):
    return site.model.requests[-1].prompt


async def test_one_failure_gives_one_diagnosis_and_a_red_branch_keeps_one_issue(site):
    repo = await site.repo(
        doctor=agent(triggers=EVERYWHERE), coder=agent(triggers="[workflow_failure]")
    )
    starts = Starts(site, repo)
    site.script(say("The first cause."))
    await repo.finish_workflow("main", name="Lint")
    assert await starts() == []
    for _ in range(2):
        await repo.finish_workflow("main", log="error: no such module")
    assert await starts() == ["doctor:workflow_failure"]
    assert "no such module" in prompt(site)
    assert "CI failed on the default branch" in prompt(site)

    site.script(say("The second cause."))
    await repo.push("main", {"b.txt": "b\n"})
    await repo.finish_workflow("main")
    assert await starts() == ["doctor:workflow_failure"]
    [issue] = await repo.get("/issues")
    assert "The second cause." in issue["body"]

    number = await open_pull(repo)
    for _ in range(2):
        await repo.finish_workflow("work")
    fork = await repo.as_("outsider").fork()
    await fork.push("theirs", {"c.txt": "c\n"})
    await repo.as_("outsider").open_pull("outsider:theirs")
    await repo.finish_workflow("theirs")
    assert await starts() == ["doctor:workflow_failure"]
    assert len(await bot_comments(repo, number)) == 1


async def test_closing_fires_only_what_is_listed_and_only_once(site):
    repo = await site.repo(
        usual=agent(triggers="[pull_request]", kind="chat", tools="[read_file]"),
        back=agent(triggers="{pull_request: [reopened]}"),
        gone=agent(triggers="{pull_request: [closed]}"),
        landed=agent(triggers="{pull_request: [merged]}"),
        survey=agent(triggers="[issue_closed]"),
    )
    starts, number = Starts(site, repo), await open_pull(repo)
    assert await starts() == ["usual:pull_request"]
    for expected in (["gone:pull_request", "back:pull_request"], []):
        await repo.close(number)
        started = await starts()
        await repo.patch(f"/issues/{number}", state="open")
        assert started + await starts() == expected
    site.script(call("get_diff"), say("Done."))
    await repo.merge(number)
    assert await starts() == ["landed:pull_request"]
    assert "was merged by maintainer" in prompt(site)
    assert "work.txt" in site.model.requests[-1].body["messages"][-1]["content"]

    outsider = repo.as_("outsider")
    number = (await outsider.open_issue("A question"))["number"]
    for _ in range(3):
        await outsider.close(number)
        await outsider.patch(f"/issues/{number}", state="open")
    assert await starts() == ["survey:issue_closed"]
    assert (await site.sessions(repo))[-1].origin.standing.restricted


async def test_a_diff_that_was_never_reviewed_is_reviewed_on_reopening_or_retargeting(site):
    reviewer = agent(kind="review", triggers="{pull_request: true, base_branches: [main]}")
    repo = await site.repo(reviewer=reviewer)
    site.script(call("submit_review", body="Fine."))
    await repo.push("stacked", {"base.txt": "base\n"})
    starts, number = Starts(site, repo), await open_pull(repo, base="stacked")
    assert await starts() == []
    await repo.patch(f"/pulls/{number}", base="main")
    assert await starts() == ["reviewer:pull_request"]

    for pushed, expected in (({}, []), ({"more.txt": "more\n"}, ["reviewer:pull_request"])):
        await repo.close(number)
        if pushed:
            await repo.push("work", pushed)
        await repo.patch(f"/issues/{number}", state="open")
        assert await starts() == expected
    assert [each.progress.reviewed for each in await site.sessions(repo)] == [True, True]


async def test_a_release_brings_its_commits_and_the_check_names_a_missing_subscription(site):
    notes = agent(triggers="[release_published]")
    repo = await site.repo()
    await repo.publish_release("v1")
    await site.idle()
    await repo.push("main", {".github/agents/notes.md": notes}, message="Add a thing")
    starts = Starts(site, repo)
    site.script(say("The notes."))
    await repo.publish_release("v2-draft", draft=True)
    await repo.publish_release("v2", "Big news.")
    assert await starts() == ["notes:release_published"]
    assert all(part in prompt(site) for part in ("Big news.", '"v1"', "Add a thing"))
    assert "Change files" not in prompt(site)
    assert "The notes." in (await repo.get("/issues/1"))["body"]

    events = site.simulator.hub.app.events
    await site.maintainer.patch("/_sim/app", events=[e for e in events if e != "release"])
    try:
        second = agent(triggers="{release_published: true, schedule: hourly}")
        sha = await repo.push("work", {".github/agents/second.md": second})
        await repo.open_pull("work")
        await site.idle()
    finally:
        await site.maintainer.patch("/_sim/app", events=events)
    [check] = await repo.check_runs(sha)
    assert "needs the `release` event" in check["output"]["summary"]
    assert "hourly (24 runs a day)" in check["output"]["summary"]


async def test_a_red_build_that_an_outsider_caused_can_only_report(site):
    fixer = agent(kind="code", approval="none", triggers="{workflow_failure: default_branch}")
    repo = await site.repo(fixer=fixer)
    await repo.open_issue("Another item")
    await (await repo.add_collaborator("leaver")).push("main", {"a.txt": "a\n"})
    await repo.delete("/collaborators/leaver")
    site.script(call("post_comment", body="Elsewhere.", number=1), say("The cause."))
    await repo.finish_workflow("main")
    await site.idle()
    assert {"commit", "create_issue"}.isdisjoint(site.model.requests[0].tool_names)
    assert await bot_comments(repo, 1) == []
    assert "The cause." in (await repo.get("/issues/2"))["body"]


async def test_a_log_that_may_quote_an_outsider_makes_a_commit_wait(site):
    fixer = agent(kind="code", approval="none", triggers="{workflow_failure: default_branch}")
    change = [call("write_file", path="a.txt", content="a\n"), call("commit", message="Add a")]
    site.script(*change, say("Done."))
    for event, state in (("push", "completed"), ("issues", "waiting_approval")):
        repo = await site.repo(fixer=fixer)
        await repo.finish_workflow("main", event=event)
        await site.idle()
        assert [each.state for each in await site.sessions(repo)] == [state]


async def test_releases_and_red_builds_wait_for_a_busy_agent_unless_the_branch_moves_on(site):
    triggers = "{release_published: true, workflow_failure: default_branch}"
    repo = await site.repo(keeper=agent(triggers=triggers))
    starts = Starts(site, repo)
    site.script(held := Held(say("A report.")))
    await repo.publish_release("v1")
    await held.reached()
    await repo.finish_workflow("main")
    head = await repo.push("main", {"b.txt": "b\n"})
    await repo.finish_workflow("main")
    await repo.publish_release("v2")
    assert await starts(still_running=True) == ["keeper:release_published"]
    held.release()
    assert await starts() == ["keeper:release_published", "keeper:workflow_failure"]
    runs = [each.origin.event.run for each in await site.sessions(repo)]
    assert [each.head_sha for each in runs if each] == [head]
    assert len(await repo.get("/issues")) == 1
