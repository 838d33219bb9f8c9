"""Translates the `tools`, `safe-outputs` and `if` of a GitHub Agentic Workflows (gh-aw) file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from repocrew.agents import toolset
from repocrew.agents.files.dialects.gh_aw_events import names_in
from repocrew.agents.files.draft import DefinitionDraft
from repocrew.agents.files.header import Setting
from repocrew.agents.files.keys import known_key
from repocrew.agents.review_options import MAX_INLINE_FINDINGS
from repocrew.agents.spelling import as_flag, quoted

# A workflow can always read its checkout.
_CHECKOUT = ("list_files", "read_file", "search_code")
_TOOLSETS = {
    "repos": {"get_repository_info", "list_commits", "get_commit", "blame"},
    "issues": {"get_issue", "search_issues"},
    "pull_requests": {"get_pull_request", "get_diff"},
    "actions": {"get_checks", "get_workflow_run_log"},
}
_TOOLSETS["default"] = _TOOLSETS["repos"] | _TOOLSETS["issues"] | _TOOLSETS["pull_requests"]
_TOOLSETS["all"] = _TOOLSETS["default"] | _TOOLSETS["actions"]
_OUTPUTS = {
    "add-comment": {"post_comment"},
    "create-issue": {"create_issue"},
    "create-pull-request": {"commit", "open_pull_request"},
    # `review` allows only reviews that comment.
    "create-pull-request-review-comment": {"review"},
    "submit-pull-request-review": {"review"},
}
_WRITE_KINDS = {"add-comment": "comment", "create-issue": "issue"}
# Our `workflow_failure` trigger already means this condition.
_RUN_FAILED = re.compile(
    r"(?:\$\{\{\s*)?github\.event\.workflow_run\.conclusion\s*==\s*'failure'(?:\s*\}\})?"
)


def translate_gh_aw(draft: DefinitionDraft, settings: Sequence[Setting]) -> Sequence[Setting]:
    """Replaces gh-aw's keys with ours. The settings of any other file stay as they are."""
    by_key = {each.key: each for each in settings}
    if "on" not in by_key:
        return settings
    if condition := by_key.get("if"):
        settings = _replace_condition(draft, settings, condition, by_key["on"])
    tools, outputs = by_key.get("tools"), by_key.get("safe-outputs")
    origin = tools or outputs
    # If part of the header is unreadable, it may have held a restriction.
    if origin is None or draft.problems.errors or (tools and not isinstance(tools.value, dict)):
        return settings
    if not (outputs or _has_options(origin.value)):
        return settings
    draft.is_gh_aw = True
    reader = _GhAwTools(draft, by_key.get("permissions"))
    names = {*_CHECKOUT, *reader.from_tools(origin, tools.value if tools else {})}
    names.update(reader.from_outputs(outputs) if outputs else ())
    replaced = [tools, outputs]
    if (group := by_key.get("concurrency")) and not str(group.value).isdecimal():
        draft.problems.warn(group, "A `concurrency` group has no effect here.")
        replaced.append(group)
    kept = [each for each in settings if each not in replaced]
    return [*kept, replace(origin, key="tools", value=sorted(names))]


def _replace_condition(
    draft: DefinitionDraft, settings: Sequence[Setting], condition: Setting, on: Setting
) -> list[Setting]:
    """An `if` may be all that keeps the agent from acting, so a person decides in its place."""
    kept = [each for each in settings if each is not condition]
    if "workflow_run" in str(on.value) and _RUN_FAILED.fullmatch(str(condition.value).strip()):
        return kept
    message = (
        "`if` cannot be evaluated here, so every write waits for approval until it is removed."
    )
    draft.problems.warn(condition, message)
    kept = [each for each in kept if known_key(each.key) != "approval"]
    return [*kept, replace(condition, key="approval", value="all_writes")]


def _has_options(tools: dict[str, Any]) -> bool:
    """Other dialects give each tool a switch, where gh-aw has nothing, a list, or options."""
    is_configured = isinstance(tools.get("github"), dict)
    return is_configured or any(each is None or isinstance(each, list) for each in tools.values())


def _names(value: Any) -> set[str]:
    return set(map(str, names_in(value)))


