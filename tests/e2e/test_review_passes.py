"""Reviews in several conversations: bundles, thorough passes, and the check of findings."""

import asyncio
import re

import pytest

from repocrew.simulator.model import call, http_error, say
from repocrew.store import tables, transcripts
from tests.support.reviewing import check_of, finding, open_change, review, reviewed, reviewer
from tests.support.site import Held, eventually

# About 50 KB each, so two of them fill a bundle.
LARGE = {f"{name}/data.py": f"{name} = 'a line of some length'\n" * 1400 for name in "abcd"}


def shown(request):
    return re.findall(r"^=== (\S+)", request.prompt, re.MULTILINE)


def one_finding_a_file(request):
    found = [finding(1, f"Wrong in {path}.", path) for path in shown(request)]
    return review(*found, body=f"Read {shown(request)[0]}.")


def verdicts(*dropped):
    given = [{"finding": n, "keep": False, "reason": "It is guarded."} for n in dropped]
    return call("judge_findings", verdicts=given)


async def steps(site, repo, kind):
    [session] = await site.sessions(repo)
    stored = await site.db.read(transcripts.steps_of, session.id)
    return [each.content for each in stored if each.content["kind"] == kind]


async def test_bundles_run_side_by_side_and_give_one_review(site):
    both = asyncio.Barrier(2)

    async def together(request):
        await asyncio.wait_for(both.wait(), 30)
        return one_finding_a_file(request)

    site.script(together, judge=[verdicts(2)])
    repo, head = await reviewed(site, LARGE | {"uv.lock": "pinned\n", "vendor/x.py": "pinned\n"})

    *passes, check = site.model.requests
    assert sorted(path for each in passes for path in shown(each)) == sorted(LARGE)
    assert not any("pinned" in each.prompt or "post_comment" in each.tool_names for each in passes)
    assert "Finding 4:" in check.prompt
    [posted], inline = await repo.reviews(1), await repo.review_comments(1)
    assert [each["path"] for each in inline] == ["a/data.py", "c/data.py", "d/data.py"]
    assert "Read c/data.py." in posted["body"]
    assert "Read a/data.py." not in posted["body"]
    assert "Skipped: `uv.lock` (lock file); `vendor/x.py` (vendored)" in posted["body"]
    assert (await check_of(repo, head))[0] == "success"


async def test_a_failed_bundle_is_named_on_the_first_line_and_approves_nothing(site):
    def reply(request):
        broken = "c/data.py" in shown(request)
        return http_error(400, "Broken.") if broken else review(event="APPROVE", body="Fine.")

    site.script(reply)
    repo, head = await reviewed(site, LARGE)

    [posted], [result] = await repo.reviews(1), await steps(site, repo, "findings")
    assert posted["body"].split("\n\n")[1] == (
        "**This review is incomplete: 2 changed files were not read.** `c/data.py`, `d/data.py`"
    )
    conclusion, text = await check_of(repo, head)
    assert (conclusion, result["event"], "Broken." in text) == ("neutral", "COMMENT", True)


async def test_the_bundles_share_the_sessions_budget(site):
    site.script(review(event="APPROVE"))
    repo, head = await reviewed(site, LARGE, reviewer=reviewer(max_tokens=25_000))

    [posted], [session] = await repo.reviews(1), await site.sessions(repo)
    read = {path for each in site.model.requests for path in shown(each)}
    assert f"{4 - len(read)} changed files were not read" in posted["body"]
    assert session.tokens < 40_000
    assert [each["event"] for each in await steps(site, repo, "findings")] == ["COMMENT"]
    assert (await check_of(repo, head))[0] == "neutral"


@pytest.mark.slow
@pytest.mark.parametrize("names", ["ab", "abc"])
async def test_an_undeclared_window_is_learnt_and_every_file_is_still_read(site, names):
    read = []

    def reply(request):
        if request.size > 64_000:
            return http_error(400, "This model's maximum context length is 16000 tokens.")
        read.extend(re.findall(r"^(\d+) \+(\w) =", request.prompt, re.MULTILINE))
        return review(body="Fine.")

    site.script(reply)
    repo, head = await reviewed(site, {path: LARGE[path] for path in LARGE if path[0] in names})

    assert len(set(read)) == 1400 * len(names)
    assert (len(await repo.reviews(1)), (await check_of(repo, head))[0]) == (1, "success")


async def test_a_question_starts_no_bundles_but_a_requested_review_reads_everything(site):
    site.script(call("post_comment", body="Because."), say("Done."))
    on_mention = reviewer().replace("pull_request: [opened, synchronize], ", "")
    repo, _ = await reviewed(site, LARGE, reviewer=on_mention)
    await repo.comment(1, "@reviewer why?")
    await site.idle()
    assert len(site.model.requests) == 2

    site.script(lambda request: review(*(finding(1, "Wrong.", p) for p in shown(request))))
    await repo.comment(1, "@reviewer please review")
    await site.idle()

    [posted] = await repo.reviews(1)
    assert {each["path"] for each in await repo.review_comments(1)} == LARGE.keys()
    assert "incomplete" not in posted["body"]


