import pytest

from repocrew.agents.writing import write_starters
from repocrew.simulator.model import ScriptedModel, call, http_error, in_turns, say
from tests.support.coding import BROKEN, CALC, FIX, needs_sandbox
from tests.support.site import agent
from tests.support.terminal import files_in, repocrew

FACTORY = '''\
from repocrew.sdk import agent

@agent(on=["issue.opened"], trigger={"on": "off"}, budget={"max_tokens": 50_000},
       tools=["label", "record_verdict"])
async def sorter(ctx):
    """Sorts new issues."""
    await ctx.forge.tools.label(add=[ctx.forge.item.title])
    await ctx.forge.tools.record_verdict(verdict="sorted")
'''


@pytest.fixture
async def model():
    async with ScriptedModel(in_turns(say("Done."))) as model:
        yield model


@pytest.fixture
def try_(copy, model):
    """The starters are not committed, and the connector is in `.env`."""
    copy.commit({"calc.py": BROKEN})
    list(write_starters(copy.root))
    copy.write({".env": f"OPENAI_BASE_URL={model.url}\nREPOCREW_MODEL=scripted\n"})

    async def run(*arguments, **more):
        before = files_in(copy.root)
        finished = await repocrew(copy.root, "try", *arguments, **more)
        assert files_in(copy.root) == before
        return finished

    return run


async def test_the_reviewer_reviews_the_changes(try_, copy, model):
    copy.write({"calc.py": BROKEN + "SPEED = 1\n", "new.py": "print(1 / 0)\n"})
    finding = {"path": "new.py", "line": 1, "body": "This \x1b]0;x\x07[bold]divides[/] by zero."}
    review = call("submit_review", body="One defect.", comments=[finding])
    keep = call("judge_findings", verdicts=[{"finding": 1, "keep": True}])
    model.respond = lambda request: keep if "judge_findings" in request.tool_names else review

    tried = await try_("reviewer")

    request, check = model.requests
    assert "judge_findings" in check.tool_names
    assert (tried.code, tried.err) == (0, "")
    assert "SPEED = 1" in request.prompt
    assert "reviewer.md" not in request.prompt
    assert "OPENAI_BASE_URL" not in request.prompt
    assert "reviewer notes on new.py:1" in tried.out
    assert "[bold]divides[/] by zero." in tried.out
    assert "\x1b" not in tried.out
    assert tried.out.count("One defect.") == 1


async def test_the_helper_answers_the_prompt(try_, model):
    model.respond = in_turns(call("read_file", path="calc.py"), say("It subtracts."))

    tried = await try_("helper", "--prompt", "What does add do?")

    assert tried.code == 0
    assert "What does add do?" in model.requests[0].prompt
    assert "a - b" in model.requests[1].last_result
    assert "on an issue" in tried.out
    assert "It subtracts." in tried.out


async def test_triage_shows_its_labels(try_, model):
    model.respond = in_turns(call("update_issue", add_labels=["bug"]), say("A bug."))

    tried = await try_("triage", "--prompt", "It crashes")

    assert tried.code == 0
    assert "triage labels #1 as bug" in tried.out


async def test_the_coder_asks_in_the_terminal_and_the_end_of_input_rejects(try_, model):
    commit = call("commit", message="Add")
    more = call("write_file", path="calc.py", content=CALC + "# More.\n")
    model.respond = in_turns(FIX, commit, commit, more, commit, say("Fixed."))

    tried = await try_("coder", "--prompt", "Fix add", typed="Too bold\ny\n")

    _, first, second, _, third = model.requests[-1].results
    assert tried.code == 0
    assert first.endswith("rejected this call, so it was not run. Too bold")
    assert second.startswith("Committed")
    assert third.endswith("rejected this call, so it was not run.")
    committed = tried.out.partition("coder commits")[2]
    assert "+    return a + b" in committed
    assert "coder opens pull request #2: Fix add" in committed
    assert "/crew approve" not in tried.out
    assert len(model.requests) == 6, "the reviewer must not start"


async def test_a_python_agent_runs_whatever_its_trigger_rule(try_, copy):
    await needs_sandbox()
    copy.write({".github/agents/factory.py": FACTORY})

    tried = await try_("sorter", "--prompt", "question")

    assert tried.code == 0
    assert "sorter labels #1 as question" in tried.out
    assert "Verdict: sorted" in tried.out


async def test_a_failed_session_fails_the_command(try_, copy, model):
    copy.write({".github/agents/shy.md": agent(triggers="[issue_opened]", trigger="{on: off}")})
    model.respond = in_turns(http_error(401, "Wrong key"))

    tried = await try_("shy")

    assert tried.code == 1
    assert "Wrong key" in tried.out


async def test_what_keeps_it_from_starting_is_named(try_, copy, model, tmp_path):
    copy.write({".github/agents/broken.md": agent(kind="poetry")})
    unknown, broken = await try_("nobody"), await try_("broken")
    outside = await repocrew(
        tmp_path, "try", "helper", GIT_CEILING_DIRECTORIES=str(tmp_path.parent)
    )
    (copy.root / ".env").unlink()
    unconnected = await try_("helper")

    assert [each.code for each in (unknown, broken, outside, unconnected)] == [1, 1, 1, 1]
    assert "coder, helper, reviewer, triage" in unknown.err
    assert ".github/agents/broken.md:2:" in broken.err
    assert "git working copy" in outside.err
    assert "OPENAI_BASE_URL" in unconnected.err
    assert model.requests == []


@pytest.mark.parametrize(
    ("handle", "shown"),
    [
        ("ci-doctor", "CI failed on the default branch"),
        ("weekly-report", "This is a scheduled run"),
        pytest.param("docs-drift", "This is a scheduled run", marks=pytest.mark.slow),
        ("release-notes", "published this release"),
    ],
)
async def test_a_starter_without_an_item_is_tried_on_its_trigger(try_, copy, model, handle, shown):
    list(write_starters(copy.root, [handle]))
    model.respond = in_turns(say("My findings."))

    tried = await try_(handle, "--prompt", "error: the marker")

    [request] = model.requests
    assert (tried.code, tried.err) == (0, "")
    assert shown in request.prompt
    assert "error: the marker" in request.prompt
    assert f"opens issue #1: Report from {handle}" in tried.out
    assert "My findings." in tried.out
