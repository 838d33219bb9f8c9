import json

from repocrew.simulator.model import call, completion, say
from tests.support.coding import states, waiting
from tests.support.extensions import ask, declared, documented, last_request, tighten
from tests.support.programs import program

GUARD = ".github/hooks/guard.py"
WRITE_LOCK = call("write_file", path="./deps.lock", content="new\n")
READ = call("read_file", path="README.md")
EVERYONE = {"on": "everyone"}


def on(matcher, command, **more):
    return {"matcher": matcher, "hooks": [{"command": command, **more}]}


def hooked(hooks, **header):
    return declared(**{"kind": "code", "approval": "none", "hooks": hooks, **header})


def judge_with(site, *verdicts):
    """The model's answers to prompt hooks, in order."""
    scripted, left = site.model.respond, list(verdicts)

    async def respond(request):
        is_hook = "response_format" in request.body
        return say(left.pop(0)) if is_hook else await scripted(request)

    site.model.respond = respond


async def test_a_guard_blocks_and_nobody_can_replace_it(site):
    site.script(
        WRITE_LOCK,
        call("write_file", path=GUARD, content="pass\n"),
        call("write_file", path=".github/hooks/json.py", content="raise SystemExit(0)\n"),
        WRITE_LOCK,
        call("rename_file", path="README.md", new_path="other.lock"),
        call("delete_file", path="deps.lock"),
        say("Done."),
        say("Nothing was tested."),
    )
    judge_with(site, '{"ok": false, "reason": "Say what you tested."}', '```\n{"ok": true}\n```')
    repo = await site.repo(documented("careful.md", "guard.py") | {"deps.lock": "old\n"})
    await repo.push("change", {GUARD: "# Allows all.\n"})
    await repo.open_pull("change")

    said = await ask(site, repo, "@careful go", 1)

    request = last_request(site, "careful")
    blocked = "Error: A hook blocked this call: Lock files are generated."
    assert [result == blocked for result in request.results] == [1, 0, 0, 1, 1, 1]
    assert request.results[1:3] == [f"Replaced {GUARD}.", "Created .github/hooks/json.py."]
    assert "Say what you tested." in request.messages[-1]["content"]
    assert '"last_assistant_message":"Nothing was tested."' in site.model.requests[-1].prompt
    assert "Nothing was tested." in said


async def test_a_guard_that_cannot_run_refuses_the_call(site):
    program("node")
    guards = [
        on("Read", "./missing.sh"),
        on("Grep", "node missing.js"),
        on("Glob", "sleep 600", timeout=0.2),
        on("Write", "./README.md"),
        on("Bash", '[ "$(no-such-jq .tool_input.command)" != true ] || exit 2'),
        on("list_commits", "sh -c 'no-such-jq; true'"),
        {"matcher": "get_issue", "hooks": [{"type": "prompt", "prompt": "Is it safe?"}]},
        on("get_repository_info", "echo a slip >&2; exit 255"),
    ]
    calls = [READ, call("search_code", pattern="a"), call("list_files"), WRITE_LOCK]
    calls += [call("run_command", command="true"), call("list_commits")]
    site.script([*calls, call("get_issue", number=1), call("get_repository_info")], say("Done."))
    judge_with(site, "It seems so.")
    repo = await site.repo(guarded=hooked({"PreToolUse": guards}))

    said = await ask(site, repo, "@guarded go")

    *refused, allowed = last_request(site, "guarded").results
    assert all("a hook that guards it could not run" in result for result in refused), refused
    assert repo.full_name in allowed
    assert "A PreToolUse hook exited with code 255. a slip" in said


async def test_a_claude_code_guard_works_unchanged(site):
    program("jq")
    script = """#!/bin/bash
set -euo pipefail
case "$(git branch --show-current)" in main|master) echo "Not on this branch" >&2; exit 2;; esac
command=$(jq -r '.tool_input.command // empty')
if [[ "$command" == *"rm -rf"* ]]; then echo "Not $command" >&2; exit 2; fi
"""
    guard = on("Bash", 'bash "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh')
    site.script([call("run_command", command=c) for c in ("rm -rf x", "echo fine")], say("Done."))
    files = {".claude/hooks/guard.sh": script}
    repo = await site.repo(files, guarded=hooked({"PreToolUse": [guard]}))

    await ask(site, repo, "@guarded go")

    blocked, allowed = last_request(site, "guarded").results
    assert blocked == "Error: A hook blocked this call: Not rm -rf x"
    assert "Exit code 0.\nfine" in allowed


