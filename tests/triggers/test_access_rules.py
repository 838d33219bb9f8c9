import pytest

from repocrew.triggers.access import ROLES, access_objection
from tests.support.events import definition, issue

LABELLED = {"on": "label", "label": "ok"}


@pytest.mark.parametrize(
    ("rule", "trigger", "lowest"),
    [
        *((None, trigger, "none") for trigger in ("pull_request", "issue_opened", "labels")),
        *(
            (None, trigger, "write")
            for trigger in ("mention", "issue_assigned", "review_requested")
        ),
        (None, "review_feedback", "write"),
        ("off", "pull_request", None),
        ("everyone", "issue_assigned", "none"),
        ({"on": "role", "min": "read"}, "mention", "read"),
        ({"on": "role", "min": "admin"}, "pull_request", "admin"),
        (LABELLED, "pull_request", "none"),
        (LABELLED, "mention", "write"),
        (LABELLED | {"label": "other"}, "pull_request", None),
    ],
)
def test_the_lowest_role_that_may_start_an_agent(rule, trigger, lowest):
    agent, item = definition(trigger=rule), issue(labels=["OK"])

    admitted = tuple(role for role in ROLES if not access_objection(agent, trigger, role, item))

    assert admitted == (ROLES[ROLES.index(lowest) :] if lowest else ())


def test_a_label_rule_admits_nothing_without_an_item():
    assert access_objection(definition(trigger=LABELLED), "api", "admin", None)
