"""What lands on a branch, as real git sees it."""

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
from tests.support.site import Held, bot_comments, eventually

WORKFLOW = ".github/workflows/ci.yml"
PUSH = call("push_fix", message="Fix")
PUSHER = coder(tools="[edit_file, push_fix, merge_base, commit]")
MESSAGE = COMMIT.arguments["message"]


async def the_branch(repo):
    [pull] = await repo.pulls()
    return pull["head"]["ref"]


async def test_only_the_edited_lines_bytes_differ(site):
    originals = {
        "run.sh": b"#!/bin/sh\necho old\n",
        "crlf.txt": b"one\r\nold\r\nthree\r\n",
        "mixed.txt": b"one\r\nold\nthree\r\n",
        "unended.txt": b"one\nold",
        "bom.txt": b"\xef\xbb\xbfold\n",
        "latin.txt": b"caf\xe9\nold\n",
    }
    edits = [call("edit_file", path=path, old="old", new="new") for path in originals]
    moves = [call("rename_file", path="run.sh", new_path="bin/é"), call("delete_file", path="x")]
    site.script([*edits, *moves], COMMIT, say("Done."))
    repo = await site.repo(coder=coder())
    await repo.push("main", {**originals, "x": "x"}, modes={"run.sh": "100755"})

    await assign(site, repo)

    clone, branch = await Clone.of(site, repo), await the_branch(repo)
    expected = await clone.files("main")
    for path, content in originals.items():
        expected[path] = expected[path][0], content.replace(b"old", b"new")
    expected["bin/é"] = "100755", expected.pop("run.sh")[1]
    del expected["x"]
    [session] = await site.sessions(repo)
    assert await clone.files(branch) == expected
    assert branch == f"agents/coder/{session.id}"
    log = await clone.git("log", "--format=%s|%(trailers:key=Agent)", f"main..{branch}")
    assert log.decode().strip() == f"{MESSAGE}|Agent: coder"


async def test_a_bad_edit_is_explained_and_the_rest_is_committed(site, tmp_path):
    await needs_sandbox()
    (tmp_path / "host.txt").write_text("only on the host")
    protected = [WORKFLOW, ".github/agents/coder.md", ".claude/skills/a/SKILL.md", "AGENTS.md"]
    refused = {
        "2 times": [call("edit_file", path="twice.txt", old="same", new="other")],
        "not": [call("edit_file", path="twice.txt", old="absent", new="other")],
        "protected": [
            *(call("write_file", path=path, content="on: push\n") for path in protected),
            call("rename_file", path="twice.txt", new_path=".github/workflows/new.yml"),
            call("rename_file", path=WORKFLOW, new_path="ci.yml"),
            call("delete_file", path=WORKFLOW),
            call("run_command", command=f"echo x >> {WORKFLOW}; echo made > made.txt"),
        ],
        "symbolic link": [
            call("read_file", path="link"),
            call("write_file", path="link", content=""),
        ],
        "No such file": [call("run_command", command="cat link")],
    }
    attempts = [(words, each) for words, calls in refused.items() for each in calls]
    search = call("search_code", pattern="only on the hos[t]")
    site.script(FIX, *(each for _, each in attempts), search, COMMIT, say("Done."))
    files = {"calc.py": BROKEN, "twice.txt": "same\nsame\n", WORKFLOW: "on: pull_request\n"}
    repo = await site.repo(files, coder=coder())
    await repo.push("main", {"link": str(tmp_path / "host.txt")}, modes={"link": "120000"})

    await assign(site, repo)

    last = site.model.requests[-1]
    for (words, _), result in zip(attempts, last.results[1:-2], strict=True):
        assert words in result
    assert "only on the host" not in last.text
    assert (tmp_path / "host.txt").read_text() == "only on the host"
    clone = await Clone.of(site, repo)
    changed = {"calc.py": ("100644", CALC.encode()), "made.txt": ("100644", b"made\n")}
    assert await clone.files(await the_branch(repo)) == await clone.files("main") | changed


async def test_a_persons_push_during_the_wait_survives_and_a_conflict_goes_to_the_model(site):
    notes = call("write_file", path="notes.txt", content="The agent's.\n")
    settled = call("write_file", path="notes.txt", content="Both.\n")
    site.script(FIX, COMMIT, notes, COMMIT, settled, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="diffs"))
    await assign(site, repo)
    [session] = await site.sessions(repo)
    branch = session.progress.branch

    await repo.push(branch, {"theirs.txt": "Theirs.\n"}, message="First by hand")
    await tell(site, repo, 1, "/crew approve")
    await repo.push(branch, {"notes.txt": "The person's.\n"}, message="Second by hand")
    await tell(site, repo, 1, "/crew approve")
    assert "conflicts in: notes.txt" in site.model.requests[4].last_result
    assert "-The person's.\n+Both." in (await bot_comments(repo, 1))[-1]
    await tell(site, repo, 1, "/crew approve")

    clone = await Clone.of(site, repo)
    assert await clone.subjects(branch) == ["First by hand", MESSAGE, "Second by hand", MESSAGE]
    changed = {"calc.py": CALC.encode(), "theirs.txt": b"Theirs.\n", "notes.txt": b"Both.\n"}
    expected = await clone.files("main") | {p: ("100644", text) for p, text in changed.items()}
    assert await clone.files(branch) == expected


async def test_a_refused_push_loses_no_edit_and_a_lost_answer_doubles_nothing(site):
    site.script(FIX, COMMIT, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder())
    await site.maintainer.fault("POST", f"{repo.path}/git/refs$", 422)
    await site.maintainer.fault("POST", f"{repo.path}/git/refs$", 502, after_write=True)
    await site.maintainer.fault("POST", f"{repo.path}/pulls$", 502, after_write=True)

    await assign(site, repo)

    assert "The pending edits are kept" in site.model.requests[2].last_result
    assert await (await Clone.of(site, repo)).subjects(await the_branch(repo)) == [MESSAGE]
    assert await states(site, repo) == ["success"]


