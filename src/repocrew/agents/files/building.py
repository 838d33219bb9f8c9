"""Builds an agent from a file's settings, never with more power than they state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from repocrew.agents import toolset
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import keys
from repocrew.agents.files.dialects.gh_aw import translate_gh_aw
from repocrew.agents.files.dialects.opencode import OPENCODE_TOOLS, Permissions, is_rule_list
from repocrew.agents.files.dialects.translations import TRANSLATIONS
from repocrew.agents.files.draft import DefinitionDraft
from repocrew.agents.files.header import MAX_PROBLEMS, ProblemCollector, Setting
from repocrew.agents.files.results import AgentFile
from repocrew.agents.files.tool_lists import ToolLists
from repocrew.agents.spelling import as_flag, fold, quoted, slug, suggestion
from repocrew.agents.trigger_options import FILTERS

# Other tools give these keys other shapes, so a bad value is an error only in strict files.
_LENIENT_KEYS = frozenset(
    {"description", "color", "avatar", "metadata", "skills", "mcpServers", "review"}
)
_MISPLACED_FILTERS = frozenset(map(fold, FILTERS))
_ATTRIBUTES = {field.alias or name: name for name, field in AgentDefinition.model_fields.items()}
_PLAIN_MESSAGES = {
    "bool_parsing": "Give true or false.",
    "bool_type": "Give true or false.",
    "dict_type": "Give a map of keys and values.",
    "model_type": "Give a map of keys and values.",
    "float_parsing": "Give a number.",
    "float_type": "Give a number.",
    "int_parsing": "Give a whole number.",
    "int_type": "Give a whole number.",
    "missing": "It is required.",
    "string_type": "Give text, not a list or a map.",
    "tuple_type": "Give a list.",
}


@dataclass(frozen=True)
class FileDefaults:
    """The defaults that follow from where an agent's file is."""

    name: str
    # The agent gets these tools if its file is not strict and lists none.
    default_tools: Literal["code", "custom", "none"]
    strict: bool = False
    entry_point: str | None = None
    line: int = 1
    # These come from `opencode.json`.
    project_rules: Sequence[Setting] = ()


def build(
    defaults: FileDefaults, written: Sequence[Setting], body: str, problems: ProblemCollector
) -> AgentFile:
    strict = defaults.strict or any(keys.known_key(setting.key) == "kind" for setting in written)
    if problems.errors:
        # The unreadable part of the header may have restricted the tools, so grant none.
        defaults = replace(defaults, default_tools="none")
    draft = DefinitionDraft(strict, problems)
    settings = _by_key(written if defaults.entry_point else translate_gh_aw(draft, written), draft)
    for key, setting in settings.items():
        if key not in (*keys.TRANSLATED, *keys.IGNORED) and setting.value is not None:
            draft.put(key, setting.value, setting)
    triggers = [settings[key] for key in ("triggers", "on") if key in settings]
    if triggers and all(setting.value is None for setting in triggers):
        draft.put("triggers", [], triggers[0])
        problems.warn(triggers[0], f"`{triggers[0].key}` is empty, so nothing starts this agent.")
    for key, translate in TRANSLATIONS.items():
        if key in settings and settings[key].value is not None:
            translate(draft, settings[key])
    _set_identity(draft, defaults, body)
    _choose_tools(draft, defaults, settings)
    definition = _validate(draft)
    lines = {_ATTRIBUTES[key]: origin.line for key, origin in draft.origins.items()}
    return AgentFile(
        definition,
        problems.path,
        tuple(sorted(set(problems.errors))),
        tuple(sorted(set(problems.warnings))),
        lines | {"handle": defaults.line},
    )


def unreadable_agent(path: str, name: str, message: str, line: int = 1) -> AgentFile:
    """Return a placeholder agent that carries the error of an unreadable file."""
    problems = ProblemCollector(path)
    problems.error(line, message)
    return build(FileDefaults(name, "none"), (), "", problems)


def _by_key(written: Iterable[Setting], draft: DefinitionDraft) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    unknown = []
    for setting in written:
        if (key := _key_of(setting)) is None:
            unknown.append(setting)
            continue
        again = [(key, setting.line)] if key in settings else []
        for name, line in (*again, *setting.repeats):
            grants = key not in keys.DESCRIPTIVE
            draft.problems.add(line, f"{quoted(name)} is given twice.", error=grants)
        settings[key] = setting
    _report_unknown_keys(draft, unknown, has_triggers="triggers" in settings or "on" in settings)
    return settings


