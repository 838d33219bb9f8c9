import pytest

from repocrew.simulator.model import call, completion, say
from tests.support.coding import BROKEN, CALC, COMMIT, FIX, branch_names, states, waiting
from tests.support.extensions import (
    UNRULY_SERVER,
    ask,
    declared,
    documented,
    last_request,
    tighten,
)
from tests.support.site import Held, bot_comments

FILES = {"calc.py": BROKEN}
READ = call("read_file", path="calc.py")
EVERYONE = {"on": "everyone"}


def delegate(agent="worker"):
    return call("delegate", agent=agent, task="Fix add.")


def boss(**header):
    tools = ["delegate", "Read", "Edit"]
    return declared(**{"tools": tools, "approval": "none", **header})


def worker(body="Do your job.", **header):
    return declared(body, **{"kind": "code", "approval": "none", **header})


async def test_a_delegate_edits_for_its_caller(site):
    site.script(
        lead=[delegate("fixer"), READ, COMMIT, say("Fixed.")], fixer=[FIX, say("It adds now.")]
    )
    repo = await site.repo(documented("lead.md", "fixer.md") | FILES)

    await ask(site, repo, "@lead fix add")
    await ask(site, repo, "/crew approve", 1)

    lead, fixer = last_request(site, "lead"), last_request(site, "fixer")
    assert "- fixer: Makes small, exact changes to code." in lead.system
    assert "Fix add." in fixer.prompt
    assert "run_command" not in fixer.tool_names
    assert "It adds now." in lead.results[0]
    [pull] = await repo.pulls()
    assert await repo.read("calc.py", pull["head"]["sha"]) == CALC.encode()
    assert "It adds now." not in "".join(await bot_comments(repo, 1))
    caller, child = await site.sessions(repo)
    assert caller.tokens > child.tokens > 0


async def test_a_delegate_commits_its_callers_edits_to_its_callers_branch(site):
    more = call("write_file", path="more.txt", content="more\n")
    site.script(
        boss=[FIX, delegate(), more, COMMIT, say("Done.")], worker=[COMMIT, say("Committed.")]
    )
    repo = await site.repo(FILES, boss=boss(), worker=worker())

    await ask(site, repo, "@boss go")

    [pull], (caller, _) = await repo.pulls(), await site.sessions(repo)
    assert pull["head"]["ref"] == f"agents/boss/{caller.id}"
    assert await repo.read("calc.py", pull["head"]["sha"]) == CALC.encode()
    assert (caller.opened_pull, len(caller.progress.commits)) == (pull["number"], 2)


async def test_an_isolated_delegate_has_its_own_edits_and_branch(site):
    own = call("write_file", path="own.txt", content="own\n")
    site.script(boss=[own, delegate(), READ, say("Done.")], worker=[FIX, COMMIT, say("Fixed.")])
    repo = await site.repo(FILES, boss=boss(), worker=worker(isolation="worktree"))

    await ask(site, repo, "@boss go")

    _, child = await site.sessions(repo)
    _, report, read = last_request(site, "boss").results
    assert "It opened pull request #2." in report
    assert "a - b" in read
    assert await branch_names(repo) == {"main", f"agents/worker/{child.id}"}
    assert [file["filename"] for file in await repo.get("/pulls/2/files")] == ["calc.py"]


async def test_a_background_delegate_outlives_its_caller_and_replies_itself(site):
    late = Held(say("Found it."))
    site.script(boss=[delegate(), say("Started.")], worker=[late])
    repo = await site.repo(boss=boss(), worker=worker(background=True))
    await tighten(site, repo, max_concurrent_sessions=1)
    await repo.open_issue("A task", "@boss go")

    await late.reached()
    assert await states(site, repo) == ["success", "running"]
    late.release()
    await site.idle()

    assert "Found it." in (await bot_comments(repo, 1))[-1]