async def test_an_outage_while_the_code_is_fetched_loses_no_edit(site):
    site.script(FIX, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder())
    await site.maintainer.fault("GET", f"{repo.full_name}.git/info/refs", 503, count=4)

    await assign(site, repo)

    assert await repo.read("calc.py", await the_branch(repo)) == CALC.encode()


async def test_commits_of_a_session_that_ran_out_of_turns_are_proposed_as_unfinished(site):
    site.script(FIX, COMMIT)
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(max_turns=2))

    await assign(site, repo)

    [pull] = await repo.pulls()
    assert "may be unfinished" in pull["body"]
    assert await states(site, repo) == ["budget_exceeded"]


@pytest.mark.slow
async def test_a_crash_after_the_branch_moved_leaves_one_commit(own_site):
    site = await own_site()
    site.script(FIX, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder(approval="diffs"))
    await assign(site, repo)
    await site.maintainer.fault("POST", "/git/refs$", after_write=True, hold_ms=600_000)
    await repo.comment(1, "/crew approve")

    async def has_moved():
        return await branch_names(repo) - {"main"}

    [branch] = await eventually(has_moved)
    await site.server.restart()
    await site.idle()

    assert await (await Clone.of(site, repo)).subjects(branch) == [MESSAGE]
    assert await the_branch(repo) == branch
    assert await waiting(repo, 1) == []


async def test_a_branch_left_by_an_earlier_database_is_not_built_on(site):
    site.script(FIX, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder())
    await assign(site, repo)
    [earlier] = await site.sessions(repo)
    stale = f"agents/coder/{earlier.id + 1}"
    tip = await repo.push(stale, {"old.txt": "Long ago.\n"})

    await assign(site, repo)

    clone, branch = await Clone.of(site, repo), (await repo.pulls())[-1]["head"]["ref"]
    assert branch.startswith(f"{stale}-")
    assert await clone.subjects(branch) == [MESSAGE]
    assert (await clone.git("rev-parse", stale)).decode().strip() == tip


async def test_merge_base_and_push_fix_work_on_the_pull_requests_branch(site):
    site.script(call("merge_base"), FIX, PUSH, call("merge_base"), say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=PUSHER)
    await repo.push("fix/#1", {"a.txt": "a\n"})
    base = await repo.push("main", {"b.txt": "b\n"})
    await repo.open_pull("fix/#1")

    await tell(site, repo, 1, "@coder catch up and fix it")

    clone = await Clone.of(site, repo)
    changed = {"calc.py": ("100644", CALC.encode()), "a.txt": ("100644", b"a\n")}
    assert await clone.files("fix/#1") == await clone.files("main") | changed
    assert (await clone.git("rev-parse", "fix/#1^^2")).decode().strip() == base
    assert "already has all of main" in site.model.requests[-1].last_result
    assert await branch_names(repo) == {"main", "fix/#1"}

    await repo.push("main", {WORKFLOW: "on: push\n"})
    await tell(site, repo, 1, "@coder catch up again")
    assert "without `workflows` permission" in site.model.requests[-1].results[0]


async def test_a_commit_on_a_persons_pull_request_is_proposed_to_its_branch(site):
    site.script(call("merge_base"), call("merge_base", abort=True), FIX, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN, "a.txt": "a\n"}, coder=PUSHER)
    head = await repo.push("change", {"a.txt": "ours\n"})
    await repo.push("main", {"a.txt": "theirs\n"})
    await repo.open_pull("change")

    await tell(site, repo, 1, "@coder fix it")

    theirs, proposal = await repo.pulls()
    assert "conflicts with this branch in a.txt" in site.model.requests[1].last_result
    assert theirs["head"]["sha"] == head
    assert proposal["base"]["ref"] == "change"
    assert "Closes" not in proposal["body"]


async def test_default_protected_and_fork_branches_are_never_written_to(site):
    site.script(call("merge_base"), FIX, PUSH, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=PUSHER)
    for branch in ("release", "tidy"):
        await repo.push(branch, {f"{branch}.txt": "x\n"})
    await repo.push("main", {"main.txt": "x\n"})
    rules = dict.fromkeys(
        ["required_status_checks", "required_pull_request_reviews", "restrictions"]
    )
    await repo.put("/branches/release/protection", enforce_admins=False, **rules)
    fork = await repo.as_("outsider").fork()
    await fork.push("tidy", {"fork.txt": "x\n"})
    await repo.open_pull("main", base="tidy")
    await repo.open_pull("release")
    await repo.as_("outsider").open_pull("outsider:tidy")
    before = await repo.branches(), await fork.branches()

    for number, reason in enumerate(["default branch", "protected branch", "no such tool"], 1):
        await tell(site, repo, number, "@coder fix it")
        merge, _, push = site.model.requests[-1].results
        assert reason in merge
        assert reason in push

    assert "commit" not in site.model.requests[-1].tool_names
    assert (await repo.branches(), await fork.branches()) == before


async def test_a_branch_deleted_meanwhile_is_not_brought_back(site):
    held = Held(PUSH)
    site.script(FIX, held, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=PUSHER)
    await repo.push("change", {"a.txt": "a\n"})
    await repo.open_pull("change")
    await repo.comment(1, "@coder fix it")
    await held.reached()

    await repo.delete("/git/refs/heads/change")
    held.release()
    await site.idle()

    assert "change has been deleted" in site.model.requests[-1].last_result
    assert await branch_names(repo) == {"main"}
