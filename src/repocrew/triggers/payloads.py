"""Webhook payloads become events. A delivery that no trigger could use becomes None."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from repocrew.triggers.events import (
    AccessChange,
    Event,
    Item,
    Post,
    Pull,
    Release,
    Repository,
    WorkflowRun,
)
from repocrew.triggers.near_misses import names_anywhere_in

Payload = dict[str, Any]
# An event's fields beyond its actor and repository.
Details = dict[str, Any] | None

FAILED_RUNS = {"failure", "timed_out", "startup_failure"}
PLAIN_ACTIONS = {"opened", "reopened", "synchronize", "ready_for_review", "closed"}


class MalformedPayload(ValueError):
    pass


def read_delivery(name: str, payload: Payload, now: datetime) -> Event | AccessChange | None:
    try:
        if name in {"installation", "installation_repositories"}:
            return _access_change(payload)
        details = _READERS[name](payload) if name in _READERS else None
        if details is None:
            return None
        common = {"actor": _actor(payload["sender"]), "repository": _repository(payload)}
        return Event.model_validate({"at": now, **common, **details})
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise MalformedPayload(f"This is not a {name} payload: {error!r}") from error


def _access_change(payload: Payload) -> AccessChange:
    installation = payload["installation"]
    return AccessChange(
        installation_id=installation["id"],
        owner=(installation.get("account") or {}).get("login", "").lower(),
        uninstalled=payload["action"] in {"deleted", "suspend"},
        removed_repositories=tuple(each["id"] for each in payload.get("repositories_removed", [])),
        installed=payload["action"] in {"created", "unsuspend"},
        added_repositories=tuple(
            each["full_name"] for each in payload.get("repositories_added", [])
        ),
    )


def _repository(payload: Payload) -> Repository:
    return Repository(**payload["repository"], installation_id=payload["installation"]["id"])


def _login(user: Payload | None) -> str:
    return str(user["login"]) if user else "ghost"


def _actor(sender: Payload | None) -> str:
    """We recognise bots by the `[bot]` suffix, which GitHub leaves off Copilot's login."""
    is_bot = sender is not None and sender.get("type") == "Bot"
    return f"{_login(sender).removesuffix('[bot]')}[bot]" if is_bot else _login(sender)


def _item(raw: Payload) -> Item:
    return Item(
        number=raw["number"],
        is_pull="head" in raw or "pull_request" in raw,
        title=raw["title"],
        body=raw.get("body") or "",
        author=_login(raw.get("user")),
        open=raw.get("state", "open") == "open",
        labels=tuple(label["name"] for label in raw.get("labels") or []),
        assignees=tuple(_login(user) for user in raw.get("assignees") or []),
        reviewers=_reviewers(raw),
        pull=_pull(raw) if "head" in raw else None,
    )


def _reviewers(raw: Payload) -> tuple[str, ...]:
    requested = [*(raw.get("requested_reviewers") or []), *(raw.get("requested_teams") or [])]
    return tuple(_reviewer(each, raw) for each in requested if each)


def _reviewer(who: Payload, pull: Payload) -> str:
    if "login" in who:
        return _login(who)
    return f"{pull['base']['repo']['owner']['login']}/{who['slug']}"


def _pull(raw: Payload) -> Pull:
    head, base = raw["head"], raw["base"]
    return Pull(
        head_ref=head["ref"],
        head_sha=head["sha"],
        base_ref=base["ref"],
        base_sha=base["sha"],
        draft=raw.get("draft", False),
        from_fork=not head.get("repo") or head["repo"]["id"] != base["repo"]["id"],
        changed_files=raw.get("changed_files", 0),
        merged=bool(raw.get("merged")),
    )


def _body_before_edit(payload: Payload) -> str | None:
    change = (payload.get("changes") or {}).get("body")
    return (change.get("from") or "") if change else None


def _item_event(payload: Payload) -> Details:
    action = payload["action"]
    raw = payload.get("pull_request") or payload["issue"]
    item = _item(raw)
    details = {"kind": action, "item": item, "at": raw["updated_at"]}
    if action in {"opened", "edited"} and not item.is_pull:
        return _with_post(payload, details, kind="issue", id=item.number, body=item.body)
    if action == "edited" and "base" in (payload.get("changes") or {}):
        return {**details, "kind": "retargeted"}
    if action == "closed" and raw.get("merged_by"):
        # A merge queue closes the pull request as a bot, for the person who asked for the merge.
        return {**details, "actor": _actor(raw["merged_by"])}
    if action == "edited" and (before := _body_before_edit(payload)) is not None:
        # A mention added here starts no agent. The event is kept so that `/crew why` can say so.
        return details if names_anywhere_in(item.body) - names_anywhere_in(before) else None
    if action in PLAIN_ACTIONS:
        return details
    subject = _subject(payload)
    return {**details, "subject": subject} if subject else None


