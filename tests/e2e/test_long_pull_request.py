"""One pull request through every kind of round, with the server killed in each."""

import re

import pytest

from repocrew.simulator.model import call, say
from tests.support.coding import (
    BROKEN,
    COMMIT,
    FIX,
    Clone,
    coder,
    needs_sandbox,
    resolved,
    states,
    tell,
)
from tests.support.site import Held, bot_comments

pytestmark = pytest.mark.slow

ISSUE, PULL = 1, 2
TRIGGERS = "[issue_assigned, mention, review_feedback, workflow_failure]"
MERGED = '"""Sums."""\n\n\ndef add(a, b):\n    return int(a + b)\n'


def write(path, content):
    return call("write_file", path=path, content=content)


def commit(message):
    return call("commit", message=message)


async def kill_at(site, held):
    """Kills the server while the model thinks, and lets the new one finish the round."""
    await held.reached()
    await site.server.restart()
    held.release()
    await site.idle()


def answer_threads(request):
    first, second = re.findall(r'thread_id="(\d+)"', request.prompt)
    return [
        call("reply_to_thread", thread_id=first, body="Added.", resolve=True),
        call("reply_to_thread", thread_id=second, body="The name is public."),
    ]


def fix_ci(request):
    [path] = re.findall(r"\t(\S+) is missing", request.prompt)
    return write(path, "- Fix add.\n")


async def test_an_issue_ends_in_one_pull_request(own_site):
    await needs_sandbox()
    site = await own_site()
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(triggers=TRIGGERS))

    site.script(FIX, COMMIT, held := Held(say("Fixed.")))
    await repo.open_issue("add is wrong", labels=["agent:coder"])
    await kill_at(site, held)
    branch = (await repo.pulls())[0]["head"]["ref"]

    # A second request on the issue, which is steered while it runs.
    working = Held(write("docs.md", "# add\n"))
    held = Held(write("example.py", "print(1)\n"))
    update = call("update_pull_request", title="Fix and document add")
    site.script(working, held, commit("Document add"), update, say("Documented."))
    await repo.comment(ISSUE, "@coder also write docs")
    await working.reached()
    await repo.comment(ISSUE, "@coder with an example")
    await site.dispatched()
    working.release()
    await kill_at(site, held)
    assert site.model.requests[-1].text.count("with an example") == 1

    # A review with two threads.
    docstring = call("edit_file", path="calc.py", old="def", new='"""Sums."""\n\n\ndef')
    site.script(docstring, commit("Add a docstring"), answer_threads, held := Held(say("Done.")))
    inline = [{"path": "calc.py", "line": 2, "body": text} for text in ("Docstring?", "Rename?")]
    await repo.review(PULL, "Not yet.", "REQUEST_CHANGES", inline)
    await kill_at(site, held)
    assert len(await repo.review_comments(PULL)) == 4
    assert await resolved(site, repo, PULL) == [True, False]

    # A conflict with the base, which also brings a change to a protected file.
    theirs = {"calc.py": BROKEN.replace("a - b", "int(a - b)"), "AGENTS.md": "Be brief.\n"}
    main = await repo.push("main", theirs)
    check = call("run_command", command="cat AGENTS.md; git diff --name-only base")
    held = Held(write("calc.py", MERGED))
    site.script(
        call("merge_base"), commit("Too early"), held, check, commit("Merge"), say("Merged.")
    )
    await repo.comment(PULL, "@coder merge main")
    await kill_at(site, held)
    conflict, refusal, _, checked, _ = site.model.requests[-1].results
    assert "conflicts with this branch in calc.py" in conflict
    assert "Resolve the conflict markers" in refusal
    assert "Be brief.\ncalc.py\n" in checked

    # Red CI, with the error 2,000 lines from the end.
    log = "CHANGELOG.md is missing\n##[error]Exit code 1.\n" + "Removing a container\n" * 2000
    site.script(fix_ci, held := Held(commit("Add a changelog")), say("CI wanted a changelog."))
    await repo.finish_workflow(branch, log=log)
    await kill_at(site, held)
    await repo.finish_workflow(branch, "success")
    site.script(call("get_checks"), say("It is green."))
    await tell(site, repo, ISSUE, "@coder how is CI?")
    assert "check CI: success" in site.model.requests[-1].last_result

    [pull] = await repo.pulls("all")
    clone = await Clone.of(site, repo)
    assert pull["title"] == "Fix and document add"
    assert await clone.subjects(branch) == [
        *("Add instead of subtracting", "Document add", "Add a docstring"),
        *("Merge", "Add a changelog"),
    ]
    assert (await clone.git("rev-parse", f"{branch}^^2")).decode().strip() == main
    added = {"docs.md", "example.py", "CHANGELOG.md"}
    assert (await clone.files(branch)).keys() == (await clone.files("main")).keys() | added
    assert await repo.read("calc.py", branch) == MERGED.encode()
    assert await states(site, repo) == ["success"] * 6
    assert len(await bot_comments(repo, ISSUE)) == 3