@dataclass(frozen=True)
class _GhAwTools:
    draft: DefinitionDraft
    permissions: Setting | None

    def from_tools(self, setting: Setting, tools: dict[str, Any]) -> Iterator[str]:
        # gh-aw provides `github` unless the file turns it off.
        for name, value in ({"github": None} | tools).items():
            if as_flag(value) is False:
                continue
            if name == "github":
                yield from self._from_github(setting, value if isinstance(value, dict) else {})
            elif name == "edit":
                yield from toolset.EDITING
            elif name == "web-fetch":
                yield "fetch_url"
                self.draft.problems.warn(
                    setting, "`web-fetch` reaches only the hosts in `egress`.", name
                )
            elif name != "bash":
                self._grants_nothing(setting, name)
            elif as_flag(value) or {"*", ":*"} & _names(value):
                yield "run_command"
            else:
                message = "A list of commands cannot be enforced, so `bash` grants nothing."
                self.draft.problems.warn(setting, message, name)

    def _from_github(self, setting: Setting, options: dict[str, Any]) -> set[str]:
        chosen = _names(options.get("toolsets", "default"))
        granted = {tool for name in chosen for tool in _TOOLSETS.get(name, ())}
        if ignored := sorted(options.keys() - {"toolsets", "allowed", "read-only"}):
            self._has_no_effect(setting, "github", ignored)
        return granted & _names(options["allowed"]) if "allowed" in options else granted

    def from_outputs(self, setting: Setting) -> Iterator[str]:
        outputs = setting.value if isinstance(setting.value, dict) else {}
        for name, value in outputs.items():
            options = dict(value) if isinstance(value, dict) else {}
            if name == "staged" or as_flag(value) is False:
                continue
            # A staged output is only previewed.
            is_staged = as_flag(outputs.get("staged")) or as_flag(options.get("staged"))
            if is_staged or name not in _OUTPUTS:
                self._grants_nothing(setting, name)
            elif "commit" in _OUTPUTS[name] and not self._may_commit:
                message = f"`{name}` grants nothing without `permissions: {{contents: write}}`."
                self.draft.problems.warn(setting, message, name)
            else:
                yield from _OUTPUTS[name]
                self._take_limits(setting, name, options)
                if options:
                    self._has_no_effect(setting, name, list(options))

    def _take_limits(self, setting: Setting, output: str, options: dict[str, Any]) -> None:
        """Moves `max` and `target` from the options to the draft. The defaults are gh-aw's."""
        draft = self.draft
        if output in _WRITE_KINDS:
            most = self._number(setting, output, options.pop("max", None)) or 1
            limits = draft.values.get("max_writes", {}) | {_WRITE_KINDS[output]: most}
            draft.put("max_writes", limits, setting)
        if output == "create-pull-request-review-comment":
            most = self._number(setting, output, options.pop("max", None)) or 10
            draft.put("review", {"max_findings": min(most, MAX_INLINE_FINDINGS)}, setting)
        if output == "add-comment" and (target := options.pop("target", None)) != "*":
            number = None if target == "triggering" else self._number(setting, output, target)
            draft.put("comment_targets", [number] if number else [], setting)

    def _number(self, setting: Setting, output: str, value: Any) -> int | None:
        if re.fullmatch(r"[1-9][0-9]{0,8}", str(value)):
            return int(value)
        if value is not None:
            message = f"{quoted(value)} under `{output}` is not a number, so the default applies."
            self.draft.problems.warn(setting, message, output, value)
        return None

    @property
    def _may_commit(self) -> bool:
        scopes = self.permissions.value if self.permissions else None
        level = scopes.get("contents") if isinstance(scopes, dict) else scopes
        return level in ("write", "write-all")

    def _grants_nothing(self, setting: Setting, name: str) -> None:
        message = f"{quoted(name)} under `{setting.key}` grants nothing here."
        self.draft.problems.warn(setting, message, name)

    def _has_no_effect(self, setting: Setting, name: str, options: list[str]) -> None:
        listed = ", ".join(map(quoted, options[:12]))
        self.draft.problems.warn(
            setting, f"These options of `{name}` have no effect: {listed}.", name
        )
