"""The keys that a header may hold, in every dialect."""

from repocrew.agents.definition import DERIVED, AgentDefinition
from repocrew.agents.spelling import fold, one_typo_apart

# These keys are not fields of the definition, but are translated into fields.
TRANSLATED = (
    *("budget", "infer", "max_budget_per_run", "on", "permissionMode", "permissions"),
    *("sandbox_mode", "target", "agents", "default_permissions"),
    *("disable", "hidden", "mode", "permission", "steps"),
)
# Other tools use these keys. We accept and ignore them.
IGNORED = (
    *("handoffs", "argument-hint", "profile_store_dir", "tags", "category", "version"),
    *("initialPrompt", "nickname_candidates", "model_verbosity", "model_reasoning_summary"),
    *("model-policy", "advancedOptions", "deferred-tool-loading", "strict-tools-list"),
    *("include-custom-instructions", "top_p", "textVerbosity", "variant"),
)
# These keys grant nothing, so repeating one is only a warning.
DESCRIPTIVE = frozenset(
    {"name", "description", "color", "avatar", "metadata", "model", "temperature", *IGNORED}
)
# The values of these keys are free text, even if they start like a YAML list or map.
TEXT = frozenset({"name", "description", "color", *IGNORED})

# This maps the folded form of each accepted key to the spelling that the docs use.
KEYS = {
    **{folded: key for folded, key in AgentDefinition.spellings().items() if key not in DERIVED},
    **{fold(key): key for key in (*TRANSLATED, *IGNORED)},
    "developerinstructions": "instructions",
    "disabled": "disable",
}

_RESTRICTING = frozenset(
    {
        *("kind", "tools", "disallowedTools", "readonly", "approval", "hooks", "enabled"),
        *("triggers", "trigger", "allowed_callers", "allowed_labels", "user_invocable"),
        *("max_turns", "max_tokens", "max_cost_cents", "concurrency", "locked", "repositories"),
        *("disableModelInvocation", "budget", "permissionMode", "permissions", "sandbox_mode"),
        *("target", "permission", "disable", "default_permissions"),
    }
)
_RESTRICTING_SPELLINGS = {folded: key for folded, key in KEYS.items() if key in _RESTRICTING}


def known_key(written: str) -> str | None:
    return KEYS.get(fold(written))


def restricts(written: str) -> bool:
    return fold(written) in _RESTRICTING_SPELLINGS


def mistyped_restriction(written: str) -> str | None:
    """Return the restricting key that is one typo away from `written`, if there is one."""
    folded = fold(written)
    for spelling, key in _RESTRICTING_SPELLINGS.items():
        if abs(len(spelling) - len(folded)) < 2 and one_typo_apart(folded, spelling):
            return key
    return None
