"""Single comments on a pull request's diff. Each new one makes a review of its own."""

from typing import Literal

from aiohttp import web

from repocrew.simulator import anchors
from repocrew.simulator.errors import invalid, not_found
from repocrew.simulator.events import apply_edits
from repocrew.simulator.routes import reviews
from repocrew.simulator.routes.comments import REVIEW_COMMENT, CommentBody
from repocrew.simulator.routes.pulls import PULL, READ, WRITE
from repocrew.simulator.routing import ApiCall, Routes, no_content, reply
from repocrew.simulator.serializers import pulls
from repocrew.simulator.state import CommentAnchor, Role, SimReviewComment, SimThread

route = Routes()


class NewComment(anchors.NewInlineComment):
    path: str = ""
    commit_id: str = ""
    in_reply_to: int = 0
    subject_type: Literal["line", "file"] = "line"


def _post(call: ApiCall, thread: SimThread, commit_id: str, body: str) -> web.Response:
    reviews.submit(call, reviews.draft(call, commit_id, "", [(thread, body)]), "COMMENT")
    return reply(pulls.review_comment(thread.comments[-1]), 201)


def _reply_to(call: ApiCall, comment_id: int | str, body: str) -> web.Response:
    parent = call.hub.get(SimReviewComment, comment_id)
    if parent.thread.pull is not call.pull:
        raise not_found()
    if parent is not parent.thread.comments[0]:
        raise invalid(
            "PullRequestReviewComment", "in_reply_to", "Replies to replies are not supported"
        )
    return _post(call, parent.thread, call.pull.comparison.head_sha, body)


def _comment(call: ApiCall) -> SimReviewComment:
    comment = call.record(SimReviewComment, "comment_id")
    if not reviews.is_visible(call, comment.review):
        raise not_found()
    if call.request.method != "GET":
        call.require_author_or(Role.WRITE, comment)
    return comment


@route("pulls/list-review-comments", f"GET {PULL}/comments", READ)
async def list_comments(call: ApiCall) -> web.Response:
    published = [each for each in call.pull.review_comments if each.review.state != "PENDING"]
    return call.page(call.ordered(call.since(published), "asc"), pulls.review_comment)


@route("pulls/create-review-comment", f"POST {PULL}/comments", WRITE)
async def create_comment(call: ApiCall) -> web.Response:
    form = call.form(NewComment)
    if form.in_reply_to:
        return _reply_to(call, form.in_reply_to, form.body)
    diff = await anchors.diff_at(call.pull, form.commit_id)
    if form.subject_type == "file":
        anchor = CommentAnchor(form.commit_id, anchors.changed_file(diff, form.path).path)
    else:
        anchor = anchors.anchor(diff, form.commit_id, form)
    return _post(call, await reviews.new_thread(call, anchor), form.commit_id, form.body)


@route(
    "pulls/create-reply-for-review-comment", f"POST {PULL}/comments/{{comment_id}}/replies", WRITE
)
async def create_reply(call: ApiCall) -> web.Response:
    return _reply_to(call, call.params["comment_id"], call.form(CommentBody).body)


@route("pulls/get-review-comment", f"GET {REVIEW_COMMENT}", READ)
async def get_comment(call: ApiCall) -> web.Response:
    return reply(pulls.review_comment(_comment(call)))


@route("pulls/update-review-comment", f"PATCH {REVIEW_COMMENT}", WRITE)
async def update_comment(call: ApiCall) -> web.Response:
    comment = _comment(call)
    if edited := apply_edits(comment, call.form(CommentBody).given("body")):
        comment.touch()
        call.events.review_comment("edited", comment, changes=edited)
    return reply(pulls.review_comment(comment))


@route("pulls/delete-review-comment", f"DELETE {REVIEW_COMMENT}", WRITE)
async def delete_comment(call: ApiCall) -> web.Response:
    comment = _comment(call)
    call.events.review_comment("deleted", comment)
    comment.thread.comments.remove(comment)
    comment.thread.pull.review_comments.remove(comment)
    del call.hub.records[comment.id]
    if not comment.thread.comments:
        del call.hub.records[comment.thread.id]
    return no_content()
