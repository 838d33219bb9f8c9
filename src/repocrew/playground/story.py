"""The demo's story: what people do, and what should come of it on GitHub.

To play it on any installation, let its model answer with `script.respond`, and call `tell`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from repocrew.playground import sample
from repocrew.playground.screen import BAD, GOOD, Screen
from repocrew.simulator.errors import Json
from repocrew.simulator.people import Person, Repository

# A real model may commit more often than it needs to.
MAX_APPROVALS = 5

Settle = Callable[[], Awaitable[None]]


@dataclass
class Story:
    repo: Repository
    settle: Settle
    screen: Screen
    # What should have happened, and did not.
    missed: list[str] = field(default_factory=list)

    async def triage(self) -> int:
        self.screen.heading("1. An outsider reports a bug")
        issue = await self.repo.as_("outsider").open_issue(
            "A cent goes missing", "`split(1000, 3)` gives three times 333, which is 999."
        )
        number = int(issue["number"])
        await self.settle()
        self._expect((await self.repo.get(f"/issues/{number}"))["labels"], "a label from triage")
        self._expect(await self._last_from_app(number), "a reply from triage")
        return number

    async def question(self, issue: int) -> None:
        self.screen.heading("2. The maintainer has a question")
        await self.repo.comment(issue, "/helper why?")
        await self.settle()
        self._expect(await self._last_from_app(issue), "an answer from the helper")

    async def review(self) -> None:
        self.screen.heading("3. A contributor opens a pull request")
        theirs = await self.repo.add_collaborator("contributor")
        await theirs.push("tips", {"bill.py": sample.BILL + sample.TIP}, message="Add tips")
        pull = await theirs.open_pull("tips", "Add tips", f"```python\n{sample.TIP.strip()}\n```")
        await self.settle()
        self._expect(await self.repo.review_comments(pull["number"]), "an inline finding")

    async def assignment(self, issue: int) -> Json | None:
        self.screen.heading("4. The bug is assigned to the coder")
        await self.repo.comment(issue, "/crew assign coder")
        await self.settle()
        self._expect(await self._approve_all(issue) == 1, "exactly one request for approval")
        pull = next((each for each in await self.repo.pulls() if _is_by_app(each)), None)
        self._expect(pull, "a pull request from the coder")
        if pull:
            self._expect(await self.repo.reviews(pull["number"]), "a review of the coder's work")
            await self._approve_all(pull["number"])
        return pull

    async def repair(self, pull: Json) -> None:
        self.screen.heading("5. CI runs on the coder's pull request")
        number, branch = pull["number"], pull["head"]["ref"]
        if await self._run_ci(branch):
            return
        self._expect(await self._approve_all(number) == 1, "exactly one approval of the CI fix")
        self._expect(await self._run_ci(branch), "a fix for CI")
        checks = {(run["name"], run["status"]) for run in await self.repo.check_runs(branch)}
        self._expect(("reviewer", "completed") in checks, "a review of the fix")

    async def second_round(self, issue: int, pull: Json) -> None:
        self.screen.heading("6. The maintainer asks for more")
        path = f"/pulls/{pull['number']}"
        before = (await self.repo.get(path))["head"]["sha"]
        await self.repo.comment(issue, "/coder also refuse to split a bill among zero people")
        await self.settle()
        self._expect(await self._approve_all(issue) == 1, "exactly one approval of the addition")
        after = (await self.repo.get(path))["head"]["sha"]
        self._expect(after != before, "a new commit on the same pull request")
        pulls = [each for each in await self.repo.pulls() if _is_by_app(each)]
        self._expect(len(pulls) == 1, "a single pull request from the coder")

    async def _run_ci(self, branch: str) -> bool:
        """Does what the project's workflow would."""
        changed = (await self.repo.get(f"/compare/main...{branch}"))["files"]
        passes = any(file["filename"] == "CHANGELOG.md" for file in changed)
        if passes:
            self.screen.action("CI", f"passes on {branch}", style=GOOD)
            await self.repo.finish_workflow(branch, "success", name="CI")
        else:
            self.screen.action("CI", f"fails on {branch}", sample.FAILED_LOG, style=BAD)
            await self.repo.finish_workflow(branch, "failure", sample.FAILED_LOG, name="CI")
        await self.settle()
        return passes

    async def _approve_all(self, number: int) -> int:
        """Returns the number of approvals that were needed."""
        given = 0
        while given < MAX_APPROVALS and await self._is_asked(number):
            await self.repo.comment(number, "/crew approve")
            await self.settle()
            given += 1
        return given

    async def _is_asked(self, number: int) -> bool:
        comments = filter(_is_by_app, await self.repo.comments(number))
        return any("`/crew approve`" in each["body"] for each in comments)

    async def _last_from_app(self, number: int) -> bool:
        return any(map(_is_by_app, (await self.repo.comments(number))[-1:]))

    def _expect(self, happened: object, what: str) -> None:
        if not happened:
            self.missed.append(what)


def _is_by_app(post: Json) -> bool:
    return bool(post["user"]["type"] == "Bot")


async def tell(
    maintainer: Person, settle: Settle, screen: Screen | None = None, name: str = "bill"
) -> Story:
    """Plays the story in a new repository. `settle` waits until the app has nothing to do."""
    repo = await maintainer.create_repo(name)
    await repo.push("main", sample.project(), message="Split a bill")
    story = Story(repo, settle, screen or Screen())
    issue = await story.triage()
    await story.question(issue)
    await story.review()
    if pull := await story.assignment(issue):
        await story.repair(pull)
        await story.second_round(issue, pull)
    return story
