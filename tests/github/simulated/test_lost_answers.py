"""Every write that must not happen twice, under each way of losing its answer."""

from dataclasses import replace

import pytest

from repocrew.github import CheckReport

DROPPED = 0


@pytest.fixture(params=["comment", "reply", "review", "issue", "pull", "check"])
async def kind(request, repo, home, pull):
    """The write, and a person's listing in which it shows."""
    sha = pull.head.sha
    if request.param == "reply":
        await home.review(1, "Hm", comments=[{"path": "calc.py", "line": 2, "body": "Why?"}])
        [thread] = await home.review_comments(1)
    if request.param == "pull":
        await home.post("/git/refs", ref="refs/heads/work", sha=sha)
    return {
        "comment": (lambda it: repo.issues.comment(1, "Hi", it), lambda: home.comments(1)),
        "reply": (
            lambda it: repo.reviews.reply(1, thread["id"], "Hi", it),
            lambda: home.review_comments(1),
        ),
        "review": (
            lambda it: repo.reviews.create(1, it, commit_id=sha, event="COMMENT", body="Hi"),
            lambda: home.reviews(1),
        ),
        "issue": (lambda it: repo.issues.create("Hi", "", it), lambda: home.get("/issues")),
        "pull": (lambda it: repo.pulls.create("Hi", "", it, head="work", base="main"), home.pulls),
        "check": (
            lambda it: repo.checks.create("c", sha, CheckReport(title="Hi", summary=""), it),
            lambda: home.check_runs(sha),
        ),
    }[request.param]


@pytest.mark.parametrize(("status", "after_write"), [(502, True), (502, False), (DROPPED, True)])
async def test_it_happens_once_also_across_a_restart(kind, maintainer, intent, status, after_write):
    write, listing = kind
    before, stored = await listing(), intent()
    await maintainer.fault("POST", "^/repos/", status, after_write=after_write)
    made = await write(stored)
    assert (await write(replace(stored, maybe_sent=True))).id == made.id
    assert {each["id"] for each in await listing()} == {made.id, *(each["id"] for each in before)}


async def test_what_was_never_sent_before_a_restart_is_sent(kind, intent):
    write, listing = kind
    before = await listing()
    await write(replace(intent(), maybe_sent=True))
    assert len(await listing()) == len(before) + 1