def _report_unknown_keys(
    draft: DefinitionDraft, unknown: Sequence[Setting], *, has_triggers: bool
) -> None:
    for index, setting in enumerate(unknown):
        message = f"Unknown key {quoted(setting.key)}."
        if meant := keys.mistyped_restriction(setting.key):
            draft.problems.error(setting, f"{message} Did you mean {meant!r}?")
        elif fold(setting.key) in _MISPLACED_FILTERS:
            message += " It belongs under `triggers`."
            draft.problems.add(setting, message, error=draft.strict or has_triggers)
        elif fold(setting.key) in ("schedule", "timezone"):
            draft.problems.add(
                setting, f"{message} It belongs under `triggers`.", error=draft.strict
            )
        elif index < MAX_PROBLEMS:
            message += suggestion(setting.key, keys.KEYS.values())
            draft.problems.add(setting, message, error=draft.strict)


def _key_of(setting: Setting) -> str | None:
    key = keys.known_key(setting.key)
    # dotai's and opencode's keys are a letter apart, so the content says which was meant.
    if key in ("permission", "permissions") and isinstance(setting.value, dict):
        if "contents" in map(fold, setting.value):
            return "permissions"
        if not OPENCODE_TOOLS.isdisjoint(setting.value):
            return "permission"
    if key == "permissions" and setting.value and is_rule_list(setting.value):
        return "permission"
    return key


def _set_identity(draft: DefinitionDraft, defaults: FileDefaults, body: str) -> None:
    values = draft.values
    handle = slug(defaults.name) or defaults.name
    if values.get("handle", handle) != handle:
        message = f"The handle comes from the name {quoted(defaults.name)}, not from this key."
        draft.problems.add(draft.origins["handle"], message, error=draft.strict)
    stated = values.get("instructions", "")
    if not isinstance(stated, str):
        origin, stated = draft.origins["instructions"], ""
        message = f"{origin.key}: {_PLAIN_MESSAGES['string_type']} It is left out."
        draft.problems.add(origin, message, error=draft.strict or not body)
    values["instructions"] = "\n\n".join(filter(None, (stated.strip(), body)))
    values["handle"] = handle
    values["name"] = values.get("name") or defaults.name[:100]
    values["call_name"] = defaults.name if defaults.name != handle else None
    values["entry_point"] = defaults.entry_point
    values["model_is_hint"] = not draft.strict or values.get("model") == "inherit"


def _choose_tools(
    draft: DefinitionDraft, defaults: FileDefaults, settings: dict[str, Setting]
) -> None:
    servers = draft.values.get("mcpServers")
    lists = ToolLists(servers if isinstance(servers, dict) else (), draft.strict, draft.problems)
    rules = _opencode_rules(draft, settings)
    if (grants := settings.get("tools")) and grants not in rules:
        lists.read_grants(grants)
        if grants.value is None and not draft.strict:
            draft.problems.warn(grants, "`tools` is empty, so this agent has none.")
        if "remember" in lists.granted and "memory" not in draft.values:
            draft.problems.warn(grants, "`remember` needs `memory`.", "remember")
    if denials := settings.get("disallowedTools"):
        lists.read_denials(denials)
    if not draft.may_change_branches:
        writing = toolset.COMMITTING | {"open_pull_request"}
        if grants and (refused := lists.granted & writing - lists.denied):
            message = f"`permissions: {{contents: write}}` is needed for {min(refused)}."
            draft.problems.error(grants, message, min(refused))
        lists.denied |= writing

    names = {name.lower() for name in lists.written or ()}
    may_approve = "submit_review" in names or (draft.strict and "review" not in names)
    draft.values |= {
        "tools": sorted(lists.granted),
        "disallowedTools": sorted(lists.denied),
        "default_tools": _default_tools(draft, defaults, lists.written),
        "reviews_as_reply": not draft.strict,
        "comment_only_reviews": not may_approve,
    }
    if rules or defaults.project_rules:
        _apply_opencode_rules(draft, lists, rules, defaults)


def _default_tools(
    draft: DefinitionDraft, defaults: FileDefaults, listed: list[str] | None
) -> str | None:
    """In a strict file an empty list of tools means the kind's. Elsewhere it means none."""
    if draft.strict and defaults.default_tools != "none":
        return "none" if listed else None
    return defaults.default_tools if listed is None else "none"


