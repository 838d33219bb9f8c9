"""The coder on its own pull request: reviews, failed workflows, and the reviewer agent."""

from repocrew.playground import script, story
from repocrew.simulator.model import call, say
from tests.support.coding import (
    BROKEN,
    COMMIT,
    FIX,
    Clone,
    assign,
    coder,
    states,
    tell,
    waiting,
)
from tests.support.site import agent

TRIGGERS = "[issue_assigned, review_feedback, workflow_failure]"
PULL = 2


def a_new_file(request):
    return call("write_file", path=f"{abs(hash(request.prompt))}.txt", content="More.\n")


async def with_own_pull(site, *, labels=(), **header):
    """A repository in which the coder has opened a pull request, and that one's branch."""
    site.script(FIX, COMMIT, say("Fixed."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(triggers=TRIGGERS, **header))
    await repo.open_issue("add is wrong", labels=[*labels, "agent:coder"])
    await site.idle()
    if await waiting(repo, 1):
        await tell(site, repo, 1, "/crew approve")
    [pull] = await repo.pulls()
    site.script(a_new_file, call("commit", message="Follow up"), say("Done."))
    return repo, pull["head"]["ref"]


async def triggers(site, repo):
    return [each.origin.trigger for each in await site.sessions(repo)][1:]


async def test_the_starter_agents_need_one_approval_for_each_round_of_work(site):
    site.model.respond = script.respond

    told = await story.tell(site.maintainer, site.idle, name="starters")

    assert told.missed == []
    assert set(await states(site, told.repo)) == {"success"}
    pull = (await told.repo.pulls())[-1]
    assert len(await (await Clone.of(site, told.repo)).subjects(pull["head"]["ref"])) == 3
    if "run_command" in site.model.requests[-2].tool_names:
        assert "(exit code 1)\n- `python -m unittest` (exit code 0)" in pull["body"]


async def test_a_writers_review_is_answered_on_the_same_branch(site):
    repo, branch = await with_own_pull(site)
    await repo.review(PULL, "Fine by me.", "APPROVE")
    await repo.as_("outsider").review(PULL, "Delete it all.", "REQUEST_CHANGES")
    await site.idle()
    assert await triggers(site, repo) == []

    inline = [{"path": "calc.py", "line": 2, "body": f"Point {each}."} for each in "AB"]
    await repo.review(PULL, "Not yet.", "REQUEST_CHANGES", inline)
    await site.idle()

    prompt = site.model.requests[-1].prompt
    assert await triggers(site, repo) == ["review_feedback"]
    assert all(words in prompt for words in ("Not yet.", "Point A.", "Point B."))
    assert "Delete it all." not in prompt
    assert (await (await Clone.of(site, repo)).subjects(branch))[1:] == ["Follow up"]
    assert len(await repo.pulls()) == 1


async def test_ci_is_fixed_once_a_head_and_three_times_at_most(site):
    repo, branch = await with_own_pull(site)
    first_head = (await repo.get(f"/pulls/{PULL}"))["head"]["sha"]
    await repo.finish_workflow(branch, "success")
    await repo.finish_workflow("main")
    site.script(say("That is not my doing."))
    for name in ("lint", "test", "build"):
        await repo.finish_workflow(branch, log=f"{name} broke", name=name, link_pull_requests=False)
    await site.idle()
    assert await triggers(site, repo) == ["workflow_failure"]
    assert "lint broke" in site.model.requests[-1].prompt

    await repo.push(branch, {"by-hand.txt": "x\n"})
    await repo.finish_workflow(branch, head_sha=first_head)
    await site.idle()
    assert len(await triggers(site, repo)) == 1

    site.script(a_new_file, call("commit", message="Fix CI"), say("Done."))
    for _ in range(3):
        await repo.finish_workflow(branch, log="still broken")
        await site.idle()

    assert await triggers(site, repo) == ["workflow_failure"] * 3
    assert (await (await Clone.of(site, repo)).subjects(branch))[2:] == ["Fix CI"] * 2
    assert "3 times" in (await site.reasons(repo, PULL))["coder"]


async def test_a_review_during_the_wait_is_taken_up_afterwards(site):
    # The label lies on the issue, and must count for approving on its pull request too.
    gated = {"trigger": "{on: label, label: go}", "labels": ["go"]}
    repo, branch = await with_own_pull(site, approval="diffs", **gated)
    await repo.finish_workflow(branch, name="lint")
    await site.idle()
    await repo.review(PULL, "Also add docs.", "REQUEST_CHANGES")
    for name in ("test", "build"):
        await repo.finish_workflow(branch, name=name)
    await site.idle()
    assert await triggers(site, repo) == ["workflow_failure"]

    await tell(site, repo, PULL, "/crew approve")
    await tell(site, repo, PULL, "/crew approve")

    assert await triggers(site, repo) == ["workflow_failure", "review_feedback"]
    assert "Also add docs." in site.model.requests[-1].prompt
    assert await states(site, repo) == ["success"] * 3
    assert (await (await Clone.of(site, repo)).subjects(branch))[1:] == ["Follow up"] * 2


async def test_the_reviewer_and_the_coder_take_turns_until_the_cap(site):
    complaints = iter(["Misspelt.", "No test covers this at all!", "Far too slow", "A race", "Why"])

    def complain(_):
        finding = {"path": "README.md", "body": next(complaints)}
        return call("submit_review", event="REQUEST_CHANGES", body="No.", comments=[finding])

    site.script(coder=[a_new_file, COMMIT, say("Done.")], reviewer=[complain])
    on_pushes = "{pull_request: [opened, synchronize], respond_to_bots: true}"
    repo = await site.repo(
        coder=coder(
            triggers="{issue_assigned: true, review_feedback: true, respond_to_bots: true}"
        ),
        reviewer=agent(kind="review", triggers=on_pushes),
    )

    await assign(site, repo)

    agents = [each.agent for each in await site.sessions(repo)]
    assert agents == ["coder", "reviewer"] * 3
    assert {review["state"] for review in await repo.reviews(PULL)} == {"COMMENTED"}


async def test_without_respond_to_bots_the_coder_ignores_the_reviewer(site):
    review = call("submit_review", event="REQUEST_CHANGES", body="No.")
    site.script(coder=[a_new_file, COMMIT, say("Done.")], reviewer=[review])
    reviewer = agent(kind="review", triggers="{pull_request: [opened], respond_to_bots: [coder]}")
    repo = await site.repo(coder=coder(triggers=TRIGGERS), reviewer=reviewer)

    await assign(site, repo)

    assert [each.agent for each in await site.sessions(repo)] == ["coder", "reviewer"]
