"""A pull request with known hunks, for tests of reviews."""

from repocrew.simulator.model import call
from tests.support.site import agent

TRIGGERS = "{pull_request: [opened, synchronize], mention: true}"


def reviewer(**header):
    return agent(kind="review", triggers=TRIGGERS, **header)


def calc(*changed, above=""):
    """Return 60 lines with the given ones changed. Changing line 43 makes the hunk 40-46."""
    lines = (f"v{n} = {'wrong' if n in changed else 'right'}({n})\n" for n in range(1, 61))
    return above + "".join(lines)


def finding(line, body, path="calc.py", **more):
    return {"path": path, "line": line, "body": body, **more}


def review(*findings, body="Summary.", **more):
    return call("submit_review", body=body, comments=list(findings), **more)


async def open_change(site, files=None, *, branch="change", **agents):
    """Open pull request #1, by default changing lines 20 and 43. Return repository and head."""
    repo = await site.repo({"calc.py": calc()}, **(agents or {"reviewer": reviewer()}))
    head = await repo.push(branch, files or {"calc.py": calc(20, 43)})
    await repo.open_pull(branch)
    return repo, head


async def reviewed(site, files=None, **options):
    opened = await open_change(site, files, **options)
    await site.idle()
    return opened


async def check_of(repo, head):
    """Return the conclusion and the text of a commit's only check run."""
    [check] = await repo.check_runs(head)
    return check["conclusion"], f"{check['output']['title']}\n{check['output']['summary']}"


async def asked(site, header=None, *, files=None, question="@helper why?"):
    """Mention a chat agent on a new issue, #1, and wait. Return the repository."""
    repo = await site.repo(files, helper=agent(**{"kind": "chat", **(header or {})}))
    await repo.open_issue("A question")
    await repo.comment(1, question)
    await site.idle()
    return repo
