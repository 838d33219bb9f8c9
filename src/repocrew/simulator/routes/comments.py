"""Comments on issues and pull requests, and reactions to anything."""

from typing import Literal

from aiohttp import web

from repocrew.simulator.events import apply_edits
from repocrew.simulator.routes.issues import ISSUE, READ, WRITE
from repocrew.simulator.routing import ApiCall, Form, NonBlank, Routes, no_content, reply
from repocrew.simulator.serializers import issues
from repocrew.simulator.state import AuthoredEntity, IssueComment, Reaction, Role, SimReviewComment

route = Routes()
COMMENT = "~/issues/comments/{comment_id}"
REVIEW_COMMENT = "~/pulls/comments/{comment_id}"


class CommentBody(Form):
    body: NonBlank


class NewReaction(Form):
    content: Literal["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"]


@route("issues/list-comments", f"GET {ISSUE}/comments", READ)
async def list_comments(call: ApiCall) -> web.Response:
    return call.page(call.since(call.issue.comments), issues.comment)


@route("issues/list-comments-for-repo", "GET ~/issues/comments", READ)
async def list_all_comments(call: ApiCall) -> web.Response:
    comments = (comment for issue in call.repo.issues.values() for comment in issue.comments)
    return call.page(call.ordered(call.since(comments), "asc"), issues.comment)


@route("issues/create-comment", f"POST {ISSUE}/comments", WRITE)
async def create_comment(call: ApiCall) -> web.Response:
    issue, body = call.issue, call.form(CommentBody).body
    comment = IssueComment(
        id=call.hub.next_id(), repo=issue.repo, issue=issue, user=call.user, body=body
    )
    issue.comments.append(call.hub.add(comment))
    call.events.comment("created", comment)
    return reply(issues.comment(comment), 201)


@route("issues/get-comment", f"GET {COMMENT}", READ)
async def get_comment(call: ApiCall) -> web.Response:
    return reply(issues.comment(call.record(IssueComment, "comment_id")))


@route("issues/update-comment", f"PATCH {COMMENT}", WRITE)
async def update_comment(call: ApiCall) -> web.Response:
    comment = call.record(IssueComment, "comment_id")
    call.require_author_or(Role.WRITE, comment)
    if edited := apply_edits(comment, call.form(CommentBody).given("body")):
        comment.touch()
        call.events.comment("edited", comment, changes=edited)
    return reply(issues.comment(comment))


@route("issues/delete-comment", f"DELETE {COMMENT}", WRITE)
async def delete_comment(call: ApiCall) -> web.Response:
    comment = call.record(IssueComment, "comment_id")
    call.require_author_or(Role.WRITE, comment)
    comment.issue.comments.remove(comment)
    del call.hub.records[comment.id]
    call.events.comment("deleted", comment)
    return no_content()


def _subject(call: ApiCall) -> AuthoredEntity:
    if "issue_number" in call.params:
        return call.issue
    if call.request.rel_url.parts[-4] == "pulls":
        return call.record(SimReviewComment, "comment_id")
    return call.record(IssueComment, "comment_id")


@route("reactions/list-for-issue", f"GET {ISSUE}/reactions", READ)
@route("reactions/list-for-issue-comment", f"GET {COMMENT}/reactions", READ)
@route(
    "reactions/list-for-pull-request-review-comment",
    f"GET {REVIEW_COMMENT}/reactions",
    "pull_requests:read",
)
async def list_reactions(call: ApiCall) -> web.Response:
    wanted = call.query.get("content")
    found = [each for each in _subject(call).reactions if wanted in (None, each.content)]
    return call.page(found, issues.reaction)


@route("reactions/create-for-issue", f"POST {ISSUE}/reactions", WRITE)
@route("reactions/create-for-issue-comment", f"POST {COMMENT}/reactions", WRITE)
@route(
    "reactions/create-for-pull-request-review-comment",
    f"POST {REVIEW_COMMENT}/reactions",
    "pull_requests:write",
)
async def react(call: ApiCall) -> web.Response:
    reactions, content = _subject(call).reactions, call.form(NewReaction).content
    for reaction in reactions:
        if reaction.user is call.user and reaction.content == content:
            return reply(issues.reaction(reaction))
    reactions.append(Reaction(id=call.hub.next_id(), user=call.user, content=content))
    return reply(issues.reaction(reactions[-1]), 201)
