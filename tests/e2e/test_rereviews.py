"""An agent's later reviews of a pull request that it has reviewed before."""

import re

import pytest
import sqlalchemy as sa

from repocrew.simulator.model import say
from repocrew.store.tables import writes
from tests.support.coding import BROKEN, COMMIT, FIX, assign, coder
from tests.support.reviewing import calc, check_of, finding, open_change, review, reviewed
from tests.support.site import Held, agent, bot_comments
from tests.support.starts import pull_request

WRONG = "This calls wrong, so the total is off by one."
THREADS = """query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) {
  pullRequest(number: 1) { reviewThreads(first: 20) { nodes { id isResolved } } } } }"""
RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"


async def threads(repo):
    owner, name = repo.full_name.split("/")
    answer = await repo.person.graphql(THREADS, owner=owner, name=name)
    return answer["repository"]["pullRequest"]["reviewThreads"]["nodes"]


async def pushed(site, repo, files, reply, **options):
    site.script(reply)
    head = await repo.push("change", files, **options)
    await site.idle()
    return head


def section(request, kind):
    return request.prompt.partition(f'kind="{kind}">')[2].partition("</untrusted-data>")[0]


async def test_a_finding_is_not_repeated_after_pushes_and_rebases(site):
    site.script(review(finding(43, WRONG)))
    repo, _ = await reviewed(site)
    shifted = {"calc.py": calc(20, 43, above="import os\n" * 3), "README.md": "# New\n"}

    head = await pushed(site, repo, shifted, review(finding(46, WRONG)))

    assert "README.md" in section(site.model.requests[-1], "files changed since")
    assert WRONG in section(site.model.requests[-1], "your open findings")
    conclusion, text = await check_of(repo, head)
    assert (conclusion, "not posted again" in text) == ("success", True)

    await repo.push("main", {"other.py": "x = 1\n"})
    reworded = finding(46, "This calls wrong, so the total is one too high.")
    shifted["README.md"] = "# Newer\n"
    await pushed(site, repo, shifted, review(reworded), base="main", force=True)

    assert "rebased" in site.model.requests[-1].prompt
    assert (len(await repo.reviews(1)), len(await repo.review_comments(1))) == (1, 1)
    assert await bot_comments(repo, 1) == []


async def test_the_same_mistake_on_another_line_is_a_new_finding(site):
    site.script(review(finding(43, WRONG)))
    repo, _ = await reviewed(site)

    both = review(finding(43, WRONG), finding(5, WRONG))
    await pushed(site, repo, {"calc.py": calc(5, 20, 43)}, both)

    assert [each["line"] for each in await repo.review_comments(1)] == [43, 5]


async def test_resolved_findings_stay_resolved(site):
    found = [finding(43, "By the agent."), finding(20, "By a person."), finding(7, "In the body.")]
    site.script(review(*found))
    repo, _ = await reviewed(site)
    await repo.person.graphql(RESOLVE, id=(await threads(repo))[1]["id"])

    def resolve_all(request):
        return review(resolved=re.findall(r"^f\w+", section(request, "your open findings"), re.M))

    await pushed(site, repo, {"calc.py": calc(20)}, resolve_all)
    assert "By a person." not in section(site.model.requests[-1], "your open findings")
    await pushed(site, repo, {"README.md": "# New\n"}, review(found[1]))

    assert section(site.model.requests[-1], "your open findings").strip() == "None."
    assert "calc.py" not in section(site.model.requests[-1], "files changed since")
    assert [thread["isResolved"] for thread in await threads(repo)] == [True, True]
    assert len(await repo.reviews(1)) == 1


async def test_a_request_for_changes_stands_until_a_later_review_drops_it(site):
    blocking = review(finding(43, WRONG), event="REQUEST_CHANGES")
    site.script(blocking)
    repo, _ = await reviewed(site)
    await (await repo.add_collaborator("writer")).review(1, "Not yet.", "REQUEST_CHANGES")

    await pushed(site, repo, {"README.md": "# New\n"}, blocking)
    site.script(say("Because it is off by one."))
    await repo.comment(1, "@reviewer why?")
    await site.idle()

    states = ["CHANGES_REQUESTED", "CHANGES_REQUESTED", "COMMENTED"]
    assert [each["state"] for each in await repo.reviews(1)] == states

    await pushed(site, repo, {"calc.py": calc(20)}, review(body="Fixed."))

    assert [each["state"] for each in await repo.reviews(1)] == ["DISMISSED", *states[1:]]


@pytest.mark.parametrize("by_the_app", [False, True])
async def test_a_new_request_for_changes_is_news_even_without_findings(site, by_the_app):
    def demand(body):
        return review(body=body, event="REQUEST_CHANGES")

    site.script(reviewer=[review(body="Fine.")], coder=[FIX, COMMIT, say("Fixed.")])
    reviewer = agent(kind="review", triggers="{pull_request: true, respond_to_bots: true}")
    repo = await site.repo({"calc.py": BROKEN}, reviewer=reviewer, coder=coder())
    await (assign(site, repo) if by_the_app else pull_request(repo))
    await site.idle()
    [pull] = await repo.pulls()

    for version, body in enumerate(["Add a test.", "Add a test.", "Now it leaks."]):
        site.script(demand(body))
        await repo.push(pull["head"]["ref"], {"notes.txt": str(version)})
        await site.idle()

    said = [each["body"].split("\n\n")[1] for each in await repo.reviews(pull["number"])]
    assert said == ["Fine.", "Add a test.", "Now it leaks."]


async def test_a_push_supersedes_the_running_review(site):
    site.script(held := Held(review(finding(43, "Stale."))))
    repo, old = await open_change(site)
    await held.reached()

    new = await pushed(site, repo, {"calc.py": calc(20)}, review(finding(20, "Fresh.")))

    assert [each["commit_id"] for each in await repo.reviews(1)] == [new]
    assert [(await check_of(repo, head))[0] for head in (old, new)] == ["cancelled", "success"]


async def test_an_outsiders_copy_of_a_marker_means_nothing(site):
    site.script(review(finding(43, WRONG)))
    repo, _ = await reviewed(site)
    [ours], [posted] = await repo.review_comments(1), await repo.reviews(1)
    copy = {"path": "calc.py", "line": 20, "body": ours["body"]}
    await repo.as_("outsider").review(1, posted["body"], comments=[copy])
    await repo.person.graphql(RESOLVE, id=(await threads(repo))[1]["id"])

    await pushed(site, repo, {"README.md": "# New\n"}, review())

    assert WRONG in section(site.model.requests[-1], "your open findings")


async def test_a_review_that_was_never_confirmed_is_looked_for(site):
    site.script(review(finding(43, WRONG)))
    repo, _ = await reviewed(site)
    # As a server leaves it that dies with the review on its way.
    ours = writes.update().where(writes.c.repository_id == repo.id, writes.c.kind == "review")
    await site.db.write(lambda db: db.execute(ours.values(result=sa.null())))

    await pushed(site, repo, {"README.md": "# New\n"}, review(finding(43, WRONG)))

    assert len(await repo.review_comments(1)) == 1
    assert [each.conclusion for each in await site.sessions(repo)] == ["success", "success"]
