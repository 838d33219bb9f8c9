import pytest

from repocrew.github import InlineComment, Refused

FINDING = InlineComment(path="calc.py", start_line=2, line=3, body="Shouting")


@pytest.fixture
def submit(repo, pull, intent):
    def submit(*comments, event="COMMENT"):
        return repo.reviews.create(
            1, intent(), commit_id=pull.head.sha, event=event, body="Notes", comments=comments
        )

    return submit


async def test_a_review_is_made_edited_and_dismissed(repo, pull, submit):
    made = await submit(event="REQUEST_CHANGES")
    assert (made.state, made.commit_id) == ("CHANGES_REQUESTED", pull.head.sha)
    await repo.reviews.update(1, made.id, "Better notes", marker="s1.0")
    for _ in range(2):
        await repo.reviews.dismiss(1, made.id, "Stale")
    [review] = await repo.reviews.all(1)
    assert (review.state, review.marker("repocrew[bot]")) == ("DISMISSED", "s1.0")
    assert review.body.startswith("Better notes")
    assert await repo.reviews.get(1, made.id) == review


async def test_what_cannot_be_dismissed_is_refused(repo, submit):
    with pytest.raises(Refused):
        await repo.reviews.dismiss(1, (await submit()).id, "Stale")


async def test_a_comment_outside_the_diff_is_refused_with_the_reason(submit):
    with pytest.raises(Refused, match=r"(?i)line") as refusal:
        await submit(InlineComment(path="calc.py", line=90, body="Where?"))
    assert refusal.value.status == 422


async def test_a_thread_is_answered_and_resolved(repo, home, submit, intent):
    review = await submit(FINDING)
    await home.review(1, "Mine", comments=[{"path": "calc.py", "line": 2, "body": "Theirs"}])
    [finding] = await repo.reviews.comments(1, review.id)
    assert (finding.start_line, finding.line, finding.side) == (2, 3, "RIGHT")
    reply = await repo.reviews.reply(1, finding.id, "Fixed", intent())
    assert (reply.in_reply_to_id, len(await repo.reviews.comments(1))) == (finding.id, 3)
    await repo.reviews.resolve((await repo.reviews.threads(1))[0].id)
    ours, theirs = await repo.reviews.threads(1)
    assert (ours.comment_id, ours.body, ours.line) == (finding.id, "Shouting", 3)
    assert (ours.author.login, ours.is_resolved) == ("repocrew[bot]", True)
    assert (theirs.author.login, theirs.is_resolved) == ("maintainer", False)


async def test_threads_and_comments_are_paged(repo, submit):
    await submit(*[InlineComment(path="calc.py", line=2, body=str(n)) for n in range(101)])
    expected = [str(number) for number in range(101)]
    assert [thread.body for thread in await repo.reviews.threads(1)] == expected
    assert [comment.body for comment in await repo.reviews.comments(1)] == expected
