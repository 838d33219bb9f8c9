"""Hooks as a definition holds them, and which calls they match."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from repocrew.agents.fields import ConfigModel, any_spelling, safe_regex
from repocrew.agents.spelling import fold
from repocrew.agents.toolset import matcher_names

HookEvent = Literal[
    "PreToolUse", "PostToolUse", "Stop", "SessionStart", "SessionEnd", "UserPromptSubmit"
]
HookType = Literal["command", "prompt"]

PROMPT_SECONDS = 30

_PLAIN_NAMES = re.compile(r"[\w\-|, ]*")


def _safe_matcher(matcher: str) -> str:
    if matcher == "*" or _PLAIN_NAMES.fullmatch(matcher):
        return matcher
    return safe_regex(matcher, "matcher")


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, dict) else value


class _HookModel(ConfigModel):
    @classmethod
    def _tolerates(cls, key: str, value: object) -> bool:
        return True


class Hook(_HookModel):
    """A command to run, or a question for the model."""

    synonyms: ClassVar[Mapping[str, str]] = {"timeoutsec": "timeout", "if": "condition"}

    type: Annotated[HookType, any_spelling(HookType)] = "command"
    command: str = ""
    args: tuple[str, ...] | None = None
    """With these, `command` is a program that is started without a shell."""
    prompt: str = ""
    condition: str = Field(default="", alias="if", max_length=500)
    """A permission rule, such as `Bash(git *)`. The hook runs only for calls that match it."""
    timeout: float = Field(default=600, gt=0)
    """Seconds. For a prompt the default is 30."""

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        keys = {fold(str(key)): value for key, value in written.items()}
        is_timed = keys.get("timeout") or keys.get("timeoutsec")
        if fold(str(keys.get("type"))) == "prompt" and not is_timed:
            return {k: v for k, v in written.items() if v is not None} | {"timeout": PROMPT_SECONDS}
        return written

    @model_validator(mode="after")
    def _check_command_or_prompt(self) -> Self:
        if not getattr(self, self.type).strip():
            raise ValueError(f"A {self.type} hook needs `{self.type}`.")
        return self


class HookRule(_HookModel):
    """Hooks, and the tools that they apply to."""

    matcher: Annotated[str, Field(max_length=500), AfterValidator(_safe_matcher)] = ""
    hooks: Annotated[tuple[Hook, ...], BeforeValidator(_one_or_many)]

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        # VS Code lists the hooks right under the event.
        if isinstance(written, dict) and ("command" in written or "prompt" in written):
            hook = {key: value for key, value in written.items() if key != "matcher"}
            return {"matcher": written.get("matcher"), "hooks": [hook]}
        return written

    def matches(self, tool: str) -> bool:
        """Whether the rule applies to a tool, by our name or by a dialect's."""
        names = matcher_names(tool)
        if self.matcher.strip() in ("", "*"):
            return True
        if _PLAIN_NAMES.fullmatch(self.matcher):
            return any(name.strip() in names for name in re.split(r"[|,]", self.matcher))
        return any(re.search(self.matcher, name) for name in names)


HooksByEvent = dict[
    Annotated[HookEvent, any_spelling(HookEvent, subagentstop="Stop")],
    Annotated[tuple[HookRule, ...], BeforeValidator(_one_or_many)],
]
