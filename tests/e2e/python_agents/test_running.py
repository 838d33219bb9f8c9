"""What a Python agent's code is given, what it is kept from, and how it fails."""

import pytest

from repocrew.simulator.model import http_error, say
from tests.support.factory import FACTORY, factory, marked_place, run, session_on_new_issue
from tests.support.site import ADMIN_TOKEN, MODEL_KEY, agent, bot_comments


async def test_on_a_pull_request_it_runs_the_default_branchs_code(site):
    body = """
        import beside, in_root, in_src
        item = ctx.forge.item
        facts = [item.kind, item.number, item.title, item.author, item.labels, item.pull.head_ref]
        print("Printing does not disturb the channel.")
        facts += [item.pull.head_commit, ctx.forge.agent.handle, [each.name for each in tools]]
        await tools.post_comment(body=f"{facts} {beside.N + in_root.N + in_src.N}")
    """
    files = factory(body, on=["pull.opened"], tools=["post_comment"])
    modules = {".github/agents/beside.py": "N = 1", "in_root.py": "N = 2", "src/in_src.py": "N = 4"}
    repo = await site.repo(files | modules | {"json.py": "raise SystemExit"})
    head = await repo.push(
        "change", {FACTORY: files[FACTORY] + "\nraise OSError", "in_root.py": ""}
    )

    await repo.open_pull("change", title="Change")
    await site.idle()

    facts = ["pull_request", 1, "Change", "maintainer", [], "change", head, "coded"]
    [comment] = await bot_comments(repo, 1)
    assert f"{[*facts, ['post_comment']]} 7" in comment
    checks = {each["name"]: each["conclusion"] for each in await repo.check_runs(head)}
    assert checks == {"coded": "success", "repocrew agent files": "success"}
    assert "Printing does not disturb" in site.server.log


async def test_the_code_stays_off_the_host_and_sees_no_key(site, tmp_path):
    trace = tmp_path / "imported"
    top = f"""
        os.makedirs({str(tmp_path)!r}, exist_ok=True)
        open({str(trace)!r}, "w").close()
    """
    # Reversed, so that redaction would not hide a key.
    body = f"""
        assert not os.path.exists({str(site.folder)!r})
        await chat(repr([os.environ, ctx, open("/proc/self/cmdline").read()])[::-1])
    """
    _, session = await run(site, factory(body, top=top))

    seen = site.model.requests[0].prompt[::-1]
    assert session.conclusion == "success", session.reason
    assert not trace.exists()
    assert "/home/sandbox" in seen
    assert not [key for key in (MODEL_KEY, ADMIN_TOKEN, "PRIVATE KEY", "ghs_") if key in seen]


async def test_a_child_process_cannot_call_the_forge(site):
    body = """
        import json, subprocess
        line = json.dumps({"kind": "tool", "line": 1, "name": "close", "arguments": {}})
        write = 'for to in /proc/self/fd/* /proc/1/fd/[0-9]; do echo "$0" > $to; done; true'
        subprocess.run(["sh", "-c", write, line], close_fds=False, check=True)
        if (child := os.fork()) == 0:
            for descriptor in range(3, 6):
                os.write(descriptor, line.encode() + b"\\n")
            try:
                await tools.close()
            except ForgeError as error:
                os._exit(7 if "own process" in str(error) else 1)
        return f"The child ended with {os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}."
    """
    repo, session = await run(site, factory(body, tools=["close"]))

    assert session.conclusion == "success", session.reason
    assert "The child ended with 7." in (await bot_comments(repo, 1))[0]
    assert (await repo.get("/issues/1"))["state"] == "open"


