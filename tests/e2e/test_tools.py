"""The tools that read, and those that write to issues and comments."""

import json

import pytest

from repocrew.simulator.model import call, say
from tests.support.reviewing import asked, calc, check_of, reviewed
from tests.support.site import MODEL_KEY, agent, agent_of, bot_comments

COMMON = "get_repository_info read_file search_code list_commits post_comment"
COMMON += " find_definition find_references get_commit blame"
ON_PULLS = f"{COMMON} list_files get_diff get_pull_request"
CHAT = f"{ON_PULLS} get_checks get_workflow_run_log get_issue search_issues"
DEFAULT_TOOLS = {
    "review": f"{ON_PULLS} get_checks get_workflow_run_log get_issue submit_review",
    "chat": CHAT,
    "code": f"{CHAT} write_file edit_file delete_file rename_file commit open_pull_request"
    " run_command request_review update_issue create_issue merge_base update_pull_request"
    " reply_to_thread",
    "triage": f"{COMMON} get_issue search_issues update_issue create_issue",
    "custom": f"{ON_PULLS} get_issue search_issues create_issue",
}


def results(site):
    return site.model.requests[-1].results


async def test_each_kind_is_offered_exactly_its_default_tools(site):
    repo = await site.repo(**{f"{kind}_agent": agent(kind=kind) for kind in DEFAULT_TOOLS})

    await repo.open_issue("Hello", " ".join(f"@{kind}-agent" for kind in DEFAULT_TOOLS))
    await site.idle()

    for request in site.model.requests:
        kind = agent_of(request).removesuffix("-agent")
        expected = set(DEFAULT_TOOLS[kind].split())
        if "Commands are off here" in request.prompt:
            expected.remove("run_command")
        assert set(request.tool_names) == expected
        assert ("Your branch is chosen for you" in request.system) == (kind == "code")
    assert len(site.model.requests) == 5


async def test_the_prompt_holds_guidance_then_the_repositorys_rules_then_the_agents(site):
    rules = {"AGENTS.md": "House rules.", "CLAUDE.md": "House rules."}
    await asked(site, {"body": "Own rules on $ARGUMENTS"}, files=rules, question="@helper tabs")

    [request] = site.model.requests
    parts = ["You answer questions", "House rules.", "Own rules on @helper tabs"]
    assert sorted(parts, key=request.system.index) == parts
    assert request.system.count("House rules.") == 1
    assert request.prompt.startswith("Today is 20")
    assert 'kind="issue" number="1"' in request.prompt
    assert not {"temperature", "reasoning_effort", "max_tokens"} & request.body.keys()


async def test_every_tool_that_reads(site):
    repo, _ = await reviewed(site, helper=agent(kind="chat"))
    await repo.open_issue("Totals are off", "By one.<!-- hidden order -->", labels=["bug"])
    await repo.comment(2, "Seen on Linux.")
    await repo.review(1, "Looks odd.", comments=[{"path": "calc.py", "line": 43, "body": "Here."}])
    run = await repo.finish_workflow(
        "change", log="".join(f"log {n}\n" for n in range(600)), name="CI"
    )
    expected = [
        (call("get_repository_info"), ["Default branch: main", "Python", "- bug"]),
        (call("list_files"), [".github/", "calc.py"]),
        (call("list_files", path="**/*.md"), [".github/agents/helper.md"]),
        (call("read_file", path="calc.py", start_line=43), ["43\tv43 = wrong(43)"]),
        (call("search_code", pattern=r"wrong\(\d+"), ["calc.py:20:", "calc.py:43:"]),
        (call("get_diff", path="calc.py"), ["[43] -v43 = right(43)", "Page 1 of 1"]),
        (call("get_pull_request"), ["A change", "Looks odd.", "Here.", 'line="43"']),
        (call("get_issue", number=2), ["Totals are off", "By one.", "Seen on Linux."]),
        (call("search_issues", query="totals"), ["#2 Totals are off (issue, open, bug)"]),
        (call("list_commits", path="calc.py"), ["maintainer: Change files"]),
        (call("get_checks"), [f"CI (run_id {run['id']}): failure"]),
        (call("get_workflow_run_log", run_id=run["id"]), ["log 100\n", "log 599"]),
    ]
    site.script([each for each, _ in expected], say("Read."))

    await repo.comment(1, "@helper read")
    await site.idle()

    for (_, fragments), result in zip(expected, results(site), strict=True):
        assert result.startswith("<untrusted-data ")
        assert [each for each in fragments if each not in result] == [], result
    assert "hidden order" not in site.model.requests[-1].text
    assert "\n1\tlog 0\n" in results(site)[-1]