def _subject(payload: Payload) -> str | None:
    match payload:
        case {"action": "labeled", "label": {"name": str(name)}}:
            return name
        case {"action": "assigned", "assignee": {"login": str(login)}}:
            return login
        case {"requested_reviewer": dict(who)} | {"requested_team": dict(who)}:
            if payload["action"] == "review_requested":
                return _reviewer(who, payload["pull_request"])
    return None


def _with_post(payload: Payload, details: dict[str, Any], **post: Any) -> Details:
    if payload["action"] != "edited":
        return {**details, "post": Post(**post)}
    before = _body_before_edit(payload)
    if before is None:
        return None
    return {**details, "kind": "edited", "post": Post(**post, body_before_edit=before)}


def _comment_event(payload: Payload) -> Details:
    if payload["action"] not in {"created", "edited"}:
        return None
    comment = payload["comment"]
    item = _item(payload.get("issue") or payload["pull_request"])
    details = {"kind": "posted", "item": item, "at": comment["updated_at"]}
    post = {"id": comment["id"], "body": comment.get("body") or ""}
    if "issue" in payload:
        return _with_post(payload, details, kind="comment", **post)
    post["review_id"] = comment.get("pull_request_review_id")
    post["thread_id"] = comment.get("in_reply_to_id") or comment["id"]
    return _with_post(payload, details, kind="review_comment", **post)


def _review_event(payload: Payload) -> Details:
    if payload["action"] not in {"submitted", "edited"}:
        return None
    review = payload["review"]
    details = {"kind": "posted", "item": _item(payload["pull_request"])}
    if payload["action"] == "submitted" and review["submitted_at"]:
        details["at"] = review["submitted_at"]
    return _with_post(
        payload,
        details,
        kind="review",
        id=review["id"],
        body=review.get("body") or "",
        review_id=review["id"],
        review_state=review["state"].lower(),
    )


def _workflow_event(payload: Payload) -> Details:
    run = payload["workflow_run"]
    if payload["action"] != "completed" or run["conclusion"] not in FAILED_RUNS:
        return None
    # A fork can copy an agent's branch, name and all.
    is_ours = (run.get("head_repository") or {}).get("id") == payload["repository"]["id"]
    if not (is_ours and run["head_branch"]):
        return None
    # A run can have a name of its own, while filters go by the name of its workflow.
    name = (payload.get("workflow") or {}).get("name") or run.get("name") or "workflow"
    failed = WorkflowRun(**{**run, "name": name, "path": run.get("path") or ""})
    return {"kind": "workflow_failed", "run": failed}


def _release_event(payload: Payload) -> Details:
    if payload["action"] != "published":
        return None
    raw = payload["release"]
    release = Release(
        tag=raw["tag_name"],
        name=raw.get("name") or "",
        body=raw.get("body") or "",
        prerelease=bool(raw.get("prerelease")),
    )
    return {"kind": "release_published", "release": release}


def _check_event(payload: Payload) -> Details:
    key = payload["check_run"].get("external_id") or ""
    match payload:
        case {"action": "requested_action", "requested_action": {"identifier": str(button)}}:
            return {"kind": "button", "subject": button, "check_key": key}
        case {"action": "rerequested"}:
            return {"kind": "rerun", "check_key": key}
    return None


def _check_suite_event(payload: Payload) -> Details:
    if payload["action"] != "rerequested":
        return None
    return {"kind": "rerun_all", "check_sha": payload["check_suite"]["head_sha"]}


def _merge_group_event(payload: Payload) -> Details:
    if payload["action"] != "checks_requested":
        return None
    group = payload["merge_group"]
    return {"kind": "merge_group", "subject": group["head_ref"], "check_sha": group["head_sha"]}


def _push_event(payload: Payload) -> Details:
    repository = payload["repository"]
    if payload.get("ref") == f"refs/heads/{repository.get('default_branch')}":
        return {"kind": "shared_agents_changed" if repository["name"] == ".github" else "pushed"}
    return None


_READERS: dict[str, Callable[[Payload], Details]] = {
    "issues": _item_event,
    "pull_request": _item_event,
    "issue_comment": _comment_event,
    "pull_request_review_comment": _comment_event,
    "pull_request_review": _review_event,
    "workflow_run": _workflow_event,
    "check_run": _check_event,
    "check_suite": _check_suite_event,
    "merge_group": _merge_group_event,
    "push": _push_event,
    "release": _release_event,
}