async def test_calls_beyond_what_was_declared_are_refused(site):
    body = """
        errors = []
        for call in (
            tools.close(),
            tools.commit(message="Change"),
            tools.label(add=["wontfix"]),
            tools.label(colour="red"),
            tools.label(add=["x" * 5_000_000]),
        ):
            try:
                await call
            except ForgeError as error:
                errors.append(str(error))
        return "\\n".join(errors)
    """
    repo = await site.repo(factory(body, tools=["label"], allowed_labels=["bug"]))

    await repo.as_("outsider").open_issue("It crashes")
    await site.idle()

    [reply], issue = await bot_comments(repo, 1), await repo.get("/issues/1")
    assert "close: There is no such tool" in reply
    assert "commit: There is no such tool" in reply
    assert "add these labels: bug" in reply
    assert "label takes add, remove" in reply
    assert "may hold 4,194,304 bytes" in reply
    assert (issue["state"], issue["labels"]) == ("open", [])


async def test_a_branch_change_needs_the_permission(site):
    body = """
        await tools.write_file(path="new.txt", content="New")
        await tools.commit(message="Add")  # here
    """
    files = factory(body, kind="code", tools=["write_file"], approval="none")
    repo, session = await run(site, files)
    await repo.push("main", factory(body, on=["mention"], tools=["write_file", "commit"]))
    await repo.comment(1, "@coded")
    await site.idle()

    assert session.reason.startswith(f"{marked_place(files)}ForgeError: commit:")
    assert "{contents: write}` is needed for commit" in (await bot_comments(repo, 1))[-1]
    assert len(await site.sessions(repo)) == 1
    assert [branch["name"] for branch in await repo.branches()] == ["main"]


async def test_a_weak_models_json_is_corrected_and_unwrapped(site):
    site.script(say("A bug, surely."), say('{"n": "one"}'), say('Here:\n```json\n{"n": 1}\n```'))
    body = """
        schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
        messages = [{"role": "system", "content": "Count."}, *ctx.messages]
        return f"Counted {(await chat(messages, output_schema=schema))['n'] + 1}."
    """
    repo, _ = await run(site, factory(body))

    last = site.model.requests[-1]
    assert "Counted 2." in (await bot_comments(repo, 1))[0]
    assert "$.n must be of type integer." in last.messages[-1]["content"]
    assert [each["role"] for each in last.messages].count("system") == 1
    assert "Count." in last.system


FAILURES = {
    "exception": ("1 / 0  # here", {}, "failure", "ZeroDivisionError: division by zero"),
    "in a module": ("import broken  # here", {}, "failure", "(in broken.py:2)"),
    "in a task": (
        "async def inner():\n    raise KeyError('k\\0')  # here\nawait asyncio.gather(inner())",
        {},
        "failure",
        "KeyError",
    ),
    "exit": ("raise SystemExit('a\\0b')  # here", {}, "failure", "SystemExit: a"),
    "death": ("await chat('Hi')  # here\nos._exit(3)", {}, "failure", "exit code is 3"),
    "no JSON": ("await chat('Hi', output_schema={})  # here", {}, "failure", "is not JSON"),
    "malformed": ("await chat([{'role': 'cat'}])  # here", {}, "failure", "messages.0.role"),
    "nonsense": (
        "await chat('Hi')  # here\nos.write(4, b'nonsense\\n')\nawait asyncio.Event().wait()",
        {},
        "failure",
        "Invalid JSON",
    ),
    "endpoint": ("await chat('Fail')  # here", {}, "failure", "No such thing"),
    "turns": (
        "while True: await chat('Hi')  # here",
        {"max_turns": 2},
        "budget_exceeded",
        "2 turns",
    ),
    "calls": (
        "while True:\n    try: await tools.close()  # here\n    except ForgeError: pass",
        {},
        "budget_exceeded",
        "1,000 calls",
    ),
    "tokens": (
        "while True:\n    try: await chat('Hi')  # here\n    except BaseException: pass",
        {"budget": {"max_tokens": 10}},
        "budget_exceeded",
        "10 tokens",
    ),
}


