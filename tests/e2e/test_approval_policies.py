"""Which calls wait for a person."""

import pytest

from repocrew.simulator.model import call, say
from tests.support.coding import (
    BROKEN,
    COMMIT,
    FIX,
    assign,
    branch_names,
    coder,
    needs_sandbox,
    states,
    tell,
    waiting,
)
from tests.support.site import agent, bot_comments

DIFFS = ["merge_base", "push_fix", "commit"]
COMMITS = [*DIFFS, "open_pull_request", "run_command"]
GATED = [
    call("merge_base"),
    FIX,
    call("push_fix", message="Fix"),
    call("write_file", path="notes.txt", content="Fixed.\n"),
    COMMIT,
    call("open_pull_request", title="Notes"),
    call("run_command", command="true"),
    call("create_issue", title="Later"),
    call("post_comment", body="Hello."),
    call("submit_review", body="Fine."),
    call("update_issue", title="Retitled"),
    call("request_review", reviewers=["colleague"]),
    call("label", add=["bug"]),
    call("close"),
]
ALL_WRITES = [each.name for each in GATED if not each.name.endswith("_file")]


async def approve_each(site, repo, number):
    asked = []
    while requests := await waiting(repo, number):
        asked += [tool for tool, _ in requests]
        await tell(site, repo, number, "/crew approve")
    return asked


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("none", []), ("diffs", DIFFS), ("commits", COMMITS), ("all_writes", ALL_WRITES)],
)
async def test_a_policy_pauses_before_exactly_its_tools(site, policy, expected):
    await needs_sandbox()
    site.script(*GATED, say("Done."))
    tools = f"[{', '.join(each.name for each in GATED)}]"
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval=policy, tools=tools))
    await repo.add_collaborator("colleague")
    await repo.push("change", {"a.txt": "a\n"})
    await repo.push("main", {"b.txt": "b\n"})
    await repo.open_pull("change")

    await tell(site, repo, 1, "@coder do it all")

    assert await approve_each(site, repo, 1) == expected
    results = site.model.requests[-1].results
    assert len(results) == len(GATED)
    assert [each for each in results if each.startswith("Error")] == []
    assert await states(site, repo) == ["success"]


async def test_the_closing_pull_request_and_reply_pass_the_gate(site):
    site.script(FIX, COMMIT, say("It subtracted."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="all_writes"))
    await assign(site, repo)
    await tell(site, repo, 1, "/crew approve")
    assert await repo.pulls() == []
    assert "It subtracted." not in str(await bot_comments(repo, 1)), "the repository is public"

    assert await approve_each(site, repo, 1) == ["open_pull_request", "post_comment"]

    [pull] = await repo.pulls()
    assert (pull["title"], pull["base"]["ref"]) == ("add is wrong", "main")
    assert "It subtracted.\n\nCloses #1" in pull["body"]
    assert "It subtracted." in (await bot_comments(repo, 1))[-1]
    assert len(site.model.requests) == 3


async def test_what_was_rejected_is_not_asked_again_at_the_end(site):
    pull, post = call("open_pull_request", title="Fix"), call("post_comment", body="My words.")
    site.script(FIX, COMMIT, pull, post, say("My answer."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="all_writes"), private=True)
    await assign(site, repo)
    await tell(site, repo, 1, "/crew approve")
    await tell(site, repo, 1, "/crew reject")
    assert "My words." in (await bot_comments(repo, 1))[-1], "the repository is private"

    await tell(site, repo, 1, "/crew reject")

    assert await states(site, repo) == ["success"]
    assert await repo.pulls() == []
    assert "My answer." not in str(await bot_comments(repo, 1))


async def test_a_denied_pull_request_is_not_opened_at_the_end(site):
    site.script(FIX, COMMIT, say("Fixed."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(disallowedTools="[open_pull_request]"))

    await assign(site, repo)

    [branch] = await branch_names(repo) - {"main"}
    assert await repo.pulls() == []
    assert branch in (await bot_comments(repo, 1))[-1]


async def test_approve_all_still_shows_each_diff(site):
    await needs_sandbox()
    run = call("run_command", command="true")
    site.script(run, run, FIX, COMMIT, say("Fixed."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="commits"))
    await assign(site, repo)

    await tell(site, repo, 1, "/crew approve all")

    assert await approve_each(site, repo, 1) == ["commit"]
    assert len(await repo.pulls()) == 1


async def test_on_an_outsiders_item_a_commit_always_waits(site):
    site.script(FIX, COMMIT, say("Fixed."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="none"))
    await repo.as_("outsider").open_issue("add is wrong")

    await tell(site, repo, 1, "/crew assign coder")

    assert await approve_each(site, repo, 1) == ["commit"]


async def test_an_agent_that_never_asks_is_refused_instead(site):
    site.script(FIX, COMMIT, say("I could not commit."))
    repo = await site.repo({"calc.py": BROKEN}, coder=agent(kind="code", permissionMode="dontAsk"))

    await assign(site, repo)

    assert "never asks" in site.model.requests[-1].last_result
    assert await branch_names(repo) == {"main"}
    [reply] = await bot_comments(repo, 1)
    assert "Edits not committed: `calc.py`" in reply


async def test_the_operator_sets_a_floor_and_turns_commands_off(own_site):
    site = await own_site(REPOCREW_MIN_APPROVAL="commits", REPOCREW_ALLOW_COMMANDS="false")
    site.script(call("run_command", command="true"), FIX, COMMIT, say("Fixed."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="none"))
    await assign(site, repo)

    await tell(site, repo, 1, "/crew approve all")

    assert await approve_each(site, repo, 1) == ["open_pull_request"]
    assert "run_command" not in site.model.requests[0].tool_names
    assert "no such tool" in site.model.requests[1].last_result
    [pull] = await repo.pulls()
    assert "No commands were run" in pull["body"]