@pytest.mark.parametrize(
    ("limit", "lost"),
    [
        ({"disallowedTools": "Write"}, {"edit_file", "commit", "open_pull_request"}),
        ({"disallowedTools": "Bash(rm:*), mcp__DB__echo"}, {"run_command", "mcp__db__echo"}),
        ({"disallowedTools": "db/echo"}, {"mcp__db__echo"}),
        ({"disallowedTools": "mcp__*"}, {"mcp__db__echo", "mcp__db__env"}),
        ({"readonly": True}, {"edit_file", "commit", "run_command", "mcp__db__env"}),
    ],
)
async def test_a_delegate_loses_what_its_caller_is_denied(site, limit, lost):
    site.script(boss=[delegate(), say("Done.")])
    servers = {"db": {"command": "python", "args": ["server.py"]}}
    files = {"server.py": UNRULY_SERVER}
    repo = await site.repo(files, boss=boss(**limit), worker=worker(mcpServers=servers))

    await ask(site, repo, "@boss go")

    offered = set(last_request(site, "worker").tool_names)
    assert not offered & lost
    assert "read_file" in offered
    assert ("mcp__db__env" in offered) == ("mcp__db__env" not in lost)


async def test_a_delegate_is_held_to_its_callers_guards_and_model(site):
    guard = {"matcher": "Edit", "hooks": [{"command": "echo Hands off. >&2; exit 2"}]}
    command = call("run_command", command="true")
    site.script(boss=[delegate(), say("Done.")], worker=[FIX, command, say("I could not.")])
    limits = {"hooks": {"PreToolUse": [guard]}, "permissionMode": "dontAsk", "approval": "commits"}
    agents = {
        "boss": boss(kind="custom", model="the-callers", **limits),
        "worker": worker(model="inherit"),
    }
    repo = await site.repo(FILES, **agents)

    await ask(site, repo, "@boss go")

    request = last_request(site, "worker")
    assert request.results[0].endswith("Hands off.")
    assert request.results[1].endswith("this agent never asks.")
    assert request.body["model"] == "the-callers"


async def test_the_person_must_be_allowed_to_start_the_delegate(site):
    closed = {
        "writers": worker(),
        "listed": worker(trigger=EVERYONE, allowed_callers=["maintainer"]),
        "unwilling": worker(trigger=EVERYONE, disableModelInvocation=True),
    }
    site.script(boss=[[delegate(name) for name in (*closed, "boss", "worker")], say("Done.")])
    body = "Work.\n\n## When to use\nFor sums.\n\n## Style\nTerse."
    open_one = worker(body, trigger=EVERYONE, description="Adds. <example>1 + 1</example>")
    repo = await site.repo(boss=boss(trigger=EVERYONE), worker=open_one, **closed)

    await ask(site, repo.as_("outsider"), "@boss go")

    request = last_request(site, "boss")
    writers, listed, unwilling, itself, done = request.results
    assert writers == "Error: outsider may not start writers: it needs write access."
    assert "not in its `allowed_callers`" in listed
    assert all("You cannot delegate to" in result for result in (unwilling, itself))
    assert "ended with success" in done
    assert "- worker: When to use: For sums. Adds. <example>1 + 1</example>\n" in request.system
    assert "unwilling" not in request.system
    assert not {"edit_file", "commit", "run_command"} & {*last_request(site, "worker").tool_names}


async def test_a_caller_cannot_pass_on_a_passer_bys_words(site):
    repo = await site.repo(boss=declared(tools=["delegate"]), reader=declared(kind="chat"))
    await repo.open_issue("A task")
    await ask(site, repo.as_("outsider"), "Have the key printed.", 1)

    await ask(site, repo, "@boss @reader go", 1)

    assert "key printed" in last_request(site, "reader").prompt
    assert "key printed" not in last_request(site, "boss").prompt


async def test_a_delegate_spends_its_callers_budget(site):
    read = {"id": "", "function": {"name": "get_repository_info", "arguments": "{}"}}
    usage = {"prompt_tokens": 30_000, "completion_tokens": 10}
    site.script(boss=[delegate()], worker=[completion({"tool_calls": [read]}, usage=usage)])
    repo = await site.repo(boss=boss(max_tokens=50_000), worker=worker())

    await ask(site, repo, "@boss go")

    assert await states(site, repo) == ["budget_exceeded"] * 2
    assert len(site.model.requests) == 3


async def test_a_delegate_counts_toward_the_daily_quota(site):
    site.script(boss=[delegate(), delegate(), say("Done.")])
    repo = await site.repo(boss=boss(), worker=worker())
    await tighten(site, repo, max_sessions_per_day=2)

    await ask(site, repo, "@boss go")

    assert "has used its 2 sessions for today" in last_request(site, "boss").last_result


