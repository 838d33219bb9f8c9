"""The keys that a header may hold, in every dialect."""

from repocrew.agents.definition import DERIVED, AgentDefinition
from repocrew.agents.spelling import fold, one_typo_apart

# Keys that are not fields of the definition, but stand for some.
TRANSLATED = (
    *("budget", "infer", "max_budget_per_run", "on", "permissionMode", "permissions"),
    *("sandbox_mode", "target"),
)
# Known from other tools, and of no effect here.
INERT = ("handoffs", "argument-hint", "profile_store_dir", "tags", "category", "version")
# They grant nothing, so one that is repeated is only a warning.
POWERLESS = frozenset(
    {"name", "description", "color", "avatar", "metadata", "model", "temperature", *INERT}
)
# Their value is free text, whatever it starts with.
TEXT = frozenset({"name", "description", "color", *INERT})

# Each accepted key, folded, and the spelling that the docs use.
KEYS = {
    **{folded: key for folded, key in AgentDefinition.spellings().items() if key not in DERIVED},
    **{fold(key): key for key in (*TRANSLATED, *INERT)},
    "developerinstructions": "instructions",
}

_RESTRICTING = frozenset(
    {
        *("kind", "tools", "disallowedTools", "readonly", "approval", "hooks", "enabled"),
        *("triggers", "trigger", "allowed_callers", "allowed_labels", "user_invocable"),
        *("max_turns", "max_tokens", "max_cost_cents", "concurrency", "locked", "repositories"),
        *("disableModelInvocation", "budget", "permissionMode", "permissions", "sandbox_mode"),
        "target",
    }
)
_RESTRICTING_SPELLINGS = {folded: key for folded, key in KEYS.items() if key in _RESTRICTING}


def known_key(written: str) -> str | None:
    return KEYS.get(fold(written))


def restricts(written: str) -> bool:
    return fold(written) in _RESTRICTING_SPELLINGS


def mistyped_restriction(written: str) -> str | None:
    """The restricting key that an unknown one is a single typo away from."""
    folded = fold(written)
    for spelling, key in _RESTRICTING_SPELLINGS.items():
        if abs(len(spelling) - len(folded)) < 2 and one_typo_apart(folded, spelling):
            return key
    return None
