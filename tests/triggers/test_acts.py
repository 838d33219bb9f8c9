from datetime import timedelta

import pytest

from repocrew.triggers.acts import same_act
from tests.support.events import NOON, event, post, pull

DRESSED = pull(labels=["a", "b"], assignees=["stand-in"], reviewers=["org/team"])
OPENED = event("opened", item=DRESSED)
LABELLED = event("labeled", item=DRESSED, subject="a")
REQUESTED = event("review_requested", item=DRESSED, subject="org/team")


def inline(comment_id, review_id, kind="posted"):
    return event(kind, post=post(kind="review_comment", id=comment_id, review_id=review_id))


def changed(happened, **facts):
    return happened.model_copy(update=facts)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (OPENED, LABELLED),
        (OPENED, REQUESTED),
        (OPENED, event("assigned", item=DRESSED, subject="stand-in")),
        (LABELLED, changed(LABELLED, subject="b", at=NOON + timedelta(seconds=2))),
        (event("ready_for_review", item=DRESSED), REQUESTED),
        (inline(1, 7), inline(2, 7)),
        (inline(1, 7), event("posted", post=post(kind="review", id=7, review_id=7))),
        (inline(1, 7), inline(1, 7, "edited")),
    ],
)
def test_one_act_in_either_order(one, other):
    assert same_act(one, other)
    assert same_act(other, one)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (event("opened", item=pull()), LABELLED),
        (OPENED, changed(LABELLED, actor="writer")),
        (OPENED, changed(LABELLED, at=NOON + timedelta(minutes=1))),
        (LABELLED, LABELLED),
        (LABELLED, event("ready_for_review", item=DRESSED)),
        (OPENED, event("synchronize", item=DRESSED)),
        (event("synchronize", item=pull()), event("synchronize", item=pull(head_sha="c"))),
        (event("posted", post=post(id=1)), event("posted", post=post(id=2))),
        (event("opened", post=post(kind="issue")), event("posted", post=post())),
        (inline(1, 7), inline(2, 8)),
        (inline(1, 7), inline(2, 7, "edited")),
    ],
)
def test_two_acts(first, second):
    assert not same_act(first, second)
