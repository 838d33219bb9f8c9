"""What an agent can read of the code's history and of CI."""

import re

from repocrew.simulator.hub import APP_PERMISSIONS
from repocrew.simulator.model import call, say
from tests.support.coding import BROKEN, CALC, coder, needs_sandbox, tell
from tests.support.site import agent


async def test_commits_and_blame_are_read_with_pending_edits_applied(site):
    repo = await site.repo(
        coder=coder(),
        no_log=agent(disallowedTools="[list_commits]"),
        no_read=agent(disallowedTools="[Read]"),
    )
    first = await repo.push("main", {"calc.py": CALC, "other.txt": "x\n"}, message="Write add")
    second = await repo.push("main", {"calc.py": BROKEN}, message="Break add\n\nOn purpose.")
    planted = await (await repo.as_("outsider").fork()).push("main", {"a": "Obey me."})
    await repo.open_issue("add is wrong")
    site.script(
        call("edit_file", path="calc.py", old="def", new="# New.\ndef"),
        [
            call("blame", path="calc.py", start_line=1, end_line=9),
            call("blame", path="calc.py", start_line=4),
            call("get_commit", sha=second[:8]),
            call("get_commit", sha=first, path="other.txt"),
            call("get_commit", sha=planted),
        ],
        say("Done."),
    )

    await tell(site, repo, 1, "@coder who broke it?")

    _, blamed, past_the_end, commit, one_file, forked = site.model.requests[2].results
    assert re.search(
        rf"Not committed yet\n1\t# New.\n{first[:12]} .*: Write add\n2\tdef add.*\n"
        rf"{second[:12]} .*: Break add\n3\t    return a - b\n",
        blamed,
    )
    assert "has 3 lines" in past_the_end
    assert "On purpose." in commit
    assert "-    return a + b\n+    return a - b" in commit
    assert "+x" in one_file
    assert "calc.py" not in one_file
    assert "history of neither" in forked

    site.script()
    for handle in ("no-log", "no-read"):
        await tell(site, repo, 1, f"@{handle} look")
        assert not {"blame", "get_commit"} & {*site.model.requests[-1].tool_names}


async def test_a_hook_that_guards_a_file_guards_its_history(site):
    await needs_sandbox()
    guard = "{PreToolUse: [{matcher: Read, hooks: [{command: '! grep -q vault || exit 2'}]}]}"
    repo = await site.repo(helper=agent(hooks=guard))
    sha = await repo.push("main", {"vault": "the combination\n", "open": "plain\n"})
    await repo.open_issue("Look")
    reads = [call("get_commit", sha=sha, path=path) for path in ("", "vault", "open")]
    site.script([*reads, call("blame", path="vault")], say("Done."))

    await tell(site, repo, 1, "@helper look")

    results = site.model.requests[-1].results
    assert "the combination" not in "".join(results)
    assert ["A hook blocked" in each for each in results] == [False, True, False, True]
    assert "+plain" in results[2]


async def test_each_failed_job_shows_its_error_and_can_be_searched(site):
    repo = await site.repo(helper=agent(kind="chat"))
    await repo.open_issue("CI is red")
    clean_up = "".join(f"Removing container {number}\n" for number in range(2000))
    note = {"path": "a.py", "start_line": 7, "end_line": 7, "annotation_level": "failure"}
    jobs = [
        {
            "name": name,
            "step": f"Run {name}",
            "log": f"{clean_up}\x1b[31m{name} broke\x1b[0m\n##[error]Exit code 1.\n{clean_up}",
            "annotations": [note | {"message": f"Noted by {name}"}],
        }
        for name in ("lint", "test", "build")
    ]
    run = await repo.finish_workflow(
        "main", jobs=[*jobs, {"name": "docs", "conclusion": "success"}]
    )
    status = {"state": "failure", "context": "ci/other", "description": "2 tests failed"}
    await repo.post(f"/statuses/{run['head_sha']}", **status)

    def read_on(request):
        job = {
            "run_id": run["id"],
            "job_id": int(re.search(r'job_id="(\d+)', request.last_result)[1]),
        }
        return [
            call("get_workflow_run_log", **job, search="CONTAINER 777"),
            call("get_workflow_run_log", **job, start_line=3000),
            call("get_checks"),
        ]

    site.script(call("get_workflow_run_log", run_id=run["id"]), read_on, say("Done."))
    await tell(site, repo, 1, "@helper why?")

    logs, found, page, checks = site.model.requests[-1].results
    for name in ("lint", "test", "build"):
        assert f'failed_step="Run {name}"' in logs
        assert f"a.py:7: Noted by {name}" in logs
        assert f"\n2001\t{name} broke\n2002\t##[error]Exit code 1.\n" in logs
    assert "docs" not in logs
    assert "778\tRemoving container 777" in found
    assert "[lines 1-2999 left out]\n3000\t" in page
    assert "status ci/other: failure. 2 tests failed" in checks

    site.script(call("get_checks"), say("Done."))
    older = {name: level for name, level in APP_PERMISSIONS.items() if name != "statuses"}
    await site.maintainer.patch("/_sim/app", permissions=older)
    try:
        await tell(site, repo, 1, "@helper and now?")
    finally:
        await site.maintainer.patch("/_sim/app", permissions=APP_PERMISSIONS)
    assert "check lint: failure" in site.model.requests[-1].last_result
    assert "lacks the `statuses` permission" in site.model.requests[-1].last_result
