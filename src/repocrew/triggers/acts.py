"""One act of a person can cause several deliveries. This tells when two events are one act."""

from datetime import timedelta

from repocrew.triggers.events import Event

# GitHub stamps the deliveries of one form submission up to a few seconds apart.
SAME_MOMENT = timedelta(seconds=5)


def same_act(first: Event, second: Event) -> bool:
    if first.run and second.run:
        return first.run.head_sha == second.run.head_sha
    if first.post and second.post:
        return _same_post(first, second)
    if first.pull and second.pull and first.kind == second.kind == "synchronize":
        return first.pull.head_sha == second.pull.head_sha and first.at == second.at
    if first.actor != second.actor or abs(first.at - second.at) > SAME_MOMENT:
        return False
    return _already_shows(first, second) or (
        second.kind == "opened" and _already_shows(second, first)
    )


def _same_post(first: Event, second: Event) -> bool:
    assert first.post and second.post
    if (first.post.kind, first.post.id) == (second.post.kind, second.post.id):
        return True
    both_new = first.kind == second.kind == "posted"
    return (
        both_new
        and first.post.review_id is not None
        and (first.post.review_id == second.post.review_id)
    )


def _already_shows(whole: Event, part: Event) -> bool:
    """Whether the item in `whole` already had the label or assignee that `part` reports."""
    if whole.item is None or whole.kind not in {"opened", "labeled", "assigned"}:
        return False
    if (whole.kind, whole.subject) == (part.kind, part.subject):
        return False
    if part.kind == "labeled":
        return part.subject in whole.item.labels
    return part.kind == "assigned" and part.subject in whole.item.assignees
