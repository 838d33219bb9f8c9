"""The shortest way through each of the jobs that repocrew is for."""

from repocrew.simulator.model import call, say
from tests.support.site import agent, bot_comments

CALC = "def add(a, b):\n    return a + b\n"
BROKEN = "def add(a, b):\n    return a - b\n"


async def test_a_pull_request_gets_an_inline_review(site):
    finding = {"path": "calc.py", "line": 2, "body": "This subtracts."}
    site.script(call("submit_review", body="One defect.", comments=[finding]))
    reviewer = agent(kind="review", triggers="{pull_request: [opened]}")
    repo = await site.repo({"calc.py": CALC}, reviewer=reviewer)
    head = await repo.push("change", {"calc.py": BROKEN})

    await repo.open_pull("change")
    await site.idle()

    [review] = await repo.reviews(1)
    [comment] = await repo.review_comments(1)
    [check] = await repo.check_runs(head)
    assert "One defect." in review["body"]
    assert (comment["path"], comment["line"]) == ("calc.py", 2)
    assert (check["name"], check["conclusion"]) == ("reviewer", "success")
    assert len(site.model.requests) == 1
    assert await bot_comments(repo, 1) == []


async def test_a_mention_gets_an_answer_from_the_code(site):
    site.script(call("read_file", path="calc.py"), say("Because it adds."))
    repo = await site.repo({"calc.py": CALC}, helper=agent(kind="chat"))
    await repo.open_issue("A question")

    question = await repo.comment(1, "@helper why?")
    await site.idle()

    [answer] = await bot_comments(repo, 1)
    assert "Because it adds." in answer
    assert "return a + b" in site.model.requests[1].last_result
    assert [each["content"] for each in await repo.reactions(question["id"])] == ["eyes"]


async def test_triage_labels_an_outsiders_issue(site):
    site.script(call("update_issue", add_labels=["bug"]), say("Labelled as a bug."))
    triage = agent(kind="triage", triggers="[issue_opened]", allowed_labels="[bug]")
    repo = await site.repo(triage=triage)

    await repo.as_("outsider").open_issue("It crashes")
    await site.idle()

    assert [label["name"] for label in (await repo.get("/issues/1"))["labels"]] == ["bug"]


async def test_an_assigned_issue_becomes_a_pull_request_after_one_approval(site):
    site.script(
        call("edit_file", path="calc.py", old="a - b", new="a + b"),
        call("commit", message="Add instead of subtracting"),
        call("open_pull_request", title="Fix add", body="It subtracted."),
        say("Fixed."),
    )
    repo = await site.repo({"calc.py": BROKEN}, coder=agent(kind="code", approval="diffs"))
    await repo.open_issue("add is wrong", labels=["agent:coder"])
    await site.idle()
    [request] = await bot_comments(repo, 1)
    assert "+    return a + b" in request
    assert await repo.pulls() == []

    await repo.comment(1, "/crew approve")
    await site.idle()

    [pull] = await repo.pulls()
    assert "Closes #1" in pull["body"]
    assert await repo.read("calc.py", pull["head"]["sha"]) == CALC.encode()
    assert [(s.state, s.conclusion) for s in await site.sessions(repo)] == [
        ("completed", "success")
    ]