def _opencode_rules(draft: DefinitionDraft, settings: dict[str, Setting]) -> list[Setting]:
    """Returns the `tools` map, if the file is opencode's, and then `permission`."""
    permission, tools = settings.get("permission"), settings.get("tools")
    rules = [permission] if permission and permission.value is not None else []
    if draft.strict or not (tools and tools.value and isinstance(tools.value, dict)):
        return rules
    # Only opencode writes a server's tools as `SERVER_*`.
    names_server = "mode" in settings and any(
        name.endswith("_*") and not toolset.is_mcp(name) for name in tools.value
    )
    is_opencode = rules or names_server or draft.problems.path.startswith(".opencode/")
    return [tools, *rules] if is_opencode else rules


def _apply_opencode_rules(
    draft: DefinitionDraft, lists: ToolLists, rules: list[Setting], defaults: FileDefaults
) -> None:
    permissions = Permissions(draft.problems, lists.servers)
    permissions.read(rules, defaults.project_rules)
    values = draft.values
    values["disallowedTools"] = sorted(lists.denied | permissions.denied)
    values["ask_tools"] = sorted(permissions.asked)
    if draft.strict or lists.written is not None or defaults.default_tools == "none":
        return  # The file says which tools it has, and the rules only take some away.
    has_map = rules and keys.known_key(rules[0].key) == "tools"
    switches = rules[0].value if has_map else {}
    # A map that switches tools on reads as a list, although opencode would leave the others on.
    is_list = any(map(as_flag, switches.values())) and not as_flag(switches.get("*", False))
    usual = toolset.READING if is_list else toolset.KIND_DEFAULTS[defaults.default_tools]
    if is_list or not permissions.granted <= usual:
        servers = {f"mcp__{server}" for server in lists.servers}
        values["tools"] = sorted(usual - toolset.OWN_PULL_ONLY | permissions.granted | servers)


def _validate(draft: DefinitionDraft) -> AgentDefinition:
    """Report and drop each invalid field until the remaining fields validate."""
    while True:
        unknown_keys: list[tuple[str, str]] = []
        try:
            definition = AgentDefinition.model_validate(draft.values, context=unknown_keys)
        except ValidationError as invalid:
            failures = invalid.errors(include_url=False)
            for failure in failures[:MAX_PROBLEMS]:
                _report(draft, failure)
            _drop(draft.values, [failure["loc"] for failure in failures])
            continue
        parents = [draft.origins[key] for key in ("mcpServers", "hooks") if key in draft.origins]
        for key, message in unknown_keys[:MAX_PROBLEMS]:
            parent = next(
                (each for each in parents if each.line_of([key]) != each.line), parents[0]
            )
            draft.problems.add(parent, message, key, error=draft.strict)
        return definition


def _drop(values: dict[str, Any], places: Iterable[tuple[str | int, ...]]) -> None:
    """Remove the invalid fields. One invalid MCP server does not remove the others."""
    servers = values.get("mcpServers")
    names = set(servers) if isinstance(servers, dict) else set()
    for key, *inner in places:
        if key == "mcpServers" and inner and inner[0] in names:
            values.get("mcpServers", {}).pop(inner[0], None)
        else:
            values.pop(str(key), None)


def _report(draft: DefinitionDraft, failure: ErrorDetails) -> None:
    key, *inner = failure["loc"]
    # Pydantic's error path also names the union members it tried; leave those out.
    words = [part for part in inner if isinstance(part, str) and "[" not in part and part != "bool"]
    origin = draft.origins.get(str(key))
    cause = _PLAIN_MESSAGES.get(failure["type"], failure["msg"]).removeprefix("Value error, ")
    cause = cause.replace("Input should", "It should").removesuffix(" after validation, not more")
    cause += "" if cause.endswith((".", "?")) else "."
    wrong = failure["input"]
    if isinstance(wrong, str) and failure["type"] not in ("key", "value_error", "missing"):
        cause = f"{quoted(wrong)} does not fit. {cause}"
    place = ".".join([origin.key if origin else str(key), *(word[:60] for word in words)])
    fatal = draft.strict or key not in _LENIENT_KEYS
    message = f"{place}: {cause}" + ("" if fatal else " It is left out.")
    key_path = (*words, failure.get("ctx", {}).get("key"), wrong)
    draft.problems.add(origin or 1, message, *key_path, error=fatal)