@pytest.mark.parametrize(("body", "more", "conclusion", "cause"), FAILURES.values(), ids=FAILURES)
async def test_a_failure_names_its_line_and_voids_the_verdict(site, body, more, conclusion, cause):
    refusal = http_error(400, "No such thing")
    site.script(lambda request: refusal if request.prompt == "Fail" else say("Hello."))
    body = f"await tools.record_verdict(verdict='fine')\n{body}"
    files = factory(body, tools=["record_verdict"], **more)

    repo, session = await run(site, files | {"broken.py": "\ndef (:"})

    assert (session.conclusion, session.verdict) == (conclusion, None), session.reason
    assert session.progress.verdict == "fine"
    assert session.reason.startswith(marked_place(files))
    assert cause in session.reason
    assert "\0" not in session.reason
    assert marked_place(files) in (await bot_comments(repo, 1))[0]


async def test_hooks_and_delegation_work_as_for_any_agent(site):
    site.script(helper=[say("It is the parser.")])
    hook = {"type": "command", "command": "echo Keep it open >&2; exit 2"}
    body = """
        cause = await tools.delegate(agent="helper", task="Find the cause.")
        try:
            await tools.close()
        except ForgeError as error:
            return f"{cause} {error}"
    """
    hooks = {"PreToolUse": [{"matcher": "close", "hooks": [hook]}]}
    files = factory(body, tools=["delegate", "close"], hooks=hooks)
    repo = await site.repo(files, helper=agent(kind="chat"))

    await session_on_new_issue(site, repo)

    reply = (await bot_comments(repo, 1))[-1]
    assert "It is the parser." in reply
    assert "Keep it open" in reply
    assert len(site.model.requests) == 1


@pytest.mark.parametrize(("answer", "verdict"), [("Tested.", "fine"), ("Guessed.", None)])
async def test_a_stop_hook_that_objects_fails_the_run(site, answer, verdict):
    hook = {"command": "grep -q Tested || { echo Test it. >&2; exit 2; }"}
    body = f"await tools.record_verdict(verdict='fine')\nreturn {answer!r}"

    repo, session = await run(site, factory(body, tools=["record_verdict"], hooks={"Stop": [hook]}))

    [reply] = await bot_comments(repo, 1)
    assert session.verdict == verdict
    assert (answer if verdict else "A Stop hook finds the work unfinished: Test it.") in reply


async def test_an_error_in_the_file_stops_only_python_agents(site):
    files = factory("def (:  # here", on=["mention"])
    repo = await site.repo(files, helper=agent(kind="chat"))
    await repo.open_issue("A question")

    await repo.comment(1, "@coded and @helper, hello")
    await site.idle()

    replies = "\n".join(await bot_comments(repo, 1))
    assert f"{marked_place(files)}Syntax error" in replies
    assert [(s.agent, s.conclusion) for s in await site.sessions(repo)] == [("helper", "success")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "cause"),
    [("COMMAND_TIMEOUT_MINUTES", "without a call"), ("MAX_SESSION_MINUTES", "reached its limit")],
)
async def test_an_endless_loop_is_stopped_at_its_line(own_site, setting, cause):
    site = await own_site(**{f"REPOCREW_{setting}": "0.15"})
    loops = ("while True: pass  # here", "await asyncio.Event().wait()  # here")
    repos = {await site.repo(files): files for files in map(factory, loops)}

    for repo in repos:
        await repo.open_issue("It crashes")
    await site.idle()

    for repo, files in repos.items():
        [session] = await site.sessions(repo)
        assert session.conclusion == "timed_out"
        assert session.reason.startswith(marked_place(files))
        assert cause in session.reason


async def test_without_the_sandbox_it_fails_and_says_why(own_site):
    site = await own_site(REPOCREW_ALLOW_COMMANDS="false")
    repo = await site.repo(factory("return 'Ran.'"))

    session = await session_on_new_issue(site, repo)

    assert session.conclusion == "failure"
    assert "sandbox, which is off: allow_commands is off" in (await bot_comments(repo, 1))[0]
