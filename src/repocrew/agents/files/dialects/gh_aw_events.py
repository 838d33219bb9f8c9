"""Translates the `on` of GitHub Agentic Workflows (gh-aw), which extends that of Actions."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, get_args

from repocrew.agents.files.dialects.gh_aw_schedules import cron_for, is_phrase
from repocrew.agents.files.draft import DefinitionDraft
from repocrew.agents.files.header import Setting
from repocrew.agents.spelling import as_flag, as_list, fold, quoted, split_if_text
from repocrew.agents.trigger_options import ANY_LABEL, USUAL_PULL_ACTIONS, Role

_UNSUPPORTED_EVENTS = """branch_protection_rule check_run check_suite create delete deployment
    deployment_status discussion discussion_comment fork gollum issue_comment label merge_group
    milestone page_build public pull_request_review pull_request_review_comment push
    registry_package repository_dispatch status watch workflow_call"""
_UNSUPPORTED_OPTIONS = """stop-after skip-if-match skip-if-no-match skip-if-check-failing skip-roles
    skip-bots steps needs permissions github-token github-app stale-check"""
# These need no setting: any agent can be started by hand, reacts, and shows its status.
_BUILT_IN = ("workflow_dispatch", "reaction", "status-comment")
_SHORTHAND = re.compile(r"(issue|pull_request|release) +(\w+)(?: +(.+))?")
_PULL_TYPES = {each: [each] for each in (*USUAL_PULL_ACTIONS, "reopened", "merged")} | {
    "closed": ["closed", "merged"]
}


def names_in(value: Any) -> list[Any]:
    """Reads a list, or text with commas. Any other value names nothing."""
    names = split_if_text(value)
    return names if isinstance(names, list) else []


@dataclass
class GhAwEvents:
    """Collects the triggers that gh-aw's events stand for."""

    draft: DefinitionDraft
    setting: Setting
    triggers: dict[str, Any] = field(default_factory=dict)

    def read(self, written: Any) -> Any:
        """Takes gh-aw's events out of one entry of `on`. Returns what is left, or None."""
        if isinstance(written, str):
            return None if self._read_word(written.strip()) else written
        if not isinstance(written, dict):
            return written
        return {k: v for k, v in written.items() if not self._read_key(str(k), v)} or None

    def _read_word(self, word: str) -> bool:
        if word.startswith("/"):
            return self._read_key("slash_command", word)
        if is_phrase(word):
            return self._read_key("schedule", word)
        if found := _SHORTHAND.fullmatch(word):
            event = "issues" if found[1] == "issue" else found[1]
            names = {"names": found[3].replace(",", " ").split()} if found[3] else {}
            if not names or found[2] == "labeled":
                return self._read_key(event, {"types": [found[2]], **names})
        return self._read_key(word, None)

    def _read_key(self, key: str, value: Any) -> bool:
        """Returns False if the key is not gh-aw's, and so is left for our own reader."""
        # Unless it holds a map, `pull_request` is our own trigger.
        is_ours = key == "pull_request" and not (isinstance(value, dict) and value)
        # gh-aw lets only writers fire these, unless `roles` says otherwise.
        needs_writer = key in ("issues", "pull_request_target") or (
            key == "pull_request" and self.draft.is_gh_aw
        )
        if needs_writer and "trigger" not in self.draft.values:
            self._roles(key, "write")
        if key in _READERS and not is_ours:
            _READERS[key](self, key, value)
        elif key in _UNSUPPORTED_EVENTS.split():
            self._warn(f"No trigger matches the event `{key}`, so it starts nothing.", key)
        elif key in _UNSUPPORTED_OPTIONS.split():
            self._warn(f"`{key}` has no effect here.", key)
        else:
            return key in _BUILT_IN
        return True

    def _warn(self, message: str, *key_path: object) -> None:
        self.draft.problems.warn(self.setting, message, *key_path)

    def _options(self, key: str, value: Any, *known: str) -> dict[str, Any]:
        options = dict(value) if isinstance(value, dict) else {}
        if value is not None and not isinstance(value, dict):
            self.draft.problems.error(self.setting, f"on.{key}: give a map, such as `types`.", key)
        for name in options.keys() - known:
            self._warn(f"{quoted(name)} under `{key}` has no effect here.", key, name)
        return options

    def _add_types(self, key: str, types: list[Any], names: Any, switches: dict[str, str]) -> None:
        for name in map(str, types):
            if name == "labeled" and key != "release":
                self._add_labels(names_in(names) or [ANY_LABEL])
            elif name in switches:
                self.triggers[switches[name]] = True
            else:
                message = f"No trigger matches {quoted(name)} of `{key}`, so it starts nothing."
                self._warn(message, key, name)

    def _add_labels(self, names: list[Any]) -> None:
        self.triggers["labels"] = [*self.triggers.get("labels", []), *names]

    def _issues(self, key: str, value: Any) -> None:
        options = self._options(key, value, "types", "names")
        if not (types := names_in(options.get("types"))):
            self._warn("Without `types`, `issues` means only `opened` here.", key)
        switches = {"opened": "issue_opened", "closed": "issue_closed"}
        self._add_types(key, types or ["opened"], options.get("names"), switches)

    def _pull_request(self, key: str, value: Any) -> None:
        options = dict(value) if isinstance(value, dict) else {}
        for name in ("branches-ignore", "forks", "lock-for-agent"):
            if name in options:
                self._warn(f"{quoted(name)} under `{key}` has no effect here.", key, name)
                del options[name]
        # Drafts are left out by default, so only `draft: true` asks for something else.
        if as_flag(options.pop("draft", False)):
            self._warn(
                "`draft: true` includes drafts here, and leaves out no others.", key, "draft"
            )
            options["include_drafts"] = True
        names, types = options.pop("names", None), options.pop("types", None)
        known = {fold(name): actions for name, actions in _PULL_TYPES.items()}
        if types is not None and as_flag(types) is None:
            others = [each for each in names_in(types) if fold(str(each)) not in known]
            self._add_types(key, others, names, {"review_requested": "review_requested"})
            actions = (known.get(fold(str(each)), ()) for each in names_in(types))
            types = list(dict.fromkeys(action for group in actions for action in group))
        self.triggers["pull_request"] = options | ({} if types is None else {"types": types})

    def _release(self, key: str, value: Any) -> None:
        types = names_in(self._options(key, value, "types").get("types")) or ["published"]
        self._add_types(key, types, None, {"published": "release_published"})

    def _workflow_run(self, key: str, value: Any) -> None:
        options = self._options(key, value, "workflows", "types", "branches", "conclusion")
        conclusions = names_in(options.get("conclusion"))
        is_completed = "completed" in (names_in(options.get("types")) or ["completed"])
        if not is_completed or (conclusions and "failure" not in conclusions):
            self._warn("Only a failed run is a trigger here, so this starts nothing.", key)
            return
        places = (
            ["default_branch"] if "branches" in options else ["default_branch", "pull_requests"]
        )
        self._warn(f"This means `workflow_failure` on {' and '.join(places)}.", key)
        self.triggers["workflow_failure"] = {"on": places, "workflows": options.get("workflows")}

    def _schedule(self, key: str, value: Any) -> None:
        entries = []
        for entry in as_list(value):
            line = entry.get("cron") if isinstance(entry, dict) else entry
            if not (isinstance(line, str) and is_phrase(line)):
                entries.append(entry)
            elif cron := cron_for(line):
                entries.append(entry | {"cron": cron} if isinstance(entry, dict) else cron)
            else:
                self._warn(f"{quoted(line)} starts nothing here. Give a cron line.", key, line)
        self.triggers["schedule"] = entries

    def _slash_command(self, key: str, value: Any) -> None:
        self.triggers["mention"] = True
        if value is not None:
            self._warn("An agent answers to `/` and its handle, wherever people can comment.", key)

    def _label_command(self, key: str, value: Any) -> None:
        names = value.get("names") or value.get("name") if isinstance(value, dict) else value
        self._add_labels(names_in(names))

    def _roles(self, key: str, value: Any) -> None:
        roles = [str(each).replace("maintainer", "maintain") for each in names_in(value)]
        lowest = next((role for role in get_args(Role) if role in roles), "admin")
        rule = {"on": "everyone"} if "all" in roles else {"on": "role", "min": lowest}
        if self.draft.origins.get("trigger", self.setting) is self.setting:
            self.draft.put("trigger", rule, self.setting)
        else:
            self._warn("`roles` has no effect beside `trigger`.", key)

    def _bots(self, key: str, value: Any) -> None:
        self.triggers["respond_to_bots"] = value

    def _manual_approval(self, key: str, value: Any) -> None:
        self.draft.put("approval", "all_writes", self.setting)


_READERS: dict[str, Callable[[GhAwEvents, str, Any], None]] = {
    "issues": GhAwEvents._issues,
    "pull_request": GhAwEvents._pull_request,
    "pull_request_target": GhAwEvents._pull_request,
    "release": GhAwEvents._release,
    "workflow_run": GhAwEvents._workflow_run,
    "schedule": GhAwEvents._schedule,
    "slash_command": GhAwEvents._slash_command,
    "command": GhAwEvents._slash_command,
    "label_command": GhAwEvents._label_command,
    "roles": GhAwEvents._roles,
    "bots": GhAwEvents._bots,
    "manual-approval": GhAwEvents._manual_approval,
}