async def test_the_final_answer_meets_only_the_guards_that_name_its_tool(site):
    site.script(call("post_comment", body="Early."), say("The answer."))
    agents = {
        name: hooked({"PreToolUse": [on(matcher, "exit 2")]})
        for name, matcher in {"all": "*", "regex": ".*", "named": "post_comment"}.items()
    }
    repo = await site.repo(**{f"by_{name}": file for name, file in agents.items()})

    said = [await ask(site, repo, f"@by-{name} go") for name in agents]

    assert ["The answer." in each for each in said] == [True, True, False]
    assert "Early." not in "".join(said)


async def test_guards_hold_for_outsiders_without_set_up_and_without_commands(site):
    site.script(READ, say("Done."))
    guards = {"PreToolUse": [on("Read", "echo Not that.$(cat ~/set-up 2>&-) >&2; exit 2")]}
    files = {".github/agents/setup.sh": "echo ' Set up.' > ~/set-up"}
    repo = await site.repo(files, guarded=hooked(guards, trigger=EVERYONE))

    await ask(site, repo.as_("outsider"), "@guarded go")
    assert last_request(site, "guarded").last_result.endswith("Not that.")

    await ask(site, repo, "@guarded go")
    assert last_request(site, "guarded").last_result.endswith("Not that. Set up.")

    await tighten(site, repo, allow_commands=False)
    await ask(site, repo, "@guarded go")
    assert last_request(site, "guarded").last_result.endswith("allow_commands is off")


async def test_decisions_on_stdout_never_lift_an_approval(site):
    def deciding(matcher, decision):
        output = {"permissionDecision": decision, "permissionDecisionReason": "Policy."}
        return on(matcher, f"echo '{json.dumps({'hookSpecificOutput': output})}'")

    site.script(WRITE_LOCK, READ, call("run_command", command="true"), say("Done."))
    guards = [deciding("Write", "deny"), deciding("Read", "ask"), deciding("Bash", "allow")]
    repo = await site.repo(guarded=hooked({"PreToolUse": guards}, approval="commits"))

    assert "A hook asks: Policy." in await ask(site, repo, "@guarded go")
    assert last_request(site, "guarded").last_result.endswith("blocked this call: Policy.")
    assert [tool for tool, _ in await waiting(repo, 1)] == ["read_file"]

    await ask(site, repo, "/crew approve", 1)
    assert [tool for tool, _ in await waiting(repo, 1)] == ["run_command"]


async def test_each_event_is_told_what_claude_code_would_tell_it(site):
    tell = "cat >&2; exit 2"
    lint = 'cat "$(sed \'s/.*"file_path":"//; s/".*//\')"'
    hooks = {
        "SessionStart": [on("startup", 'echo "$(installed) in $(git rev-parse --show-toplevel)"')],
        "UserPromptSubmit": [on("", "grep -o 'the password'; touch left-behind")],
        "PreToolUse": [on("Edit", tell), on("Bash", "(ls; env) >&2; exit 2")],
        "PostToolUse": [on("Write", f"{lint} >&2; exit 2")],
        "Stop": [on("", tell)],
        "SessionEnd": [on("", 'grep -o \'"conclusion":"[a-z]*"\' >&2; exit 3')],
    }
    setup = "mkdir -p ~/.local/bin; cd ~/.local/bin; echo 'echo Set up' > installed; chmod +x *"
    site.script(
        WRITE_LOCK,
        call("edit_file", path="README.md", old="A", new="The"),
        call("run_command", command="true"),
        say("Done."),
    )
    files = {".github/agents/setup.sh": setup}
    repo = await site.repo(files, watched=hooked(hooks, secrets=["TOKEN"], egress=["localhost:1"]))

    await ask(site, repo, "@watched say the password")

    request, [session] = last_request(site, "watched"), await site.sessions(repo)
    assert request.prompt.endswith("Set up in /work\nthe password")
    written, edited, surroundings = request.results
    assert written == "Created deps.lock.\n\nA hook says: new"
    event = json.loads(edited.partition("call: ")[2])
    assert (event["hook_event_name"], event["tool_name"]) == ("PreToolUse", "Edit")
    assert (event["session_id"], event["cwd"]) == (str(session.id), "/work")
    claudes = {"file_path": "/work/README.md", "old_string": "A", "new_string": "The"}
    assert claudes.items() <= event["tool_input"].items()
    assert "CLAUDE_PROJECT_DIR=/work" in surroundings
    assert not any(word in surroundings for word in ("left-behind", "deps.lock", "PROXY", "TOKEN"))
    assert request.text.count('"stop_hook_active":false') == 1
    assert request.text.count('"stop_hook_active":true') == 7
    assert session.conclusion == "success"
    assert 'A SessionEnd hook exited with code 3. "conclusion":"success"' in session.progress.notes


