"""MCP servers as a definition holds them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from repocrew.agents.fields import ConfigModel, Names, any_spelling
from repocrew.agents.spelling import as_flag, fold, one_typo_apart, quoted

MAX_SERVERS = 64

McpTransport = Literal["stdio", "http", "sse"]

_VARIABLE = re.compile(
    r"\$\{\{\s*secrets\.(?P<actions>\w+)\s*\}\}"
    r"|\$\{(?P<braced>\w+)(?::-(?P<default>[^}$]*))?\}"
    r"|\$(?P<bare>[A-Za-z_]\w*)"
)


def expand_variables(text: str, values: Mapping[str, str]) -> str:
    """Fill in `${VAR}`, `${VAR:-default}`, `$VAR` and `${{ secrets.VAR }}`; others stay."""

    def fill(found: re.Match[str]) -> str:
        name = found["actions"] or found["braced"] or found["bare"]
        return values.get(name, found[0] if found["default"] is None else found["default"])

    return _VARIABLE.sub(fill, text)


class McpServer(ConfigModel):
    """A program to start (`command`), or an address to call (`url`)."""

    synonyms: ClassVar[Mapping[str, str]] = {
        "transport": "type",
        "httpheaders": "headers",
        "enabledtools": "tools",
    }

    type: Annotated[
        McpTransport, any_spelling(McpTransport, local="stdio", streamablehttp="http")
    ] = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    url: str = ""
    headers: dict[str, str] = Field(default_factory=dict)
    tools: Names = ("*",)
    """The server's tools that the agent may use."""
    disabled_tools: Names = ()
    enabled: bool = True

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        if isinstance(written, dict):
            keys = {fold(str(key)) for key in written}
            if "url" in keys and not keys & {"type", "transport", "command"}:
                return written | {"type": "http"}
        return written

    @classmethod
    def _tolerates(cls, key: str, value: object) -> bool:
        """A key that may be meant to restrict the server is an error, as ignoring it is unsafe."""
        if key == "disabled":
            return as_flag(value) is False
        is_typo = any(one_typo_apart(key, own) for own in ("tools", "enabled", "disabledtools"))
        return not (is_typo or key == "allowed" or key.endswith("tools"))

    @model_validator(mode="after")
    def _check_command_or_url(self) -> Self:
        needed = "command" if self.type == "stdio" else "url"
        if not getattr(self, needed).strip():
            raise ValueError(f"A server of type {self.type} needs `{needed}`.")
        return self

    def offers(self, tool: str) -> bool:
        return ("*" in self.tools or tool in self.tools) and tool not in self.disabled_tools


def servers_by_name(written: object) -> object:
    """A map of servers, also from Claude's list of maps and from OpenHands' `mcp_config`."""
    if isinstance(written, dict) and [fold(str(key)) for key in written] == ["mcpservers"]:
        return servers_by_name(next(iter(written.values())))
    if not isinstance(written, list) or not all(isinstance(entry, dict) for entry in written):
        return written
    servers: dict[object, object] = {}
    for entry in written:
        if repeated := servers.keys() & entry.keys():
            raise ValueError(f"The server {quoted(repeated.pop())} is given twice.")
        servers |= entry
    return servers


McpServers = Annotated[
    dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")], McpServer],
    Field(max_length=MAX_SERVERS),
    BeforeValidator(servers_by_name),
]
