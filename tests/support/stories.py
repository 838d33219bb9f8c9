"""Scripted review and fix scenarios, of which many can run at once while faults occur."""

import asyncio
import contextlib
import re

from repocrew.github import marker_of
from repocrew.simulator.model import call, say
from repocrew.store.database import DatabaseUnavailable
from tests.support.site import PATIENCE_SECONDS, Held, agent, bot_comments, eventually, is_minimized

RIGHT = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a - b\n"


class Stories:
    """Scripts the site's model, which picks a story's replies by the title in the prompt."""

    def __init__(self, site):
        self._site = site
        self._by_title = {}
        site.model.respond = self._respond

    async def new(self, kind):
        story = kind(self._site, self)
        await story.prepare()
        self._by_title[story.title] = story
        return story

    async def _respond(self, request):
        story = self._by_title[re.search(r"Story \d+", request.prompt)[0]]
        story.model_calls += 1
        reply = story.replies[request.turn]
        if isinstance(reply, Held):
            reply.asked.set()
            await reply.released.wait()
            return reply.reply
        return reply


class Story:
    def __init__(self, site, stories):
        self.site = site
        self.stories = stories
        self.replies = list(self.REPLIES)
        self.model_calls = 0

    @property
    def title(self):
        return f"Story {self.repo.id}"

    def hold(self, turn):
        self.replies[turn] = Held(self.replies[turn])
        return self.replies[turn]

    async def reach(self, *states):
        async def is_there():
            with contextlib.suppress(DatabaseUnavailable):
                return any(each.state in states for each in await self.site.sessions(self.repo))

        # This wait spans a whole test, so the timeout of `eventually` is too short.
        async with asyncio.timeout(10 * PATIENCE_SECONDS):
            while not await is_there():
                await asyncio.sleep(0.25)

    async def check(self, *, repeated_calls):
        """Assert that everything happened exactly once."""
        ended = [(s.conclusion, s.reason) for s in await self.site.sessions(self.repo)]
        assert [conclusion for conclusion, _ in ended] == ["success"], ended
        assert 0 <= self.model_calls - len(self.REPLIES) <= repeated_calls
        comments = await bot_comments(self.repo, 1)
        assert len(set(map(marker_of, comments))) == len(comments), comments
        await self.check_github(comments)


class Review(Story):
    FINDING = {"path": "calc.py", "line": 2, "body": "This subtracts."}  # noqa: RUF012
    REPLIES = (
        call("read_file", path="calc.py"),
        call("submit_review", body="One defect.", comments=[FINDING]),
    )

    async def prepare(self):
        reviewer = agent(kind="review", review="quick", triggers="{pull_request: [opened]}")
        self.repo = await self.site.repo({"calc.py": RIGHT}, reviewer=reviewer)
        self.head = await self.repo.push("change", {"calc.py": WRONG})

    async def play(self):
        await self.repo.open_pull("change", self.title)
        await self.reach("completed")

    async def first_answer(self):
        """Return the status with which the server first answered the pull request's delivery."""

        def answered():
            return [
                attempt
                for attempt in self.site.simulator.attempts
                if attempt.delivery.repository_id == self.repo.id
                if attempt.delivery.event == "pull_request" and attempt.status is not None
            ]

        return (await eventually(answered, "an answer to the delivery"))[0].status

    async def check_github(self, comments):
        assert comments == []
        assert len(await self.repo.reviews(1)) == len(await self.repo.review_comments(1)) == 1
        assert [run["conclusion"] for run in await self.repo.check_runs(self.head)] == ["success"]


class Fix(Story):
    REPLIES = (
        call("edit_file", path="calc.py", old="a - b", new="a + b"),
        call("commit", message="Add instead of subtracting"),
        call("open_pull_request", title="Fix add", body="It subtracted."),
        say("It adds again."),
    )

    async def prepare(self):
        coder = agent(kind="code", approval="diffs")
        self.repo = await self.site.repo({"calc.py": WRONG}, coder=coder)

    async def play(self):
        await self.ask()
        await self.approve()

    async def ask(self):
        await self.repo.open_issue(self.title)
        self.mention = await self.repo.comment(1, "@coder please fix this")
        await self.reach("waiting_approval", "completed")

    async def approve(self):
        await self.repo.comment(1, "/crew approve")
        await self.reach("completed")

    async def check_github(self, comments):
        [pull] = await self.repo.pulls("all")
        assert len(await self.repo.get(f"/pulls/{pull['number']}/commits")) == 1
        assert len(await self.repo.branches()) == 2
        assert await self.repo.read("calc.py", pull["head"]["sha"]) == RIGHT.encode()
        assert len(await self.repo.reactions(self.mention["id"])) == 1
        for once in ("+    return a + b", "It adds again."):
            assert sum(once in comment for comment in comments) == 1, comments
        assert not any("Waiting for approval" in comment for comment in comments), comments
        [request] = [c for c in await self.repo.comments(1) if "+    return a + b" in c["body"]]
        assert await is_minimized(self.site, request)
