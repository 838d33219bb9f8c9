"""A commit holds exactly the bytes that the model meant, or the call is refused."""

import pytest

from repocrew.simulator.model import call, say
from tests.support.coding import (
    BROKEN,
    CALC,
    COMMIT,
    FIX,
    Clone,
    assign,
    branch_names,
    coder,
    needs_sandbox,
    states,
    tell,
    waiting,
)
from tests.support.site import ADMIN_TOKEN, MODEL_KEY, bot_comments

STYLE = ".sk-folding-cube-animation-delay2 { }\n"
FIXTURE = f'TOKEN = "ghp_{"a" * 36}"\n'
SUBJECT = "Bump @types/node; use @property and <img>"


async def test_lookalikes_are_committed_as_written_and_secrets_are_refused(site):
    await needs_sandbox()
    refused = [
        call("write_file", path="key.txt", content=MODEL_KEY),
        call("edit_file", path="old.py", old="n = 1", new=f"n = '{ADMIN_TOKEN}'"),
        call("run_command", command=f"echo {MODEL_KEY} > key.txt"),
        call("write_file", path="old.py", content='TOKEN = "[redacted]"\nn = 2\n'),
    ]
    site.script(
        call("read_file", path="old.py"),
        refused,
        [
            call("write_file", path="a.css", content=STYLE),
            call("write_file", path="new.py", content=FIXTURE),
            call("run_command", command=f"printf %s '{STYLE}{FIXTURE}' > both.txt"),
            call("edit_file", path="old.py", old="n = 1", new="n = 2"),
        ],
        call("commit", message=f"Use {MODEL_KEY}"),
        call("commit", message=SUBJECT),
        call("open_pull_request", title=SUBJECT, body=r"One.\n\n- `a\nb`"),
        say(r"Done.\n\nSee the pull request."),
    )
    repo = await site.repo({"old.py": f"{FIXTURE}n = 1\n"}, coder=coder())

    await assign(site, repo)

    [pull], results = await repo.pulls(), site.model.requests[-1].results
    clone = await Clone.of(site, repo)
    before, after = await clone.files("main"), await clone.files(pull["head"]["ref"])
    assert {path: after[path][1].decode() for path in after if after[path] != before.get(path)} == {
        "a.css": STYLE,
        "new.py": FIXTURE,
        "both.txt": STYLE + FIXTURE,
        "old.py": f"{FIXTURE}n = 2\n",
    }
    assert [pull["title"], *await clone.subjects(pull["head"]["ref"])] == [SUBJECT, SUBJECT]
    assert "One.\n\n- `a\\nb`" in pull["body"]
    assert "Done.\n\nSee the pull request." in (await bot_comments(repo, 1))[-1]
    assert "ghp_" not in results[0]
    assert ["the model's key OPENAI_API_KEY" in results[at] for at in (1, 3, 9)] == [True] * 3
    assert "the setting ADMIN_TOKEN" in results[2]
    assert "Use edit_file" in results[4]


async def test_a_partial_read_is_remembered_across_a_pause(site):
    await needs_sandbox()
    site.script(
        call("read_file", path="long.txt"),
        call("run_command", command="true"),
        call("write_file", path="long.txt", content="line\n" * 1000),
        say("Done."),
    )
    header = {"permission": '{bash: {"git diff*": allow, "*": ask}}'}
    repo = await site.repo({"long.txt": "line\n" * 2500}, coder=coder(**header))

    await assign(site, repo)
    assert [tool for tool, _ in await waiting(repo, 1)] == ["run_command"]
    await tell(site, repo, 1, "/crew approve")

    assert "first read lines 1001-2500" in site.model.requests[-1].last_result


@pytest.mark.parametrize("taken", ["agents", "agents/coder"])
async def test_a_branch_in_the_way_leads_to_another_name(site, taken):
    site.script(FIX, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder())
    await repo.push(taken, {"other.txt": "1\n"})

    await assign(site, repo)

    [ours] = await branch_names(repo) - {"main", taken}
    assert await repo.read("calc.py", ours) == CALC.encode()


@pytest.mark.slow
@pytest.mark.parametrize("fix", [FIX, call("run_command", command="sed -i s/-/+/ calc.py")])
async def test_a_long_outage_of_git_is_waited_out(site, fix):
    await needs_sandbox()
    site.script(fix, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder())
    # One round makes 15 tries.
    await site.maintainer.fault("GET", f"{repo.full_name}.git/info/refs", 503, count=16)

    await assign(site, repo)

    [ours] = await branch_names(repo) - {"main"}
    assert await repo.read("calc.py", ours) == CALC.encode()
    assert await states(site, repo) == ["success"]
