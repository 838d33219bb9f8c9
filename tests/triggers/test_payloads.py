"""What the simulator does not send: the rare shapes that GitHub's schemas allow."""

import pytest

from repocrew.triggers.payloads import MalformedPayload, read_delivery
from tests.support.events import NOON

REPOSITORY = {"id": 1, "full_name": "org/calc", "default_branch": "main", "owner": {"login": "org"}}
ISSUE = {"number": 1, "title": "T", "body": None, "user": None, "updated_at": NOON.isoformat()}
PULL = ISSUE | {
    "head": {"ref": "change", "sha": "b", "repo": None},
    "base": {"ref": "main", "sha": "a", "repo": REPOSITORY},
    "requested_reviewers": [None, {"login": "stand-in"}],
    "requested_teams": [{"slug": "core"}],
}
RUN_OF_A_FORK = {"conclusion": "failure", "head_branch": "change", "head_repository": {"id": 9}}


def read(name, **payload):
    common = {"repository": REPOSITORY, "installation": {"id": 2}, "sender": {"login": "writer"}}
    return read_delivery(name, common | payload, NOON)


def test_a_deleted_author_a_deleted_fork_and_no_body():
    item = read("pull_request", action="opened", pull_request=PULL).item

    assert (item.author, item.body, item.pull.from_fork) == ("ghost", "", True)
    assert item.reviewers == ("stand-in", "org/core")


@pytest.mark.parametrize("login", ["Copilot", "Copilot[bot]"])
def test_a_bot_is_one_with_or_without_its_suffix(login):
    event = read("issues", action="opened", issue=ISSUE, sender={"login": login, "type": "Bot"})

    assert (event.actor, event.by_bot) == ("Copilot[bot]", True)


def test_a_review_without_a_time_has_that_of_its_arrival():
    review = {"id": 3, "body": None, "state": "commented", "submitted_at": None}

    assert (
        read("pull_request_review", action="submitted", pull_request=PULL, review=review).at == NOON
    )


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        ("issues", {"action": "edited", "issue": ISSUE, "changes": {"title": {"from": "t"}}}),
        ("issues", {"action": "assigned", "issue": ISSUE, "assignee": None}),
        ("issues", {"action": "unlabeled", "issue": ISSUE, "label": {"name": "go"}}),
        (
            "pull_request",
            {"action": "review_request_removed", "pull_request": PULL, "requested_team": {}},
        ),
        ("issue_comment", {"action": "deleted"}),
        ("workflow_run", {"action": "completed", "workflow_run": {"conclusion": "cancelled"}}),
        ("workflow_run", {"action": "completed", "workflow_run": RUN_OF_A_FORK}),
        ("star", {"action": "created"}),
    ],
)
def test_what_no_trigger_uses_is_no_event(name, payload):
    assert read(name, **payload) is None


@pytest.mark.parametrize(("action", "lost"), [("suspend", True), ("unsuspend", False)])
def test_a_suspension_is_as_an_uninstallation(action, lost):
    assert read("installation", action=action).uninstalled is lost


@pytest.mark.parametrize("item", [None, [], {}, ISSUE | {"number": "one"}])
def test_a_payload_of_another_shape_is_named(item):
    with pytest.raises(MalformedPayload, match="issues payload"):
        read("issues", action="opened", issue=item)
