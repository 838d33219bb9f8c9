"""Reviews of pull requests."""

from typing import Literal

from aiohttp import web
from pydantic import Field

from repocrew.simulator import anchors
from repocrew.simulator.errors import not_found, unprocessable
from repocrew.simulator.events import apply_edits
from repocrew.simulator.routes.pulls import PULL, READ, WRITE
from repocrew.simulator.routing import ApiCall, Body, Form, NonBlank, Routes, reply
from repocrew.simulator.serializers import pulls
from repocrew.simulator.state import (
    CommentAnchor,
    Role,
    SimReview,
    SimReviewComment,
    SimThread,
    now,
)

route = Routes()
REVIEW = f"{PULL}/reviews/{{review_id}}"
STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}

Verdict = Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"]


class NewReview(Form):
    commit_id: str = ""
    body: Body = ""
    event: Verdict | None = None
    comments: list[anchors.NewInlineComment] = Field(default_factory=list)


class ReviewSubmission(Form):
    event: Verdict
    body: Body = ""


class ReviewEdit(Form):
    body: NonBlank


class Dismissal(Form):
    message: NonBlank
    event: Literal["DISMISS"] = "DISMISS"


def is_visible(call: ApiCall, review: SimReview) -> bool:
    return review.state != "PENDING" or review.user is call.caller.account


async def new_thread(call: ApiCall, anchor: CommentAnchor) -> SimThread:
    current = await anchors.follow(call.pull, anchor)
    return SimThread(id=call.hub.next_id(), pull=call.pull, original=anchor, current=current)


def draft(
    call: ApiCall, commit_id: str, body: str, comments: list[tuple[SimThread, str]]
) -> SimReview:
    hub, pull = call.hub, call.pull
    if any(review.state == "PENDING" and review.user is call.user for review in pull.reviews):
        raise unprocessable("User can only have one pending review per pull request")
    review = SimReview(
        id=hub.next_id(),
        repo=pull.repo,
        pull=pull,
        user=call.user,
        body=body,
        state="PENDING",
        commit_id=commit_id,
    )
    pull.reviews.append(hub.add(review))
    for thread, text in comments:
        comment = SimReviewComment(
            id=hub.next_id(),
            repo=pull.repo,
            user=call.user,
            body=text,
            review=review,
            thread=thread,
        )
        hub.add(thread).comments.append(hub.add(comment))
        pull.review_comments.append(comment)
    return review


def submit(call: ApiCall, review: SimReview, verdict: str) -> None:
    review.state, review.created_at = STATES[verdict], now()
    if review.user in review.pull.requested_reviewers:
        review.pull.requested_reviewers.remove(review.user)
    call.events.review("submitted", review)
    for comment in _comments(review):
        call.events.review_comment("created", comment)


def _comments(review: SimReview) -> list[SimReviewComment]:
    return [comment for comment in review.pull.review_comments if comment.review is review]


def _check_verdict(call: ApiCall, verdict: str, *, says_something: bool) -> None:
    if verdict != "COMMENT" and call.pull.user is call.user:
        act = "approve" if verdict == "APPROVE" else "request changes on"
        raise unprocessable(f"Review Can not {act} your own pull request")
    if verdict != "APPROVE" and not says_something:
        raise unprocessable("Review You need to leave a comment indicating the requested changes.")


def _review(call: ApiCall) -> SimReview:
    review = call.record(SimReview, "review_id")
    if review.pull is not call.pull or not is_visible(call, review):
        raise not_found()
    return review


@route("pulls/create-review", f"POST {PULL}/reviews", WRITE)
async def create_review(call: ApiCall) -> web.Response:
    form = call.form(NewReview)
    if form.event:
        _check_verdict(call, form.event, says_something=bool(form.body.strip() or form.comments))
    commit_id = form.commit_id or call.pull.comparison.head_sha
    diff = await anchors.diff_at(call.pull, commit_id)
    comments = [
        (await new_thread(call, anchors.anchor(diff, commit_id, comment)), comment.body)
        for comment in form.comments
    ]
    review = draft(call, commit_id, form.body, comments)
    if form.event:
        submit(call, review, form.event)
    return reply(pulls.review(review))


@route("pulls/submit-review", f"POST {REVIEW}/events", WRITE)
async def submit_review(call: ApiCall) -> web.Response:
    review, form = _review(call), call.form(ReviewSubmission)
    if review.state != "PENDING":
        raise unprocessable("Can not submit a non-pending pull request review")
    body = form.body or review.body
    _check_verdict(call, form.event, says_something=bool(body or _comments(review)))
    review.body = body
    submit(call, review, form.event)
    return reply(pulls.review(review))


@route("pulls/list-reviews", f"GET {PULL}/reviews", READ)
async def list_reviews(call: ApiCall) -> web.Response:
    return call.page([each for each in call.pull.reviews if is_visible(call, each)], pulls.review)


@route("pulls/get-review", f"GET {REVIEW}", READ)
async def get_review(call: ApiCall) -> web.Response:
    return reply(pulls.review(_review(call)))


@route("pulls/update-review", f"PUT {REVIEW}", WRITE)
async def update_review(call: ApiCall) -> web.Response:
    review = _review(call)
    call.require_author_or(Role.WRITE, review)
    edited = apply_edits(review, call.form(ReviewEdit).given("body"))
    if edited and review.state != "PENDING":
        call.events.review("edited", review, changes=edited)
    return reply(pulls.review(review))


@route("pulls/delete-pending-review", f"DELETE {REVIEW}", WRITE)
async def delete_pending_review(call: ApiCall) -> web.Response:
    review = _review(call)
    if review.state != "PENDING":
        raise unprocessable("Can not delete a non-pending pull request review")
    for comment in _comments(review):
        review.pull.review_comments.remove(comment)
        del call.hub.records[comment.id]
    review.pull.reviews.remove(review)
    del call.hub.records[review.id]
    return reply(pulls.review(review))


@route("pulls/list-comments-for-review", f"GET {REVIEW}/comments", READ)
async def list_comments_of_review(call: ApiCall) -> web.Response:
    return call.page(_comments(_review(call)), pulls.review_comment)


@route("pulls/dismiss-review", f"PUT {REVIEW}/dismissals", WRITE, Role.WRITE)
async def dismiss_review(call: ApiCall) -> web.Response:
    review = _review(call)
    call.form(Dismissal)
    if review.state not in ("APPROVED", "CHANGES_REQUESTED"):
        raise unprocessable(f"Can not dismiss a {review.state.lower()} pull request review")
    review.state = "DISMISSED"
    call.events.review("dismissed", review)
    return reply(pulls.review(review))
