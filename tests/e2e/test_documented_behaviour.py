"""Repository settings and GitHub features that a first installation is likely to meet."""

import pytest

from repocrew.simulator.model import call, say
from tests.support.coding import BROKEN, COMMIT, FIX, assign, coder, tell, waiting
from tests.support.reviewing import calc, check_of, open_change, review, reviewed, reviewer
from tests.support.site import agent

WORKFLOW = ".github/workflows/ci.yml"


async def started(site, repo):
    return [(each.agent, each.number) for each in await site.sessions(repo)]


async def test_a_templates_label_fires_no_trigger_for_an_outsider(site):
    repo = await site.repo(helper=agent(kind="chat", triggers="{labels: [bug]}"))
    triager = await repo.add_collaborator("triager", "triage")
    await repo.as_("outsider").open_issue_from_template("From outside", "bug")
    await triager.open_issue_from_template("From inside", "bug")
    await site.idle()

    assert await started(site, repo) == [("helper", 2)]
    assert "may label" in (await site.reasons(repo, 1))["helper"]


async def test_a_templates_label_opens_no_gate_until_a_maintainer_adds_it(site):
    gated = agent(kind="chat", triggers="{issue_opened: true}", trigger="{on: label, label: ok}")
    repo = await site.repo(helper=gated, other=gated.replace("issue_opened", "mention"))
    await repo.as_("outsider").open_issue_from_template("From outside", "OK")
    await tell(site, repo, 1, "/other look")
    assert await started(site, repo) == []

    await repo.delete("/issues/1/labels/ok")
    await repo.label(1, "ok")
    await tell(site, repo, 1, "/other look")
    assert await started(site, repo) == [("other", 1)]


@pytest.mark.parametrize(("rule", "commits"), [("required_signatures", 2), ("update", 1)])
async def test_github_decides_about_a_follow_up_under_a_ruleset(site, rule, commits):
    site.script(FIX, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN}, coder=coder())
    await repo.add_ruleset(rule)
    await assign(site, repo)
    site.script(call("write_file", path="NEWS", content="Fixed\n"), COMMIT, say("Done."))
    await tell(site, repo, 2, "/coder add a line to the news")

    assert len(await repo.get("/pulls/2/commits")) == commits
    assert ("rule violations" in site.model.requests[-1].results[-1]) == (commits == 1)


async def test_a_branch_is_cut_anew_when_the_workflows_changed_meanwhile(site):
    site.script(FIX, COMMIT, say("Done."))
    repo = await site.repo(
        {"calc.py": BROKEN, WORKFLOW: "on: push\n"}, coder=coder(approval="diffs")
    )
    await assign(site, repo)
    assert await waiting(repo, 1)
    await repo.push("main", {WORKFLOW: "on: pull_request\n"})
    await tell(site, repo, 1, "/crew approve all")

    assert [each["filename"] for each in await repo.get("/pulls/2/files")] == ["calc.py"]


@pytest.mark.parametrize("status", [403, 404, 422])
async def test_a_branch_that_needs_the_workflows_permission_is_explained(site, status):
    site.script(FIX, COMMIT, say("Done."))
    repo = await site.repo({"calc.py": BROKEN, WORKFLOW: "on: push\n"}, coder=coder())
    await repo.push("change", {WORKFLOW: "on: pull_request\n"})
    await repo.open_pull("change")
    refusal = "Resource not accessible by integration"
    await site.maintainer.fault("POST", f"{repo.path}/git/refs$", status, message=refusal)
    await tell(site, repo, 1, "/coder fix add")

    [check] = await repo.check_runs("change")
    assert "`workflows` permission" in check["output"]["summary"]


async def test_a_review_that_github_refuses_for_good_is_a_failure(site):
    site.script(review(), say("Done."))
    await site.maintainer.fault("POST", "/reviews$", 422, message="Locked", count=10)
    repo, head = await reviewed(site)
    await site.maintainer.delete("/_sim/faults")

    assert [each.conclusion for each in await site.sessions(repo)] == ["failure"]
    conclusion, text = await check_of(repo, head)
    assert (conclusion, "Locked" in text) == ("failure", True)


@pytest.mark.parametrize("status", [404, 422])
async def test_a_push_that_cannot_be_compared_gets_a_full_review(site, status):
    site.script(review(), say("Done."))
    repo, head = await reviewed(site)
    await site.maintainer.fault("GET", f"/compare/{head}", status, message="No", count=10)
    site.model.requests.clear()
    await repo.push("change", {"calc.py": calc(20, 43, 55)}, base="main", force=True)
    await site.idle()
    await site.maintainer.delete("/_sim/faults")

    assert [each.conclusion for each in await site.sessions(repo)] == ["success"] * 2
    prompt = str(site.model.requests[0].messages)
    assert all(f"wrong({line})" in prompt for line in (20, 43, 55))


async def test_a_change_that_is_too_large_to_compare_is_reviewed_and_checked(site):
    site.script(review(), say("Done."))
    repo = await site.repo({"calc.py": calc()}, reviewer=reviewer())
    await site.maintainer.fault("GET", f"{repo.path}/compare/", 422, message="Too large", count=99)
    head = await repo.push("change", {"calc.py": calc(20), ".github/agents/new.md": agent()})
    await repo.open_pull("change")
    await site.idle()
    await site.maintainer.delete("/_sim/faults")

    assert len(await repo.reviews(1)) == 1
    assert [each["conclusion"] for each in await repo.check_runs(head)] == ["success"] * 2


async def test_a_release_that_is_too_large_to_compare_still_reaches_its_agent(site):
    site.script(say("The notes."))
    repo = await site.repo(notes=agent(triggers="[release_published]"))
    await site.maintainer.fault("GET", f"{repo.path}/compare/", 422, message="Too large")
    for tag in ("v1", "v2"):
        await repo.publish_release(tag)
        await site.idle()

    assert [each.conclusion for each in await site.sessions(repo)] == ["success"] * 2
    assert "could not be listed" in str(site.model.requests[-1].messages)


async def test_re_run_all_checks_starts_each_agent_once_more(site):
    site.script(review(), say("Done."))
    repo, head = await reviewed(site, first=reviewer(), second=reviewer())
    await repo.finish_workflow("change", "success")
    suite = (await repo.check_runs(head))[0]["check_suite"]["id"]
    for rounds in (2, 3):
        await repo.post(f"/check-suites/{suite}/rerequest")
        await site.idle()
        assert (
            sorted(await started(site, repo)) == [("first", 1)] * rounds + [("second", 1)] * rounds
        )


async def test_a_merge_group_gets_the_checks_of_its_pull_request(site):
    site.script(good=[review(), say("Done.")], broken=[say("")])
    docs_only = agent(kind="review", triggers="{pull_request: true, paths: [docs/]}")
    repo, head = await open_change(site, good=reviewer(), broken=reviewer(), docs=docs_only)
    await site.idle()
    before = {each["name"]: each["conclusion"] for each in await repo.check_runs(head)}
    assert before["good"] == "success" != before["broken"]

    group = await repo.enqueue(1)
    await site.idle()
    [delivery] = [e for e in await site.maintainer.deliveries() if e["event"] == "merge_group"][-1:]
    await site.maintainer.redeliver(delivery["guid"])
    await site.idle()

    after = [
        (each["name"], each["conclusion"]) for each in await repo.check_runs(group["head_sha"])
    ]
    assert sorted(after) == sorted((before | {"docs": "skipped"}).items())
    assert len(await site.sessions(repo)) == 2
