"""The form for a scope's settings."""

from dataclasses import replace

from repocrew.settings import Policy
from repocrew.web.dashboard.agent_form import APPROVALS
from repocrew.web.dashboard.forms import PLAIN, Field, Group

_YES_OR_NO = {"": "Inherit", "true": "Yes", "false": "No"}


def _switch(name: str, label: str, hint: str) -> Field:
    return Field(name, label, "select", hint, options=_YES_OR_NO)


def _number(name: str, label: str, hint: str) -> Field:
    return Field(name, label, "number", hint)


def _list(name: str, label: str, hint: str) -> Field:
    return Field(name, label, "line", hint, wide=True)


GROUPS = (
    Group(
        "Permissions",
        "An organisation or a repository may only tighten what it inherits.",
        [
            _switch(
                "allow_repo_agents",
                "Repositories' own agents",
                "A repository's agent files, and the agents stored at its scope.",
            ),
            _switch("allow_file_agents", "Agent files", "Shared files are included."),
            _switch(
                "allow_repo_connectors",
                "Repositories' own connectors",
                "Lets a repository's admins choose where its code is sent.",
            ),
            _switch(
                "allow_private_networks",
                "Private networks",
                "Lets sandboxes, and org and repo connectors, reach private addresses.",
            ),
            _switch("allow_commands", "Commands", "Anything that runs in the sandbox."),
            _switch("allow_approvals", "Approving reviews", "Lets agents approve pull requests."),
            Field(
                "min_approval",
                "Every agent waits for approval before",
                "select",
                "An agent may be stricter than this.",
                options={"": "Inherit"} | APPROVALS,
            ),
        ],
    ),
    Group(
        "Each session",
        "Blank inherits, and 0 is no limit.",
        [
            _number("max_turns", "Turns in a session", "One turn is one call to the model."),
            _number("token_budget_per_session", "Tokens in a session", "Delegates are included."),
            _number("max_cost_cents", "Cents in a session", "Counts only models with a price."),
            _number("max_session_minutes", "Minutes for a session", "Waiting is not counted."),
            _number("command_timeout_minutes", "Minutes for a command", "In the sandbox."),
        ],
    ),
    Group(
        "Overall limits",
        "Blank inherits, and 0 is no limit. Days begin at midnight UTC.",
        [
            _number("tokens_per_day", "Tokens a day", "The total of this scope."),
            _number("cost_cents_per_day", "Cents a day", "The total of this scope."),
            _number("max_sessions_per_day", "Sessions a day", "In each repository."),
            _number(
                "min_schedule_minutes",
                "Minutes between scheduled runs",
                "The shortest interval for each agent.",
            ),
            _number("max_concurrent_sessions", "Sessions at once", "In each repository."),
            _number(
                "outsider_sessions_per_day",
                "Daily sessions for an outsider",
                "For each person without write access.",
            ),
            _number(
                "github_writes_per_minute", "Writes to GitHub a minute", "For each installation."
            ),
            _number("retention_days", "Days of history", "For finished sessions and deliveries."),
        ],
    ),
    Group(
        "Lists",
        "With commas between. Blank inherits.",
        [
            _list("allowed_owners", "Allowed owners", "Only these accounts are served."),
            _list("banned_users", "Banned users", "Nothing starts for these logins."),
            _list("protected_paths", "Protected paths", "Patterns that agents cannot edit."),
            _list(
                "install_secrets",
                "Secrets for installing packages",
                "They open a private package index to Python agents.",
            ),
        ],
    ),
)


def groups_for(in_force: Policy) -> list[Group]:
    """Each hint also gives the setting's name, as the docs and the API use it, and its value."""
    return [
        replace(group, fields=[_with_value(each, in_force) for each in group.fields])
        for group in GROUPS
    ]


def _with_value(field: Field, in_force: Policy) -> Field:
    value = getattr(in_force, field.name)
    if value is None:
        written = "any"
    elif field.control == "number":
        written = f"{value:,}".removesuffix(".0") if value else "no limit"
    else:
        written = PLAIN.write(value) or "none"
        written = field.options.get(written, written)
    return replace(field, hint=f"{field.hint} `{field.name}`\nIn force: {written}")
