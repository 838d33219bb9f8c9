"""Translates the `tools` map and `safe-outputs` of a gh-aw file into a list of our tools."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from repocrew.agents import toolset
from repocrew.agents.files.header import Findings, Setting
from repocrew.agents.spelling import as_flag, quoted, split_list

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


def with_workflow_tools_read(settings: list[Setting], findings: Findings) -> list[Setting]:
    """Returns the settings of any other file as they are."""
    by_key = {each.key: each for each in settings}
    tools, outputs = by_key.get("tools"), by_key.get("safe-outputs")
    is_map = tools is None or isinstance(tools.value, dict)
    # If part of the header is unreadable, it may have held a restriction.
    origin = None if findings.errors else tools or outputs
    if not (origin and "on" in by_key and is_map and (outputs or _has_options(origin.value))):
        return settings
    reader = _WorkflowTools(findings, by_key.get("permissions"))
    names = {*_CHECKOUT, *reader.of_tools(origin, tools.value if tools else {})}
    names.update(reader.of_outputs(outputs) if outputs else ())
    replaced = [tools, outputs]
    if (group := by_key.get("concurrency")) and not str(group.value).isdecimal():
        findings.warn(group, "A `concurrency` group has no effect here.")
        replaced.append(group)
    kept = [each for each in settings if each not in replaced]
    return [*kept, replace(origin, key="tools", value=sorted(names))]


def _has_options(tools: dict[str, Any]) -> bool:
    """Other dialects give each tool a switch, where gh-aw has nothing, a list, or options."""
    is_configured = isinstance(tools.get("github"), dict)
    return is_configured or any(each is None or isinstance(each, list) for each in tools.values())


def _names(value: Any) -> list[str]:
    if isinstance(value, list):
        return [str(each) for each in value]
    return split_list(value) if isinstance(value, str) else []


@dataclass(frozen=True)
class _WorkflowTools:
    findings: Findings
    permissions: Setting | None

    def of_tools(self, setting: Setting, tools: dict[str, Any]) -> Iterator[str]:
        # gh-aw provides `github` unless the file turns it off.
        for name, value in ({"github": None} | tools).items():
            if as_flag(value) is False:
                continue
            if name == "github":
                yield from self._of_github(setting, value if isinstance(value, dict) else {})
            elif name == "edit":
                yield from toolset.EDITING
            elif name == "web-fetch":
                yield "fetch_url"
                self.findings.warn(setting, "`web-fetch` reaches only the hosts in `egress`.", name)
            elif name != "bash":
                self._grants_nothing(setting, name)
            elif as_flag(value) or {"*", ":*"} & {*_names(value)}:
                yield "run_command"
            else:
                message = "A list of commands cannot be enforced, so `bash` grants nothing."
                self.findings.warn(setting, message, name)

    def _of_github(self, setting: Setting, options: dict[str, Any]) -> set[str]:
        chosen = _names(options.get("toolsets", "default"))
        granted = {tool for name in chosen for tool in _TOOLSETS.get(name, ())}
        if ignored := sorted(options.keys() - {"toolsets", "allowed", "read-only"}):
            self._has_no_effect(setting, "github", ignored)
        return granted & {*_names(options["allowed"])} if "allowed" in options else granted

    def of_outputs(self, setting: Setting) -> Iterator[str]:
        outputs = setting.value if isinstance(setting.value, dict) else {}
        for name, value in outputs.items():
            options = value if isinstance(value, dict) else {}
            if name == "staged" or as_flag(value) is False:
                continue
            # A staged output is only previewed.
            is_staged = as_flag(outputs.get("staged")) or as_flag(options.get("staged"))
            if is_staged or name not in _OUTPUTS:
                self._grants_nothing(setting, name)
            elif "commit" in _OUTPUTS[name] and not self._may_commit:
                message = f"`{name}` grants nothing without `permissions: {{contents: write}}`."
                self.findings.warn(setting, message, name)
            else:
                yield from _OUTPUTS[name]
                if options:
                    self._has_no_effect(setting, name, list(options))

    @property
    def _may_commit(self) -> bool:
        scopes = self.permissions.value if self.permissions else None
        level = scopes.get("contents") if isinstance(scopes, dict) else scopes
        return level in ("write", "write-all")

    def _grants_nothing(self, setting: Setting, name: str) -> None:
        message = f"{quoted(name)} under `{setting.key}` grants nothing here."
        self.findings.warn(setting, message, name)

    def _has_no_effect(self, setting: Setting, name: str, options: list[str]) -> None:
        listed = ", ".join(map(quoted, options[:12]))
        self.findings.warn(setting, f"These options of `{name}` have no effect: {listed}.", name)