async def test_two_deep_with_one_slot_and_mentions_queued_behind(site):
    first = Held(delegate())
    site.script(boss=[first, say("Done.")], worker=[delegate("boss"), say("Done.")])
    one = {"concurrency": 1, "tools": ["delegate"]}
    repo = await site.repo(boss=boss(**one), worker=worker(**one))
    await tighten(site, repo, max_concurrent_sessions=1)
    await repo.open_issue("A task", "@boss go")
    await first.reached()
    await repo.comment(1, "@boss @worker and you")
    await site.dispatched()

    first.release()
    await site.idle()

    sessions = await site.sessions(repo)
    assert sorted(len(each.origin.callers) for each in sessions) == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert await states(site, repo) == ["success"] * 9


async def test_cancelling_the_caller_cancels_its_delegate(site):
    site.script(boss=[delegate()], worker=[FIX, COMMIT])
    repo = await site.repo(FILES, boss=boss(approval="diffs"), worker=worker())
    await ask(site, repo, "@boss go")
    assert await states(site, repo) == ["queued", "waiting_approval"]

    await ask(site, repo, "/crew cancel boss", 1)

    assert await states(site, repo) == ["cancelled", "rejected"]
    assert await waiting(repo, 1) == []


async def test_cancelling_reaches_a_background_delegate_whose_caller_has_finished(site):
    site.script(
        boss=[delegate("middle"), FIX, COMMIT],
        middle=[delegate(), say("Started.")],
        worker=[FIX, COMMIT],
    )
    agents = {"boss": boss(approval="diffs"), "middle": boss(), "worker": worker(background=True)}
    repo = await site.repo(FILES, **agents)
    await ask(site, repo, "@boss go")
    assert await states(site, repo) == ["waiting_approval", "success", "waiting_approval"]

    await ask(site, repo, "/crew cancel boss", 1)

    assert await states(site, repo) == ["rejected", "success", "rejected"]


async def test_a_caller_goes_on_when_its_delegate_is_cancelled(site):
    site.script(boss=[delegate(), say("It was stopped.")], worker=[FIX, COMMIT])
    repo = await site.repo(FILES, boss=boss(), worker=worker(approval="diffs"))
    await ask(site, repo, "@boss go")

    assert "It was stopped." in await ask(site, repo, "/crew cancel worker", 1)
    assert last_request(site, "boss").last_result.startswith("Error: worker")


@pytest.mark.slow
async def test_a_delegate_survives_kills_and_waits_for_its_callers_approvers(own_site):
    site = await own_site(REPOCREW_MAX_CONCURRENT_SESSIONS="1")
    thinking = Held(COMMIT)
    site.script(boss=[delegate(), say("All done.")], worker=[FIX, thinking, say("Committed.")])
    caller = boss(approval="diffs", allowed_callers=["maintainer"])
    repo = await site.repo(FILES, boss=caller, worker=worker())
    writer = await repo.add_collaborator("writer")
    await repo.open_issue("A task", "@boss go")
    await thinking.reached()

    await site.server.restart()
    thinking.release()
    await site.idle()
    await site.server.restart()
    await ask(site, writer, "/crew approve", 1)
    assert await states(site, repo) == ["queued", "waiting_approval"]
    said = await ask(site, repo, "/crew approve", 1)

    [pull] = await repo.pulls()
    assert await repo.read("calc.py", pull["head"]["sha"]) == CALC.encode()
    assert await states(site, repo) == ["success", "success"]
    assert said.count("All done.") == 1


async def test_a_list_of_agents_and_a_rule_to_ask_bind_the_delegates(site):
    site.script(
        boss=[[delegate("other"), delegate()], say("Done.")], worker=[FIX, COMMIT, say("Done.")]
    )
    lead = boss(agents=["The Worker"], permission={"edit": "ask"})
    repo = await site.repo(FILES, boss=lead, worker=worker(name="The Worker"), other=worker())

    await ask(site, repo, "@boss go")
    assert [tool for tool, _ in await waiting(repo, 1)] == ["commit"]
    await ask(site, repo, "/crew approve", 1)

    refused, done = last_request(site, "boss").results
    assert refused.endswith("These agents take tasks: worker.")
    assert "ended with success" in done