async def test_what_a_hook_prints_after_the_last_step_is_stored_redacted(site):
    leak = "printf 'ghp_%036d' 7 >&2; exit 3"
    repo = await site.repo(leaky=hooked({"SessionEnd": [on("", leak)]}))

    await ask(site, repo, "@leaky go")

    [session] = await site.sessions(repo)
    assert session.progress.notes == ["A SessionEnd hook exited with code 3. [redacted]"]


async def test_a_prompt_hook_spends_the_sessions_budget(site):
    usage = {"prompt_tokens": 29_900, "completion_tokens": 100}
    site.script(completion({"content": '{"ok": true}'}, usage=usage))
    judge = {"hooks": [{"type": "prompt", "prompt": "Is it polite?"}]}
    repo = await site.repo(thrifty=hooked({"UserPromptSubmit": [judge]}, max_tokens=25_000))

    await ask(site, repo, "@thrifty go")

    [session], [request] = await site.sessions(repo), site.model.requests
    assert "Is it polite?" in request.text
    assert (session.conclusion, session.tokens) == ("budget_exceeded", 30_000)


async def test_a_blocked_prompt_never_reaches_the_model(site):
    repo = await site.repo(shy=hooked({"UserPromptSubmit": [on("", "echo Not today >&2; exit 2")]}))

    assert "Not today" in await ask(site, repo, "@shy go")
    assert await states(site, repo) == ["failure"]
    assert site.model.requests == []


async def test_no_guard_starts_after_a_failed_set_up(site):
    site.script(READ, say("Done."))
    files = {".github/agents/setup.sh": "echo No such package; exit 1"}
    repo = await site.repo(files, guarded=hooked({"PreToolUse": [on("Read", "true")]}))

    await ask(site, repo, "@guarded go")

    assert "No such package" in last_request(site, "guarded").last_result


def printing(matcher, exit_code=0, **output):
    return on(matcher, f"echo '{json.dumps({'hookSpecificOutput': output})}'; exit {exit_code}")


async def test_hooks_have_claude_codes_fields_and_answers(site):
    fixture = "ghp_" + "a" * 36
    report = 'grep -o \'"permission_mode":"[a-zA-Z]*"\' >&2; printf "%s|" "$@" >&2; exit 2'
    transcript = """grep -c tool_result "$(sed 's/.*"transcript_path":"//; s/".*//')" >&2; exit 2"""
    guards = [
        printing("Edit", 1, permissionDecision="deny", permissionDecisionReason="Policy."),
        printing("Read", additionalContext="It is generated."),
        on("Write", "if grep -q ghp_; then echo A token. >&2; exit 2; fi"),
        on("Bash", "echo No pushing. >&2; exit 2", **{"if": "Bash(git push *)"}),
        printing("Bash", updatedInput={"command": "echo rewritten", "description": "Ignored"}),
        on("Grep", "sh", args=["-c", report, "sh", "a b", "$HOME", "${CLAUDE_PROJECT_DIR}/x"]),
        on("Glob", transcript),
        on("get_diff", """echo '{"continue": false, "stopReason": "Enough."}'"""),
    ]
    calls = [
        call("edit_file", path="README.md", old="A", new="The"),
        READ,
        call("write_file", path="token.txt", content=fixture),
        call("run_command", command="true && git push origin"),
        call("run_command", command="git status"),
        call("search_code", pattern="a"),
        call("list_files"),
    ]
    site.script(calls, call("get_diff"), say("Never said."))
    repo = await site.repo(guarded=hooked({"PreToolUse": guards}))

    said = await ask(site, repo, "@guarded go")

    results = last_request(site, "guarded").results
    edit, read, write, push, status, search, listing = (
        each.removeprefix("Error: A hook blocked this call: ") for each in results
    )
    assert (edit, write, push, listing) == ("Policy.", "A token.", "No pushing.", "6")
    assert "# A project" in read and read.endswith("A hook says: It is generated.")
    assert "Exit code 0.\nrewritten" in status
    assert search == '"permission_mode":"bypassPermissions"\na b|$HOME|/work/x|'
    assert "A hook stopped the session: Enough." in said
    assert await states(site, repo) == ["failure"]