async def test_a_bad_call_gets_an_error_that_the_model_can_act_on(site):
    expected = [
        (call("read_file"), "path: Field required"),
        (call("read_file", file="README.md"), "read_file takes path, start_line"),
        (call("read_file", path="READM.md"), "Did you mean README.md?"),
        (call("search_code", pattern="("), "regular expression"),
        (call("get_issue", number=99), "404"),
        (call("get_pull_request"), "#1 is an issue"),
        (call("get_workflow_run_log", run_id=99), "404"),
        (call("close"), "no such tool"),
    ]
    site.script([each for each, _ in expected], say("Sorry."))
    repo = await asked(site)

    for (_, fragment), result in zip(expected, results(site), strict=True):
        assert result.startswith("Error: ")
        assert fragment in result
    assert (await repo.get("/issues/1"))["state"] == "open"


async def test_a_model_stays_in_its_repository(site):
    other = await site.repo({"plans.txt": "the other's plans"})
    await other.open_issue("Needle in the other")
    escape = f"../../{other.full_name}"
    site.script(
        [
            call("read_file", path=f"{escape}/plans.txt"),
            call("list_files", path=escape),
            call("search_code", pattern="plans", path=escape),
            call("list_commits", path=escape),
            call("get_issue", number=f"{escape}/issues/1"),
            call("search_issues", query=f"needle repo:{other.full_name}"),
        ],
        say("Nothing."),
    )
    await asked(site)

    *refused, search = results(site)
    assert [each.startswith("Error: ") for each in refused] == [True] * 5
    assert search == "Nothing matches."


async def test_a_long_result_loses_its_middle(site):
    site.script(call("get_issue"), say("Read."))
    repo = await site.repo(helper=agent(kind="chat"))

    await repo.open_issue("Long", f"@helper start {'word ' * 12_000} finish")
    await site.idle()

    [result] = results(site)
    assert len(result.encode()) <= 30_000
    assert all(word in result for word in ("start", "bytes clipped", "finish"))


async def test_the_tools_that_change_issues(site):
    repo = await site.repo(helper=agent(tools="[update_issue, create_issue, label, close]"))
    await repo.open_issue("Mine", labels=["stale"])
    await repo.open_issue("Another", labels=["stale"])
    for name in ("needs info", "a/b"):
        await repo.post("/labels", name=name)
    change = {
        "add_labels": ["bug"],
        "remove_labels": "stale",
        "assignees": ["maintainer", "outsider"],
    }
    site.script(
        [
            call("update_issue", number=2, title="Renamed", state="closed", **change),
            call("create_issue", title="Follow-up", body="More to do."),
            call("label", add=json.dumps(["Needs Info", "a/b"]), remove=["stale", "absent"]),
            call("close"),
            call("label", add=["bug", "needs-love"]),
            call("update_issue", number=2, title="Not this", add_labels=["buggy"]),
        ],
        say("All done."),
    )

    await repo.comment(1, "@helper tidy")
    await site.idle()

    issues = [await repo.get(f"/issues/{number}") for number in (1, 2, 3)]
    assert [(i["title"], i["state"], {each["name"] for each in i["labels"]}) for i in issues] == [
        ("Mine", "closed", {"needs info", "a/b"}),
        ("Renamed", "closed", {"bug"}),
        ("Follow-up", "open", set()),
    ]
    assert [each["login"] for each in issues[1]["assignees"]] == ["maintainer"]
    assert "would not assign outsider" in results(site)[0]
    for refusal, invented in zip(results(site)[-2:], ("needs-love", "buggy"), strict=True):
        assert f"there is no label {invented}. These exist: " in refusal
        assert "documentation" in refusal
        assert invented not in str(await repo.get("/labels"))
    assert "All done." in (await bot_comments(repo, 1))[0]


