"""The form for a stored agent."""

from collections.abc import Sequence
from typing import get_args

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.review_options import Severity
from repocrew.agents.toolset import Kind
from repocrew.agents.trigger_options import SWITCHES, FailurePlace, PullAction, Role
from repocrew.web.dashboard.editor import Editor
from repocrew.web.dashboard.formats import words
from repocrew.web.dashboard.forms import (
    COMMAS,
    JSON,
    LINES,
    VERBATIM,
    Field,
    Group,
    Notation,
    Spec,
    fields_of,
)
from repocrew.web.operations.agents import StoredAgents, is_web_address
from repocrew.web.operations.errors import Invalid
from repocrew.web.operations.readiness import stored_agent_problems
from repocrew.web.operations.records import RecordView
from repocrew.web.operations.viewer import Viewer

OTHERS = "others"
_NAMES = "Logins and `org/team` names, with commas between."
_KINDS = {each: words(each) for each in get_args(Kind)}
_PULL_ACTIONS = {each: words(each) for each in get_args(PullAction)} | {
    "synchronize": "New commits",
    "closed": "Closed without a merge",
}
_FAILURE_PLACES = {each: words(each) for each in get_args(FailurePlace)} | {
    "own": "Its own pull requests"
}
_ROLES = {"": "None"} | {each: words(each) for each in get_args(Role)}
_EFFORTS = {
    "quick": "Quick: one pass",
    "standard": "Standard: findings are checked",
    "thorough": "Thorough: a pass for each concern",
}
_SEVERITIES = {each: words(each) for each in get_args(Severity)}
_RULES = {
    "": "The default rule",
    "everyone": "Everyone",
    "role": "People with a role",
    "label": "The default rule, on items with a label",
    "off": "Nobody",
}
APPROVALS = {
    "none": "Nothing",
    "diffs": "Commits (diffs)",
    "commits": "Commits, pull requests and commands (commits)",
    "all_writes": "Every write (all_writes)",
}
_FLAG_OR_NAMES = Notation(lambda value: COMMAS.write(value) if value else "", str.strip)
# An earlier release stored any text as the avatar. Such a value is kept, but never put in a page.
_WEB_ADDRESS = Notation(lambda value: value if is_web_address(value) else "", str.strip)

