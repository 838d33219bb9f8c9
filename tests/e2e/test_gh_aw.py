"""A file of GitHub Agentic Workflows keeps to the limits of its `safe-outputs`."""

from repocrew.simulator.model import call, say
from tests.support.site import bot_comments

WORKFLOW = """---
on: /helper
safe-outputs: {add-comment: {max: 2, target: 2}, create-issue: }
---
Answer.
"""


async def test_max_and_target_are_enforced(site):
    site.script(
        [call("post_comment", body=f"On {n}.", number=n) for n in (3, 2, 1)],
        call("post_comment", body="One too many."),
        [call("create_issue", title=title) for title in ("First", "Second")],
        say("On 1."),
    )
    repo = await site.repo({".github/agents/helper.md": WORKFLOW})
    for title in "abc":
        await repo.open_issue(title)

    await repo.comment(1, "/helper go")
    await site.idle()

    refused = [each.startswith("Error: ") for each in site.model.requests[-1].results]
    assert refused == [True, False, False, True, False, True]
    assert [len(await bot_comments(repo, number)) for number in (1, 2, 3)] == [1, 1, 0]
    assert len(await repo.get("/issues")) == 3 + 1