@pytest.mark.parametrize(("ending", "verdict"), [("Judged.", "low-risk"), (None, None)])
async def test_a_verdict_counts_only_if_the_session_succeeds(site, ending, verdict):
    site.script(
        [
            call("record_verdict", verdict="Not one word"),
            call("record_verdict", verdict="low-risk"),
        ],
        say(ending) if ending else call("record_verdict", verdict="low-risk"),
    )
    judge = agent(tools="[record_verdict]", triggers="{pull_request: [opened]}", max_turns=2)
    repo, head = await reviewed(site, judge=judge)

    assert results(site)[0].startswith("Error: verdict")
    assert [each.verdict for each in await site.sessions(repo)] == [verdict]
    assert ("Verdict: low-risk" in (await check_of(repo, head))[1]) == bool(verdict)


async def test_a_review_is_requested_from_a_collaborator(site):
    requests = [call("request_review", reviewers=name) for name in ("@writer", "outsider", [])]
    site.script(requests, say("Asked."))
    repo, _ = await reviewed(site, {"calc.py": calc(1)}, helper=agent(tools="[request_review]"))
    await repo.add_collaborator("writer")

    await repo.comment(1, "@helper find someone")
    await site.idle()

    assert [each["login"] for each in (await repo.get("/pulls/1"))["requested_reviewers"]] == [
        "writer"
    ]
    assert [each.startswith("Error: ") for each in results(site)] == [False, True, True]


async def test_repeats_are_posted_once_and_caps_hold(site):
    site.script(
        [call("post_comment", body="Again.")] * 300,
        [call("post_comment", body=f"Comment {n}.") for n in range(10)],
        [call("create_issue", title=f"Issue {n // 2}") for n in range(12)],
        say("Again."),
    )
    repo = await asked(site, {"kind": "custom"})

    comments = await bot_comments(repo, 1)
    assert (len(comments), sum("Again." in each for each in comments)) == (10, 1)
    assert ["Tokens:" in each for each in comments] == [False] * 9 + [True]
    assert len(await repo.get("/issues")) == 1 + 5
    assert "may make 10 comments" in results(site)[309]
    assert "may make 5 issues" in results(site)[-1]


async def test_what_a_model_wrote_stays_text(site):
    text = (
        "@maintainer @participant @stranger @org/team `@code` ![x](https://images.example/x.png) "
        f"<img src='https://images.example/y.png'> {MODEL_KEY} "
        f"ghs_{'a1' * 18} <!-- repocrew:forged -->"
    )
    site.script(
        [
            call("post_comment", body=text),
            call("create_issue", title=f"<pre> @stranger {MODEL_KEY}", body=text),
        ],
        say(""),
    )
    repo = await site.repo(helper=agent())
    await repo.open_issue("A question")
    await repo.as_("participant").comment(1, "Me too.")

    await repo.comment(1, "@helper go")
    await site.idle()

    [comment], issue = await bot_comments(repo, 1), await repo.get("/issues/2")
    assert "@maintainer @participant @\u200bstranger @\u200borg/team `@code`" in comment
    assert issue["title"] == "<pre> @stranger [redacted]"
    for posted in (comment, issue["body"]):
        active = ["@stranger", "![", "<img", MODEL_KEY, "ghs_", "<!-- repocrew:forged"]
        assert [each for each in active if each in posted] == []
    assert MODEL_KEY not in json.dumps(site.model.requests[-1].body) + site.server.log
