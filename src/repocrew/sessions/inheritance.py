"""What a delegate inherits from its caller, so that delegating lifts no limit."""

from repocrew.agents import toolset
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.trigger_options import Access
from repocrew.settings import tighter_limit
from repocrew.triggers.access import ROLES

_MODEL = ("provider", "model", "model_fallbacks", "model_is_hint")
_RESTRICTIONS = ("readonly", "dont_ask", "comment_only_reviews")


def as_delegate(agent: AgentDefinition, caller: AgentDefinition) -> AgentDefinition:
    """The caller's standing and budgets are not copied here: they apply through the origin."""
    denials = (_as_spelt_by(agent, name) for name in caller.disallowed_tools)
    changes: dict[str, object] = {
        **{name: getattr(agent, name) or getattr(caller, name) for name in _RESTRICTIONS},
        "disallowed_tools": tuple(dict.fromkeys([*agent.disallowed_tools, *denials])),
        "ask_tools": tuple(dict.fromkeys([*agent.ask_tools, *caller.ask_tools])),
        "approval": toolset.stricter(agent.approval, caller.approval),
        "max_turns": int(tighter_limit(agent.max_turns, caller.max_turns)),
        # These two say who may approve its calls.
        "allowed_callers": agent.allowed_callers or caller.allowed_callers,
        "trigger": max(agent.trigger, caller.trigger, key=_rank),
    }
    if guards := caller.hooks.get("PreToolUse"):
        own = [rule for rule in agent.hooks.get("PreToolUse", ()) if rule not in guards]
        changes["hooks"] = agent.hooks | {"PreToolUse": (*guards, *own)}
    if (agent.model or "").lower() == "inherit":
        changes |= {name: getattr(caller, name) for name in _MODEL}
    return agent.model_copy(update=changes)


def _rank(access: Access | None) -> int:
    return ROLES.index(access.min if access and access.min else "write")


def _as_spelt_by(agent: AgentDefinition, denial: str) -> str:
    """Respells a denied MCP tool, since the two files may write its server in another case."""
    for server in agent.mcp_servers:
        prefix = f"mcp__{server}"
        if f"{denial}__".lower().startswith(f"{prefix}__".lower()):
            return prefix + denial[len(prefix) :]
    return denial
