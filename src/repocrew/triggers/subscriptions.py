"""The webhook events that an App must be sent for an agent's triggers to fire."""

from collections.abc import Collection

from repocrew.agents.trigger_options import Triggers

_NEEDS = {
    "pull_request": "pull_request",
    "issue_opened": "issues",
    "issue_closed": "issues",
    "review_feedback": "pull_request_review",
    "workflow_failure": "workflow_run",
    "release_published": "release",
    # A push is how a change to a schedule is noticed.
    "schedule": "push",
}


def subscription_warnings(triggers: Triggers, subscribed: Collection[str]) -> list[str]:
    return [
        f"`{trigger}` needs the `{event}` event, which the App is not sent. Its owner can add "
        f'`{event}` under "Permissions & events" in the App\'s settings on GitHub.'
        for trigger, event in _NEEDS.items()
        if getattr(triggers, trigger) and event not in subscribed
    ]
