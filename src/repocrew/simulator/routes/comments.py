"""Comments on issues and pull requests, and reactions to anything."""

from typing import Literal

from aiohttp import web

from repocrew.simulator.events import Events, changes
from repocrew.simulator.routes.issues import ISSUE, READ, WRITE
from repocrew.simulator.routing import Call, Filled, Form, Routes, no_content, reply
from repocrew.simulator.shapes import issues
from repocrew.simulator.state import IssueComment, Post, Reaction, ReviewComment, Role

route = Routes()
COMMENT = "~/issues/comments/{comment_id}"
REVIEW_COMMENT = "~/pulls/comments/{comment_id}"


class Text(Form):
    body: Filled


class NewReaction(Form):
    content: Literal["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"]


@route("issues/list-comments", f"GET {ISSUE}/comments", READ)
async def list_comments(call: Call) -> web.Response:
    return call.page(call.since(call.issue.comments), issues.comment)


@route("issues/list-comments-for-repo", "GET ~/issues/comments", READ)
async def list_all_comments(call: Call) -> web.Response:
    comments = (comment for issue in call.repo.issues.values() for comment in issue.comments)
    return call.page(call.ordered(call.since(comments), "asc"), issues.comment)


@route("issues/create-comment", f"POST {ISSUE}/comments", WRITE)
async def create_comment(call: Call) -> web.Response:
    issue, body = call.issue, call.form(Text).body
    comment = IssueComment(
        id=call.hub.next_id(), repo=issue.repo, issue=issue, user=call.user, body=body
    )
    issue.comments.append(call.hub.add(comment))
    Events(call.hub, call.user).comment("created", comment)
    return reply(issues.comment(comment), 201)


@route("issues/get-comment", f"GET {COMMENT}", READ)
async def get_comment(call: Call) -> web.Response:
    return reply(issues.comment(call.record(IssueComment, "comment_id")))


@route("issues/update-comment", f"PATCH {COMMENT}", WRITE)
async def update_comment(call: Call) -> web.Response:
    comment = call.record(IssueComment, "comment_id")
    call.require_author_or(Role.WRITE, comment)
    if edited := changes(comment, call.form(Text).given("body")):
        comment.touch()
        Events(call.hub, call.user).comment("edited", comment, changes=edited)
    return reply(issues.comment(comment))


@route("issues/delete-comment", f"DELETE {COMMENT}", WRITE)
async def delete_comment(call: Call) -> web.Response:
    comment = call.record(IssueComment, "comment_id")
    call.require_author_or(Role.WRITE, comment)
    comment.issue.comments.remove(comment)
    del call.hub.records[comment.id]
    Events(call.hub, call.user).comment("deleted", comment)
    return no_content()


def _subject(call: Call) -> Post:
    if "issue_number" in call.params:
        return call.issue
    if call.request.rel_url.parts[-4] == "pulls":
        return call.record(ReviewComment, "comment_id")
    return call.record(IssueComment, "comment_id")


@route("reactions/list-for-issue", f"GET {ISSUE}/reactions", READ)
@route("reactions/list-for-issue-comment", f"GET {COMMENT}/reactions", READ)
@route(
    "reactions/list-for-pull-request-review-comment",
    f"GET {REVIEW_COMMENT}/reactions",
    "pull_requests:read",
)
async def list_reactions(call: Call) -> web.Response:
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
async def react(call: Call) -> web.Response:
    reactions, content = _subject(call).reactions, call.form(NewReaction).content
    for reaction in reactions:
        if reaction.user is call.user and reaction.content == content:
            return reply(issues.reaction(reaction))
    reactions.append(Reaction(id=call.hub.next_id(), user=call.user, content=content))
    return reply(issues.reaction(reactions[-1]), 201)
