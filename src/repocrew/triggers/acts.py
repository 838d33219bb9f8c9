"""One act of a person can cause several deliveries. This tells when two events are one act."""

from datetime import timedelta

from repocrew.triggers.events import Event

# GitHub stamps the deliveries of one form submission up to a few seconds apart.
SAME_MOMENT = timedelta(seconds=5)

_DETAILS = {"labeled", "assigned", "review_requested"}
# The events that can come along with each event. Leaving draft requests the code owners' review.
_COMES_WITH = {
    **dict.fromkeys(["opened", *_DETAILS], _DETAILS),
    "ready_for_review": {"review_requested"},
}


def same_act(first: Event, second: Event) -> bool:
    """`first` is the event that was dispatched first, which need not have happened first."""
    if first.run and second.run:
        return first.run.head_sha == second.run.head_sha
    if first.post and second.post:
        if (first.post.kind, first.post.id) == (second.post.kind, second.post.id):
            return True
        in_a_review = first.kind == second.kind == "posted" and first.post.review_id is not None
        return in_a_review and first.post.review_id == second.post.review_id
    if first.pull and second.pull and first.kind == second.kind == "synchronize":
        return first.pull.head_sha == second.pull.head_sha and first.at == second.at
    if first.actor != second.actor or abs(first.at - second.at) > SAME_MOMENT:
        return False
    return _includes(first, second) or (second.kind not in _DETAILS and _includes(second, first))


def _includes(whole: Event, part: Event) -> bool:
    """Whether the item in `whole` already shows the label, assignee or reviewer of `part`."""
    item = whole.item
    if item is None or part.kind not in _COMES_WITH.get(whole.kind, ()):
        return False
    if (whole.kind, whole.subject) == (part.kind, part.subject):
        return False  # The same thing was removed and added again.
    shown = {"labeled": item.labels, "assigned": item.assignees, "review_requested": item.reviewers}
    return part.subject in shown[part.kind]
