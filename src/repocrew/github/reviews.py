"""Reviews, their inline comments, and the threads those start."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasPath, BeforeValidator, Field
from tenacity import retry_if_exception, stop_after_attempt, wait_fixed

from repocrew.github.errors import NotFound, Refused
from repocrew.github.issues import Comment
from repocrew.github.markers import Intent, with_marker
from repocrew.github.models import GHOST, Account, ApiModel, AuthoredText, Text, User
from repocrew.github.resource import Resource

ReviewEvent = Literal["COMMENT", "REQUEST_CHANGES", "APPROVE"]
Side = Literal["LEFT", "RIGHT"]

_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id isResolved path line
          comments(first: 1) { nodes { fullDatabaseId body author { __typename login } } }
        }
      }
    }
  }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"


class Review(AuthoredText):
    state: Annotated[str, AfterValidator(str.upper)]
    """APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED or PENDING."""
    commit_id: str | None


class ReviewComment(Comment):
    path: str
    line: int | None = None
    """None once the line has changed; `original_line` is where it was written."""
    original_line: int | None = None
    start_line: int | None = None
    side: Side | None = None
    diff_hunk: Text = ""
    in_reply_to_id: int | None = None
    review_id: int | None = Field(None, validation_alias="pull_request_review_id")
    thumbs_down: int = Field(0, validation_alias=AliasPath("reactions", "-1"))

    @property
    def thread_id(self) -> int:
        """The id of the thread's first comment, which replies must name."""
        return self.in_reply_to_id or self.id


class _Reaction(ApiModel):
    user: Account


class InlineComment(ApiModel):
    """A comment to be made as part of a review."""

    path: str
    line: int
    body: str
    side: Side = "RIGHT"
    start_line: int | None = None

    def fields(self) -> dict[str, Any]:
        span = {} if self.start_line is None else {"start_side": self.side}
        return self.model_dump(exclude_none=True) | span


def _restore_bot_suffix(actor: Any) -> Any:
    """GraphQL drops `[bot]` from a login, which would let a bot be taken for a person."""
    if isinstance(actor, dict) and actor.get("__typename") == "Bot":
        return User(login=actor["login"].removesuffix("[bot]") + "[bot]", type="Bot")
    return actor or GHOST


def _of_first_comment(name: str) -> AliasPath:
    return AliasPath("comments", "nodes", 0, name)


class Thread(ApiModel):
    """A review thread. `comment_id`, `body` and `author` describe its first comment."""

    id: str
    is_resolved: bool = Field(validation_alias="isResolved")
    path: str
    line: int | None
    comment_id: int | None = Field(None, validation_alias=_of_first_comment("fullDatabaseId"))
    body: Text = Field("", validation_alias=_of_first_comment("body"))
    author: Annotated[User, BeforeValidator(_restore_bot_suffix)] = Field(
        GHOST, validation_alias=_of_first_comment("author")
    )


def _of_threads(*path: str) -> AliasPath:
    return AliasPath("data", "repository", "pullRequest", "reviewThreads", *path)


class _ThreadPage(ApiModel):
    threads: list[Thread] = Field(validation_alias=_of_threads("nodes"))
    has_next: bool = Field(validation_alias=_of_threads("pageInfo", "hasNextPage"))
    cursor: str | None = Field(validation_alias=_of_threads("pageInfo", "endCursor"))


def _is_blocked_by_pending(error: BaseException) -> bool:
    return isinstance(error, Refused) and "one pending review" in error.message


class Reviews(Resource):
    async def all(self, number: int) -> list[Review]:
        """Oldest first."""
        return await self._api.get_all(f"/pulls/{number}/reviews", Review)

    async def get(self, number: int, review_id: int) -> Review:
        return await self._api.get(f"/pulls/{number}/reviews/{review_id}", Review)

    async def create(
        self,
        number: int,
        intent: Intent,
        *,
        commit_id: str,
        event: ReviewEvent,
        body: str,
        comments: Sequence[InlineComment] = (),
    ) -> Review:
        path = f"/pulls/{number}/reviews"
        inline = [comment.fields() for comment in comments]
        fields = {"commit_id": commit_id, "event": event, "body": body, "comments": inline}

        def submitted() -> AsyncIterator[Review]:
            reviews = self._api.paginate(path, Review)
            return (review async for review in reviews if review.state != "PENDING")

        retrying = self._api.http.retry_policy.retrying(
            retry=retry_if_exception(_is_blocked_by_pending),
            stop=stop_after_attempt(3),
            # The pending review may be another agent's, which GitHub is still submitting.
            wait=wait_fixed(1),
        )
        async for attempt in retrying:
            with attempt:
                if attempt.retry_state.attempt_number > 1:
                    await self._delete_pending(number)
                review = await self._post_once(path, fields, Review, intent, submitted)
        return review

    async def _delete_pending(self, number: int) -> None:
        """A request that failed half-way can leave a pending review, which blocks all others."""
        bot = (await self._context.identity()).bot_login
        for review in await self.all(number):
            if review.state == "PENDING" and review.author.login == bot:
                with suppress(NotFound, Refused):  # It was submitted or deleted meanwhile.
                    await self._api.write("DELETE", f"/pulls/{number}/reviews/{review.id}")

    async def update(self, number: int, review_id: int, body: str, *, marker: str) -> None:
        """`marker` is the one the review was made with, so that it can still be found."""
        path = f"/pulls/{number}/reviews/{review_id}"
        await self._api.write("PUT", path, {"body": with_marker(body, marker)})

    async def dismiss(self, number: int, review_id: int, message: str) -> None:
        """Safe to repeat: it succeeds if the review is already dismissed."""
        path = f"/pulls/{number}/reviews/{review_id}/dismissals"
        try:
            await self._api.write("PUT", path, {"message": message})
        except Refused as error:
            if error.status != 422 or (await self.get(number, review_id)).state != "DISMISSED":
                raise

    async def comments(self, number: int, review_id: int | None = None) -> list[ReviewComment]:
        """The pull request's inline comments, or those of one review; oldest first."""
        # A review's own listing gives only positions in the diff, not lines.
        comments = await self._api.get_all(f"/pulls/{number}/comments", ReviewComment)
        return [comment for comment in comments if review_id in (None, comment.review_id)]

    async def thumbs_down(self, comment_id: int) -> list[User]:
        """Lists the people who gave an inline comment a 👎."""
        path = f"/pulls/comments/{comment_id}/reactions"
        reactions = await self._api.get_all(path, _Reaction, {"content": "-1"})
        return [reaction.user for reaction in reactions]

    async def reply(self, number: int, comment_id: int, body: str, intent: Intent) -> ReviewComment:
        """`comment_id` must name the thread's first comment."""
        path = f"/pulls/{number}/comments"
        return await self._post_once(
            f"{path}/{comment_id}/replies",
            {"body": body},
            ReviewComment,
            intent,
            lambda: self._api.paginate(path, ReviewComment, {"since": intent.earliest}),
        )

    async def threads(self, number: int) -> list[Thread]:
        owner, _, name = self._context.full_name.partition("/")
        threads: list[Thread] = []
        cursor = None
        while True:
            response = await self._api.graphql(
                _THREADS, owner=owner, name=name, number=number, after=cursor
            )
            page = response.parse(_ThreadPage)
            threads += page.threads
            if not page.has_next:
                return threads
            cursor = page.cursor

    async def resolve(self, thread_id: str) -> None:
        await self._api.graphql(_RESOLVE, id=thread_id)
