"""An agent as another tool's file, and what is lost on the way."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import frontmatter
import tomli_w

from repocrew.agents import toolset
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files.parsing import EXPORT_MARK, parse_file

_UNLIMITED_WIDTH = 2**30
# Other tools have coarser names than ours. A name is exported if the agent has its paired tool.
_CLAUDE_TOOLS = {
    "Read": "read_file",
    "Grep": "search_code",
    "Glob": "search_code",
    "Edit": "edit_file",
    "Write": "write_file",
    "Bash": "run_command",
    "Task": "delegate",
    "WebFetch": "fetch_url",
    "Skill": "load_skill",
}
_COPILOT_TOOLS = {
    "read": "read_file",
    "search": "search_code",
    "edit": "edit_file",
    "execute": "run_command",
    "agent": "delegate",
    "web": "fetch_url",
}
_CHANGING = toolset.EDITING | {"run_command"}


def _claude(agent: AgentDefinition) -> dict[str, Any]:
    denied = set(agent.disallowed_tools) | (_CHANGING if agent.readonly else set())
    denials = [name for name, tool in _CLAUDE_TOOLS.items() if tool in denied]
    denials += ["NotebookEdit"] if "Edit" in denials else []
    denials += sorted({*filter(toolset.is_mcp, agent.disallowed_tools), *agent.withheld_mcp_tools})
    tools = _tool_list(agent, _CLAUDE_TOOLS, lambda entry: entry)
    mode = "bypassPermissions" if agent.approval == "none" else None
    spec = agent.model_dump(mode="json", exclude_defaults=True)
    hooks = {
        event: [
            {"matcher": rule.matcher, "hooks": [_with_type(hook) for hook in rule.hooks]}
            for rule in rules
        ]
        for event, rules in agent.hooks.items()
    }
    return {
        "tools": ", ".join(tools) if tools else tools,
        "disallowedTools": ", ".join(denials) or None,
        "permissionMode": "dontAsk" if agent.dont_ask else mode,
        "maxTurns": agent.max_turns or None,
        **{key: spec.get(key) for key in ("skills", "memory", "background", "isolation")},
        "hooks": hooks or None,
        "mcpServers": [{name: _with_type(own)} for name, own in agent.mcp_servers.items()] or None,
    }


def _cursor(agent: AgentDefinition) -> dict[str, Any]:
    return {"readonly": not _can_edit(agent) or None, "is_background": agent.background or None}


def _codex(agent: AgentDefinition) -> dict[str, Any]:
    return {
        "model_reasoning_effort": agent.reasoning_effort,
        "sandbox_mode": "workspace-write" if _can_edit(agent) else "read-only",
        "developer_instructions": agent.instructions,
    }


def _copilot(agent: AgentDefinition) -> dict[str, Any]:
    def as_path(entry: str) -> str:
        server, _, tool = entry.removeprefix("mcp__").partition("__")
        return f"{server}/{tool or '*'}"

    servers = {
        # Copilot has no way to withhold one tool of a server.
        name: _with_type(server.model_copy(update={"disabled_tools": ()}))
        | {"tools": list(server.tools)}
        for name, server in agent.mcp_servers.items()
    }
    return {
        "tools": _tool_list(agent, _COPILOT_TOOLS, as_path),
        "disable-model-invocation": agent.disable_model_invocation or None,
        "target": agent.target,
        "metadata": agent.metadata or None,
        "mcp-servers": servers or None,
    }


def _can_edit(agent: AgentDefinition) -> bool:
    return bool(agent.granted_tools & toolset.EDITING)


def _with_type(part: Any) -> dict[str, Any]:
    return {"type": part.type, **part.model_dump(mode="json", exclude_defaults=True)}


def _tool_list(
    agent: AgentDefinition, names: Mapping[str, str], spell_mcp: Callable[[str], str]
) -> list[str] | None:
    """Returns None only for an unrestricted agent, since a missing list grants every tool."""
    narrowed = any(not own.enabled or "*" not in own.tools for own in agent.mcp_servers.values())
    unrestricted = not (agent.tools or agent.disallowed_tools or agent.readonly or narrowed)
    if agent.default_tools == "code" and unrestricted:
        return None
    granted = agent.tool_names
    own = [name for name, tool in names.items() if tool in granted]
    return own + [spell_mcp(entry) for entry in granted if toolset.is_mcp(entry)]


@dataclass(frozen=True)
class Format:
    path: str
    header: Callable[[AgentDefinition], dict[str, Any]]
    # The fields that the format can hold, besides name, description, model and instructions.
    carries: tuple[str, ...]

    def holds(self, path: str) -> bool:
        """Whether the tool already reads the file at this path."""
        folder, suffix = self.path.split("{}")
        return path.startswith(folder) and path.lower().endswith(suffix)


FORMATS = {
    "claude": Format(
        ".claude/agents/{}.md",
        _claude,
        (
            *("tools", "disallowed_tools", "readonly", "approval", "dont_ask", "max_turns"),
            *("skills", "memory", "background", "isolation", "hooks", "mcp_servers"),
        ),
    ),
    "cursor": Format(".cursor/agents/{}.md", _cursor, ("readonly", "background")),
    "codex": Format(".codex/agents/{}.toml", _codex, ("readonly", "reasoning_effort")),
    "copilot": Format(
        ".github/agents/{}.agent.md",
        _copilot,
        ("tools", "disable_model_invocation", "target", "metadata", "mcp_servers"),
    ),
}
# These fields may be written differently, so `_losses` compares the tools that they grant.
_TOOL_FIELDS = ("tools", "disallowed_tools", "readonly")
# The loss of these derived fields is worth a warning too.
_SPEC_EXTRAS = (
    *("ask_tools", "comment_targets", "delegates", "dont_ask", "max_writes", "model_fallbacks"),
    "target",
)


@dataclass(frozen=True)
class Export:
    path: str
    text: str
    warnings: tuple[str, ...]


def export(agent: AgentDefinition, to: str) -> Export:
    form = FORMATS[to]
    path = form.path.format(agent.handle)
    common = {"name": agent.display_name, "description": agent.description, "model": agent.model}
    header = {
        key: value for key, value in (common | form.header(agent)).items() if value is not None
    }
    if path.endswith(".toml"):
        text = f"{EXPORT_MARK}\n{tomli_w.dumps(header, multiline_strings=True)}"
    else:
        post = frontmatter.Post(agent.instructions)
        post.metadata.update(header)
        opening = f"---\n{EXPORT_MARK}"
        text = frontmatter.dumps(
            post, start_delimiter=opening, sort_keys=False, width=_UNLIMITED_WIDTH
        )
        text += "\n"
    # Reading the file back shows which fields were lost, so that each gets a warning.
    (copy,) = parse_file(path, text.encode())
    return Export(path, text, tuple(_losses(agent, copy.definition, form)))


def _losses(agent: AgentDefinition, copy: AgentDefinition, form: Format) -> Iterator[str]:
    stated = {*agent.to_spec(), *_SPEC_EXTRAS}
    for name, field in AgentDefinition.model_fields.items():
        key, value = field.alias or name, getattr(agent, name)
        if name in _TOOL_FIELDS:
            lost = bool(value) and name not in form.carries
        else:
            lost = key in stated and value != getattr(copy, name) and name != "name"
        if lost:
            yield f"`{key}` is not carried."
    ours, theirs = set(agent.tool_names), set(copy.tool_names)
    differences = [
        f"{verb} {', '.join(sorted(tools))}"
        for verb, tools in (("gains", theirs - ours), ("loses", ours - theirs))
        if tools
    ]
    if differences:
        yield f"`tools` differ there: the agent {', and '.join(differences)}."
    if "approval" in form.carries and copy.approval == "none":
        yield "`approval: none` became `permissionMode: bypassPermissions`: it will never ask."
