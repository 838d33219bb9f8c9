"""The scripted model of the demo. The real app runs its tool calls."""

import re
from collections.abc import Sequence

from repocrew.simulator.model import Call, ModelRequest, Reply, call, say

TRIAGE = (
    call("search_code", pattern="def split"),
    call("update_issue", add_labels=["bug"]),
    say(
        "Thank you for the clear example. The shares should add up to the bill, so this is a bug. "
        "The likely place is `split` in `bill.py`."
    ),
)
EXPLANATION = (
    call("read_file", path="bill.py"),
    say(
        "`bill.py:6` gives everyone `cents // people`, which rounds down, and nobody gets the "
        "remainder: 1000 // 3 is 333, and 3 * 333 is 999."
    ),
)
TIP_REVIEW = (
    call(
        "submit_review",
        event="REQUEST_CHANGES",
        body="The tip comes out a hundred times too large.",
        comments=[
            {
                "path": "bill.py",
                "line": 11,
                "body": "`with_tip(1000, 15)` gives 16000 cents instead of 1150.",
                "severity": "critical",
                "suggestion": "    return cents + cents * percent // 100",
            }
        ],
    ),
)
TIP_CHECK = (
    call("find_definition", name="with_tip"),
    call("judge_findings", verdicts=[{"finding": 1, "keep": True, "reason": "It is not divided."}]),
)
FIX = (
    call("read_file", path="test_bill.py"),
    call(
        "edit_file",
        path="test_bill.py",
        old="[300, 300, 300])\n",
        new="[300, 300, 300])\n\n"
        "    def test_no_cent_is_lost(self):\n"
        "        self.assertEqual(split(1000, 3), [334, 333, 333])\n",
    ),
    call("run_command", command="python -m unittest"),
    call(
        "edit_file",
        path="bill.py",
        old="    return [cents // people] * people",
        new="    share, left = divmod(cents, people)\n"
        "    return [share + 1] * left + [share] * (people - left)",
    ),
    call("run_command", command="python -m unittest"),
    call("commit", message="Hand out the cents that are left over"),
    call(
        "open_pull_request",
        title="Hand out the cents that are left over",
        body="`split` dropped the remainder. Now the first people each pay one cent more.",
    ),
    say("The fix is in the pull request, with a test for this example."),
)
FIX_REVIEW = (call("submit_review", body="No findings: the shares now add up to the bill."),)
SECOND_REVIEW = (call("submit_review", body="The changelog entry is right. Nothing new."),)
THIRD_REVIEW = (call("submit_review", body="The new check and its message are right."),)
CI_FIX = (
    call("read_file", path="CHANGELOG.md"),
    call("edit_file", path="CHANGELOG.md", old="- Split", new="- Lose no cent.\n- Split"),
    call("commit", message="Note the fix in the changelog"),
    say("CI wants an entry in `CHANGELOG.md`, and now has one."),
)
SECOND_ROUND = (
    call(
        "edit_file",
        path="bill.py",
        old="    share, left",
        new='    if people < 1:\n        raise ValueError("Someone has to pay.")\n    share, left',
    ),
    call("run_command", command="python -m unittest"),
    call("commit", message="Refuse a bill that nobody pays"),
    call(
        "update_pull_request",
        title="Hand out the cents that are left over, and refuse zero people",
        body="`split` dropped the remainder. Now the first people each pay one cent more. "
        "It also raises `ValueError` for fewer than one person.",
    ),
    say("`split` now raises `ValueError` for zero people. It is in the same pull request."),
)


def respond(request: ModelRequest) -> Reply:
    """Skips calls of tools that are not offered, such as `run_command` without a sandbox."""
    replies = [
        reply
        for reply in _script_for(request)
        if not isinstance(reply, Call) or reply.name in request.tool_names
    ]
    return replies[min(request.turn, len(replies) - 1)]


def _script_for(request: ModelRequest) -> Sequence[Reply]:
    agent = re.match(r"You are ([\w-]+)", request.system)
    match agent and agent[1]:
        case "triage":
            return TRIAGE
        case "helper":
            return EXPLANATION
        case "reviewer" if "judge_findings" in request.tool_names:
            return TIP_CHECK
        case "reviewer" if "Someone has to pay" in request.prompt:
            return THIRD_REVIEW
        case "reviewer" if "Lose no cent" in request.prompt:
            return SECOND_REVIEW
        case "reviewer":
            return TIP_REVIEW if "with_tip" in request.prompt else FIX_REVIEW
        case _ if "zero people" in request.prompt:
            return SECOND_ROUND
        case _ if "CI failed" in request.prompt:
            return CI_FIX
        case _:
            return FIX