async def test_a_thorough_review_merges_its_passes_and_then_does_the_agents_other_work(site):
    def reply(request):
        if "reviewed in several passes" in request.prompt:
            return [call("record_verdict", verdict="risky"), review(body="Overall.")]
        if "about security alone" in request.prompt:
            reworded = finding(43, "An empty list causes a division by zero.", severity="critical")
            return review(finding(20, "It leaks the key."), reworded, event="REQUEST_CHANGES")
        return review(finding(43, "This divides by zero if the list is empty.", severity="minor"))

    site.script(reply, judge=[verdicts()])
    thorough = reviewer(review="thorough", tools="[read_file, submit_review, record_verdict]")
    repo, _ = await reviewed(site, reviewer=thorough)

    concerns = [re.search(r"about (\w+) alone|$", each.prompt)[1] for each in site.model.requests]
    assert sorted(map(str, concerns)) == ["None"] * 3 + ["correctness", "security", "tests"]
    [posted], inline = await repo.reviews(1), await repo.review_comments(1)
    assert [(each["line"], "**Critical**" in each["body"]) for each in inline] == [
        (43, True),
        (20, False),
    ]
    assert (posted["state"], (await site.sessions(repo))[0].verdict) == (
        "CHANGES_REQUESTED",
        "risky",
    )


async def test_a_refuted_finding_takes_its_verdict_and_summary_with_it(site):
    blocker = finding(41, "It crashes.", severity="critical", code="v43 = wrong(43)")
    found = [blocker, finding(20, "A typo.", severity="nit"), finding(1, "Odd.", "nowhere.py")]
    site.script(
        review(*found, body="It crashes, do not merge.", event="REQUEST_CHANGES"),
        judge=[call("read_file", path="calc.py", start_line=43, end_line=43), verdicts(1, 9)],
    )
    repo, head = await reviewed(site)

    _, asked, answered = site.model.requests
    assert (asked.turn, "submit_review" in asked.tool_names) == (0, False)
    assert "`calc.py:43`" in asked.prompt
    assert "43\tv43 = wrong(43)\n[Lines 43-43" in answered.last_result
    [posted], [comment] = await repo.reviews(1), await repo.review_comments(1)
    assert (posted["state"], comment["line"]) == ("COMMENTED", 20)
    assert "crashes" not in posted["body"] + (await check_of(repo, head))[1]
    [result] = await steps(site, repo, "findings")
    assert [each["reason"] for each in result["dropped"]] == [
        "Refuted: It is guarded.",
        "The file does not exist.",
    ]


async def test_findings_are_kept_if_the_check_fails_and_it_runs_only_when_needed(site):
    site.script(
        judge=[http_error(400, "Broken.")],
        standard=[review(finding(43, "Kept."))],
        quick=[review(finding(43, "Kept."))],
        clean=[review()],
    )
    repo, _ = await reviewed(
        site, standard=reviewer(), quick=reviewer(review="quick"), clean=reviewer()
    )

    [check] = [each for each in site.model.requests if "judge_findings" in each.tool_names]
    assert check.system.startswith("You are standard,")
    assert len(await repo.review_comments(1)) == 2


async def test_a_person_approves_the_checked_review(site):
    site.script(review(finding(43, "False."), finding(20, "True.")), judge=[verdicts(1)])
    repo, _ = await reviewed(site, reviewer=reviewer(approval="all_writes"))
    [request] = await steps(site, repo, "approval")
    assert ("True." in request["preview"], "False." in request["preview"]) == (True, False)

    await repo.comment(1, "/crew approve")
    await site.idle()

    assert [each["line"] for each in await repo.review_comments(1)] == [20]
    assert len(site.model.requests) == 2


async def test_a_review_that_the_first_release_showed_to_a_person_is_posted_as_shown(site):
    site.script(review(finding(43, "False."), finding(20, "True.")), judge=[verdicts(1)])
    repo, _ = await reviewed(site, reviewer=reviewer(approval="all_writes"))
    # That release stored no checked review for the call.
    [session], [result] = await site.sessions(repo), await steps(site, repo, "findings")
    stored = tables.steps.c
    forget = tables.steps.update().values(content=result | {"call_id": "another"})
    is_result = stored.session_id == session.id, stored.content["kind"].as_string() == "findings"
    await site.db.write(lambda db: db.execute(forget.where(*is_result)))

    await repo.comment(1, "/crew approve")
    await site.idle()

    assert sorted(each["line"] for each in await repo.review_comments(1)) == [20, 43]
    assert len(site.model.requests) == 2


@pytest.mark.slow
async def test_a_hook_guards_the_reads_of_every_pass(site):
    hooks = "{PreToolUse: [{matcher: Grep, hooks: [{command: 'echo Private. >&2; exit 2'}]}]}"
    site.script(call("find_definition", name="a"), review())
    repo, _ = await reviewed(site, LARGE, reviewer=reviewer(hooks=hooks))

    results = [each.last_result for each in site.model.requests if each.turn]
    assert ["A hook blocked this call: Private." in each for each in results] == [True, True]
    assert len(await repo.reviews(1)) == 1


@pytest.mark.slow
async def test_kills_during_a_bundle_and_during_the_check_still_give_one_review(own_site):
    site, waiting, check = await own_site(), asyncio.Event(), Held(verdicts(1))

    async def reply(request):
        if "c/data.py" in shown(request) and not waiting.is_set():
            waiting.set()
            await asyncio.Event().wait()
        return one_finding_a_file(request)

    site.script(reply, judge=[check])
    repo, head = await open_change(site, LARGE)
    await asyncio.wait_for(waiting.wait(), 60)
    await eventually(lambda: steps(site, repo, "result"), "the other bundle to be stored")
    await site.server.restart()
    await check.reached()
    await site.server.restart()
    check.release()
    await site.idle()

    assert sum("a/data.py" in shown(each) for each in site.model.requests) == 1
    assert (len(await repo.reviews(1)), len(await repo.review_comments(1))) == (1, 3)
    assert (await check_of(repo, head))[0] == "success"
