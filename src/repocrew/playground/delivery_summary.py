"""Puts a webhook delivery into words."""

import re
from dataclasses import dataclass

from repocrew.github.markers import without_marker
from repocrew.simulator.errors import Json

_HEADING = re.compile(r"(<img [^\n]*?> )?<b>(?P<name>[^\n]*)</b>(\n\n|$)")
_RECEIPT = re.compile(r"(\n\n|^)<details><summary>[^\n]*</summary>\n\n- Agent: [^<]*</details>$")
_REVIEWED = {"approved": "approves", "changes_requested": "requests changes on"}


@dataclass(frozen=True)
class DeliverySummary:
    did: str
    body: str = ""
    # The agent that signed it, or that it belongs to.
    agent: str = ""


def summarize(event: str, payload: Json) -> DeliverySummary | None:
    """Returns None for a delivery that is not worth showing."""
    item = payload.get("issue") or payload.get("pull_request") or {}
    place = f"#{item.get('number')}"
    match event, payload.get("action"):
        case "issues" | "pull_request", str(action):
            return _of_item(action, item, payload)
        case "issue_comment", "created":
            return _post(f"comments on {place}", payload["comment"]["body"])
        case "pull_request_review", "submitted":
            verb = _REVIEWED.get(payload["review"]["state"], "reviews")
            return _post(f"{verb} {place}", payload["review"]["body"])
        case "pull_request_review_comment", "created":
            comment = payload["comment"]
            return _post(f"notes on {comment['path']}:{comment['line']}", comment["body"])
        case "check_run", "completed" if payload["check_run"]["conclusion"] != "action_required":
            run = payload["check_run"]
            did = f"completes its check as {run['conclusion']}: {run['output']['title']}"
            return DeliverySummary(
                did, _RECEIPT.sub("", run["output"]["summary"] or ""), run["name"]
            )
    return None


def _of_item(action: str, item: Json, payload: Json) -> DeliverySummary | None:
    place = f"#{item['number']}"
    match action:
        case "opened":
            noun = "pull request" if "head" in item else "issue"
            return _post(f"opens {noun} {place}: {item['title']}", item["body"])
        case "labeled":
            return DeliverySummary(f"labels {place} as {payload['label']['name']}")
        case "unlabeled":
            return DeliverySummary(f"removes the label {payload['label']['name']} from {place}")
        case "assigned":
            return DeliverySummary(f"assigns {place} to {payload['assignee']['login']}")
        case "review_requested":
            asked = payload.get("requested_reviewer") or payload["requested_team"]
            return DeliverySummary(f"asks {asked.get('login') or asked['name']} to review {place}")
        case "edited" if "title" in payload["changes"]:
            return DeliverySummary(f"retitles {place}: {item['title']}")
        case "edited" if "body" in payload["changes"]:
            return _post(f"rewrites {place}", item["body"])
        case "closed":
            return DeliverySummary(f"{'merges' if item.get('merged') else 'closes'} {place}")
        case "reopened":
            return DeliverySummary(f"reopens {place}")
    return None


def _post(did: str, body: str | None) -> DeliverySummary:
    """Removes what GitHub hides or collapses, and separates the agent's name from the text."""
    text = without_marker(body or "")
    heading = _HEADING.match(text)
    text = _RECEIPT.sub("", text[heading.end() if heading else 0 :])
    return DeliverySummary(did, text, heading["name"] if heading else "")