GROUPS = (
    Group(
        "Identity",
        "How people call it, and how it is listed.",
        [
            Field("handle", "Handle", hint="What follows the `@` in a mention.", required=True),
            Field("name", "Display name"),
            Field("description", "Description", "area", rows=2, wide=True),
            Field(
                "avatar", "Avatar URL", "line", "Heads its comments. An upload wins.", _WEB_ADDRESS
            ),
            Field("color", "Colour", hint="A name or a hex value."),
            Field("enabled", "Enabled", "flag", "A disabled agent is listed, and never starts."),
            Field("locked", "Locked", "flag", "Nearer agents with its handle do not replace it."),
        ],
    ),
    Group(
        "Job",
        "The kind chooses built-in guidance and the default tools.",
        [
            Field("kind", "Kind", "select", options=_KINDS),
            Field("approval", "Waits for approval before", "select", options=APPROVALS),
            Field("instructions", "Instructions", "area", "", VERBATIM, rows=12, wide=True),
            Field("tools", "Tools", hint="With commas between. Blank is the kind's default."),
            Field("disallowedTools", "Denied tools", hint="A denial always wins."),
        ],
    ),
    Group(
        "Triggers",
        "What starts it. Branch, path and draft filters apply to pull requests only.",
        [
            *(Field(f"triggers.{name}", words(name), "flag") for name in SWITCHES),
            Field(
                "triggers.pull_request", "Pull request", "choices", options=_PULL_ACTIONS, wide=True
            ),
            Field(
                "triggers.failures_on",
                "Workflow failures on",
                "choices",
                "With none chosen, its own pull requests.",
                options=_FAILURE_PLACES,
                wide=True,
            ),
            Field("triggers.workflows", "Workflows", "area", "Blank is all.", LINES, rows=2),
            Field(
                "triggers.schedule",
                "Schedule",
                "area",
                "Cron lines, or `hourly`, `daily` or `weekly`.",
                LINES,
                rows=2,
            ),
            Field("triggers.timezone", "Time zone", hint="Such as `Europe/Berlin`. Blank is UTC."),
            Field("triggers.include_drafts", "Include drafts", "flag", wide=True),
            Field("triggers.labels", "Labels", "area", "One a line.", LINES, rows=2),
            Field("triggers.base_branches", "Base branches", "area", "One a line.", LINES, rows=2),
            Field("triggers.paths", "Paths", "area", "One glob a line.", LINES, rows=2),
            Field("triggers.paths_ignore", "Ignored paths", "area", "One a line.", LINES, rows=2),
            Field(
                "triggers.respond_to_bots",
                "Responds to bots",
                hint="`true`, or handles and logins.",
                notation=_FLAG_OR_NAMES,
            ),
            Field("aliases", "Stands in for", hint=_NAMES),
        ],
    ),
    Group(
        "Review",
        "How it reviews a pull request. Other kinds of work ignore this.",
        [
            Field("review.effort", "Effort", "select", options=_EFFORTS),
            Field("review.min_severity", "Mildest finding to post", "select", options=_SEVERITIES),
            Field(
                "review.max_findings", "Findings on their lines", "number", "The rest are folded."
            ),
            Field("review.ignore", "Files to skip", "area", "One glob a line.", LINES, rows=2),
            Field("review.learn", "Learns lessons", "flag", "From findings that writers reject."),
        ],
    ),
    Group(
        "Access",
        "Who may start it. An outsider's session is always restricted.",
        [
            Field("trigger.on", "Who may start it", "select", options=_RULES),
            Field("allowed_callers", "Allowed callers", hint=_NAMES),
            Field(
                "trigger.min", "Lowest role", "select", "For people with a role.", options=_ROLES
            ),
            Field("trigger.label", "Required label", hint="For items with a label."),
            Field(
                "allowed_labels", "Labels it may apply for outsiders", "area", "One a line.", LINES
            ),
        ],
    ),
    Group(
        "Model and budget",
        "Blank takes the nearest default. A budget of 0 inherits the setting.",
        [
            Field("provider", "Connector", hint="Its name."),
            Field("model", "Model"),
            Field("temperature", "Temperature", "number", "From 0 to 2."),
            Field("reasoning_effort", "Reasoning effort"),
            Field("max_turns", "Turns in a session", "number"),
            Field("max_tokens", "Tokens in a session", "number"),
            Field("max_cost_cents", "Cents in a session", "number"),
            Field("concurrency", "Sessions at once in a repository", "number"),
        ],
    ),
    Group(
        "Extensions",
        "Any other field, such as `hooks`, `mcpServers`, `memory`, `secrets` or `egress`.",
        [Field(OTHERS, "Other fields", "area", "A JSON object.", JSON, rows=5, wide=True)],
    ),
)
_WITH_A_FIELD = {each.name.partition(".")[0] for each in fields_of(GROUPS)}


class AgentEditor(Editor):
    records = StoredAgents
    about = "A stored agent is defined once, and applies to every repository in its scope."
    common_groups = GROUPS

    def form_values(self, record: RecordView | None) -> Spec:
        defaults = AgentDefinition(handle="").to_spec()
        # An agent that an earlier release stored lacks the newer keys, and has their defaults.
        spec = defaults | (record.spec if record else {})
        if isinstance(failures := spec["triggers"].get("workflow_failure"), dict):
            options = {"failures_on": failures["on"], "workflows": failures["workflows"]}
            spec["triggers"] = spec["triggers"] | options
        # The keys that have no field of their own share one.
        others = {k: v for k, v in spec.items() if k not in _WITH_A_FIELD and v != defaults.get(k)}
        return {k: v for k, v in spec.items() if k in _WITH_A_FIELD} | {OTHERS: others}

    def to_spec(self, typed: Spec, record: RecordView | None) -> Spec:
        others: Spec = typed.get(OTHERS, {})
        if twice := sorted(others.keys() & _WITH_A_FIELD):
            raise Invalid.at(OTHERS, f"`{twice[0]}` has a field of its own above.")
        spec = others | {name: value for name, value in typed.items() if name != OTHERS}
        return spec | {"triggers": _nested(spec["triggers"])} if spec.get("triggers") else spec

    async def problems(self, viewer: Viewer, records: Sequence[RecordView]) -> dict[str, list[str]]:
        return {each.id: await stored_agent_problems(viewer.services, each.id) for each in records}


def _nested(shown_triggers: Spec) -> Spec:
    """Puts the two fields that narrow `workflow_failure` back into it."""
    triggers = dict(shown_triggers)
    places, workflows = triggers.pop("failures_on", None), triggers.pop("workflows", None)
    if triggers.get("workflow_failure"):
        options = {"on": places or ["own"], "workflows": workflows or []}
        triggers["workflow_failure"] = options if places or workflows else True
    return triggers
