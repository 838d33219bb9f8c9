"""The one type that describes an agent, whether it is a file, stored, or written in Python."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, ValidationError
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import InitErrorDetails

from repocrew.agents import toolset
from repocrew.agents.fields import (
    MAX_NAMES,
    CommaSeparated,
    ConfigModel,
    Globs,
    Names,
    any_spelling,
    key_error,
)
from repocrew.agents.hooks import Hook, HookEvent, HooksByEvent
from repocrew.agents.mcp_servers import McpServer, McpServers
from repocrew.agents.review_options import ReviewOptions
from repocrew.agents.spelling import fold, quoted, suggestion
from repocrew.agents.toolset import Approval, Kind
from repocrew.agents.trigger_options import Access, Triggers

MemoryScope = Literal["project", "user", "local"]
Isolation = Literal["worktree"]

CREW_VERBS = frozenset(
    {"approve", "reject", "cancel", "assign", "request", "pause", "resume", "why", "help"}
)
RESERVED_HANDLES = CREW_VERBS | {"crew", "all"}
MAX_STORED_INSTRUCTIONS = 64 * 1024

# Only the file reader sets these fields. A session stores them, but the API does not accept them.
DERIVED = frozenset(
    {
        "ask_tools",
        "call_name",
        "comment_only_reviews",
        "comment_targets",
        "default_tools",
        "delegates",
        "dont_ask",
        "entry_point",
        "max_writes",
        "model_fallbacks",
        "model_is_hint",
        "reviews_as_reply",
        "target",
        "when_to_use_examples",
    }
)


def handle_problem(handle: str, app_slug: str = "", shortest: int = 2) -> str | None:
    """Returns why an agent cannot have this handle, or None if it can."""
    if not re.fullmatch(rf"[a-z0-9-]{{{shortest},40}}", handle):
        return (
            f"The handle {quoted(handle)} must be {shortest} to 40 lower-case letters, digits"
            " and hyphens."
        )
    if handle in RESERVED_HANDLES or handle == app_slug.lower():
        return f"The handle {quoted(handle)} is reserved."
    return None


def _known_tool(name: str) -> str:
    if toolset.is_mcp(name) and len(name) <= 200:
        return name if name == toolset.ANY_MCP else name.removesuffix("__*")
    if name.lower() not in toolset.ALL_TOOLS:
        raise ValueError(f"Unknown tool {quoted(name)}.{suggestion(name, toolset.ALL_TOOLS)}")
    return name.lower()


def _host(entry: str) -> str:
    found = re.fullmatch(r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?(?::([0-9]{1,5}))?", entry.lower())
    if not found or not 0 < int(found[1] or 443) < 65536:
        raise ValueError(f"{quoted(entry)} is not a `host` or `host:port`.")
    return entry.lower()


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name):
        raise ValueError(f"{quoted(name)} is not a secret's name: letters, digits, underscores.")
    return name


ToolNames = Annotated[
    tuple[Annotated[str, AfterValidator(_known_tool)], ...],
    Field(max_length=MAX_NAMES),
    CommaSeparated,
]
Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], Field(max_length=32)]
SecretName = Annotated[str, AfterValidator(_variable_name)]
Secrets = Annotated[tuple[SecretName, ...], Field(max_length=32)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]


class AgentDefinition(ConfigModel):
    """An agent: what it is told, what it may do, and what starts it."""

    synonyms: ClassVar[Mapping[str, str]] = {
        "allowedtools": "tools",
        "allowedcallerids": "allowed_callers",
        "avatarurl": "avatar",
        "effort": "reasoning_effort",
        "isbackground": "background",
        "maxiterationperrun": "max_turns",
        "maxiterationsperrun": "max_turns",
        "maxsteps": "max_turns",
        "mcpconfig": "mcp_servers",
        "modelreasoningeffort": "reasoning_effort",
        "userinvokable": "user_invocable",
    }

    handle: str
    """What follows the `@` in a mention."""
    name: str = Field(default="", max_length=100)
    """The name that lists and comments show."""
    description: str = ""
    """Shown in lists, and read by agents that choose a delegate."""
    kind: Annotated[Kind, any_spelling(Kind)] = "custom"
    """Chooses the built-in guidance and the default tools."""
    provider: str | None = None
    """A connector's name or id."""
    model: str | None = None
    instructions: str = ""
    tools: ToolNames = ()
    """Replaces the kind's default tools."""
    disallowed_tools: ToolNames = Field(default=(), alias="disallowedTools")
    """Tools to take away. A denial always wins."""
    readonly: bool = False
    """Leaves only the tools that read, and the reply."""

    triggers: Triggers = Field(default_factory=lambda: Triggers(mention=True))
    trigger: Access | None = None
    approval: Annotated[Approval, any_spelling(Approval)] = "commits"
    """Which calls wait for a person."""
    enabled: bool = True
    """A disabled agent is listed, and never starts."""
    user_invocable: bool = True
    """Whether a mention starts it."""
    allowed_callers: Names = ()
    """Logins and `org/team` names who may start it by hand."""
    aliases: Names = ()
    """Logins and `org/team` names that stand in for it as assignee or reviewer."""
    allowed_labels: Names = ()
    """The labels it may apply in a session that an outsider started."""
    review: ReviewOptions = Field(default_factory=ReviewOptions)
    """How it reviews a pull request."""

    max_turns: Count = 0
    """Model calls in one session. 0 inherits the setting."""
    max_tokens: Count = 0
    """Billed tokens in one session. 0 inherits the setting."""
    max_cost_cents: Count = 0
    """The cost of one session. 0 inherits the setting."""
    concurrency: Count = 0
    """Its sessions that may run at once in one repository. 0 leaves that to the setting."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    reasoning_effort: str | None = Field(default=None, max_length=40)

    avatar: str | None = None
    """The URL of an image that heads its comments."""
    color: str | None = None
    metadata: dict[str, JsonValue] = Field(default_factory=dict)

    skills: Names = ()
    """Skills whose text goes into the prompt."""
    hooks: HooksByEvent = Field(default_factory=dict)
    mcp_servers: McpServers = Field(default_factory=dict, alias="mcpServers")
    memory: Annotated[MemoryScope, any_spelling(MemoryScope)] | None = None
    """Whose notes it keeps: the repository's, each person's, or each item's."""
    background: bool = False
    """As a delegate, it works on its own branch and its caller does not wait."""
    isolation: Annotated[Isolation, any_spelling(Isolation)] | None = None
    """As a delegate, it has its own pending edits and branch."""
    disable_model_invocation: bool = Field(default=False, alias="disableModelInvocation")
    """Other agents may not delegate to it."""
    secrets: Annotated[Secrets, CommaSeparated] = ()
    """The names of stored secrets that its sandbox may use."""
    egress: Annotated[Hosts, CommaSeparated] = ()
    """The hosts that it may reach over HTTPS."""

    locked: bool = False
    """Nearer agents with the same handle do not replace it."""
    repositories: Globs = ()
    """For a shared agent, globs of the repositories it applies to. Empty is all."""

    # While `tools` is empty, the agent gets this kind's tools. None means those of its own `kind`.
    default_tools: SkipJsonSchema[Kind | Literal["none"] | None] = None
    # On a pull request the agent may answer by `submit_review`, even if it lacks that tool.
    reviews_as_reply: SkipJsonSchema[bool] = False
    comment_only_reviews: SkipJsonSchema[bool] = False
    # A call that would wait for approval is refused instead.
    dont_ask: SkipJsonSchema[bool] = False
    # Calls to these wait for a person, whatever `approval` says.
    ask_tools: SkipJsonSchema[tuple[str, ...]] = ()
    # The names of the only agents that it may delegate to. None allows any.
    delegates: SkipJsonSchema[tuple[str, ...] | None] = None
    # Lower limits than ours on a session's comments and new issues, by kind of write.
    max_writes: SkipJsonSchema[dict[str, int]] = Field(default_factory=dict)
    # The items that it may comment on besides the session's own. None allows any.
    comment_targets: SkipJsonSchema[tuple[int, ...] | None] = None
    # A connector that lacks the named model uses its default, instead of refusing.
    model_is_hint: SkipJsonSchema[bool] = False
    model_fallbacks: SkipJsonSchema[tuple[str, ...]] = ()
    # The file's name before slugging, such as `speckit.plan`.
    call_name: SkipJsonSchema[str | None] = None
    when_to_use_examples: SkipJsonSchema[tuple[str, ...]] = ()
    # Copilot's `target`, kept for export.
    target: SkipJsonSchema[str | None] = None
    # A Python agent's function.
    entry_point: SkipJsonSchema[str | None] = None

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any], app_slug: str = "") -> Self:
        """A stored agent, from the API's spec. Raises `ValidationError`."""
        agent = cls.model_validate(spec)
        derived = {fold(name) for name in DERIVED}
        problems = {key: f"Unknown key {quoted(key)}." for key in spec if fold(key) in derived}
        if problem := handle_problem(agent.handle, app_slug, shortest=3):
            problems["handle"] = problem
        if len(agent.instructions.encode(errors="replace")) > MAX_STORED_INSTRUCTIONS:
            problems["instructions"] = "The instructions are over 64 KiB."
        if problems:
            details = [
                InitErrorDetails(type=key_error(key, message), loc=(key,), input=None)
                for key, message in problems.items()
            ]
            raise ValidationError.from_exception_data(cls.__name__, details)
        return agent

    def to_spec(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(DERIVED))

    @property
    def display_name(self) -> str:
        return self.name or self.handle

    @property
    def works_apart(self) -> bool:
        """As a delegate, it has pending edits and a branch of its own."""
        return self.background or self.isolation is not None

    def instructions_for(self, task: str) -> str:
        return self.instructions.replace("$ARGUMENTS", task)

    @property
    def model_candidates(self) -> tuple[str, ...]:
        """The models it names, best first."""
        return (self.model, *self.model_fallbacks) if self.model else ()

    @property
    def granted_tools(self) -> frozenset[str]:
        """The built-in tools that the agent may call. For MCP tools, see `grants`."""
        granted = set(self.tools) & toolset.ALL_TOOLS
        if not self.tools and self.default_tools != "none":
            granted |= toolset.KIND_DEFAULTS[self.default_tools or self.kind]
        if granted >= toolset.WILDCARD:
            granted |= toolset.OWN_PULL_ONLY  # `*` grants these too, without listing them.
        if self.memory:
            granted.add("remember")
        else:
            granted.discard("remember")
        if self.skills:
            granted.add("load_skill")
        if self.readonly:
            granted &= toolset.KEPT_WHEN_READONLY
        denied = set(self.disallowed_tools)
        return frozenset(tool for tool in granted if denied.isdisjoint(self._covering(tool)))

    def _covering(self, tool: str) -> tuple[str, ...]:
        """The tools whose rules apply to this tool. An unlisted `merge_base` follows `commit`."""
        is_unlisted_merge = tool == "merge_base" and tool not in self.tools
        return (tool, "commit") if is_unlisted_merge else toolset.covering_tools(tool)

    def offered_tools(self, *, on_pull_request: bool) -> frozenset[str]:
        """`granted_tools`, and the review by which an imported agent answers on a pull request."""
        granted = self.granted_tools
        may_review = self.reviews_as_reply and "submit_review" not in self.disallowed_tools
        if on_pull_request and may_review and granted & toolset.READING:
            return granted | {"submit_review"}
        return granted

    @property
    def granted_servers(self) -> dict[str, McpServer]:
        """The MCP servers to start: those that `tools` lists, or all if it is absent."""
        listed = [f"{entry}__" for entry in self.tools if toolset.is_mcp(entry)]
        unlimited = not self.tools or toolset.ANY_MCP in self.tools
        return {
            name: server
            for name, server in self.mcp_servers.items()
            if self._may_use_server(name)
            and (unlimited or any(entry.startswith(f"mcp__{name}__") for entry in listed))
        }

    @property
    def tool_names(self) -> list[str]:
        """Every tool that the agent may call. `mcp__server` is any tool of that server."""
        denied = {entry.lower() for entry in self.disallowed_tools}
        mcp = {entry for name in self.granted_servers for entry in self._granted_mcp_tools(name)}
        return sorted(self.granted_tools | {entry for entry in mcp if entry.lower() not in denied})

    def _granted_mcp_tools(self, name: str) -> set[str]:
        """The tools of a server that both `tools` and the server's own lists allow."""
        server, whole = self.mcp_servers[name], f"mcp__{name}"
        own = {f"{whole}__{tool}" for tool in server.tools}
        if not self.tools or toolset.covers(self.tools, whole):
            listed = {whole} if "*" in server.tools else own
        else:
            listed = {entry for entry in self.tools if entry.startswith(f"{whole}__")}
            listed = listed if "*" in server.tools else listed & own
        return listed - {f"{whole}__{tool}" for tool in server.disabled_tools}

    @property
    def withheld_mcp_tools(self) -> list[str]:
        """The denied tools of the servers that `tool_names` lists as a whole."""
        denied = {
            f"mcp__{name}__{tool}"
            for name, server in self.mcp_servers.items()
            for tool in server.disabled_tools
        }
        prefixes = tuple(f"{name}__" for name in self.tool_names if toolset.is_mcp(name))
        return sorted(
            tool for tool in {*denied, *self.disallowed_tools} if tool.startswith(prefixes)
        )

    def grants(self, tool: str) -> bool:
        """Whether the agent may call a built-in tool, or `mcp__server__tool`."""
        if not toolset.is_mcp(tool):
            return tool in self.granted_tools
        offered = any(
            tool.startswith(prefix := f"mcp__{name}__")
            and self._may_use_server(name)
            and server.offers(tool.removeprefix(prefix))
            for name, server in self.mcp_servers.items()
        )
        listed = not self.tools or toolset.covers(self.tools, tool)
        return offered and listed and not toolset.covers(self.disallowed_tools, tool)

    def asks_before(self, tool: str) -> bool:
        if toolset.is_mcp(tool):
            return toolset.covers(self.ask_tools, tool)
        return not set(self.ask_tools).isdisjoint(self._covering(tool))

    def _may_use_server(self, server: str) -> bool:
        has_no_tools = not self.tools and self.default_tools == "none"
        denied = self.readonly or toolset.covers(self.disallowed_tools, f"mcp__{server}")
        return self.mcp_servers[server].enabled and not (has_no_tools or denied)

    def hooks_for(self, event: HookEvent, tool: str | None = None) -> list[Hook]:
        """The hooks of an event, in order; with `tool`, only those that match it."""
        rules = self.hooks.get(event, ())
        return [hook for rule in rules if not tool or rule.matches(tool) for hook in rule.hooks]
