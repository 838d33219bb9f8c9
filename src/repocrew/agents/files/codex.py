"""What is Codex's own: the roles of `.codex/config.toml`, and its switches for tools."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from posixpath import normpath

from repocrew.agents.files.header import Setting, UnreadableError, decode
from repocrew.agents.files.layout import CODEX_CONFIG
from repocrew.agents.files.toml_header import TomlKeys, load_toml

# Under `[tools]` these switch extras on or off. They do not stand for a list of all its tools.
_EXTRAS = frozenset({"web_search", "view_image", "update_plan", "experimental_request_user_input"})


@dataclass(frozen=True)
class Role:
    name: str
    line: int
    settings: tuple[Setting, ...]
    # The file that holds the rest of its settings, from the repository's root.
    file: str | None


def read_roles(data: bytes) -> list[Role]:
    """Raises `UnreadableError`."""
    text = decode(data)
    tables = load_toml(text).get("agents")
    if not isinstance(tables, dict):
        return []
    lines, roles = TomlKeys(text, CODEX_CONFIG), []
    # Beside the tables stand Codex's own limits, such as `max_threads`.
    for name, table in tables.items():
        if isinstance(table, dict):
            file = table.pop("config_file", None)
            line = lines.line("agents", name, "config_file")
            if not isinstance(file, str | None):
                raise UnreadableError(line, "`config_file` must be a path.")
            if file is not None:
                file = "../" if file.startswith("/") else normpath(f".codex/{file}")
            roles.append(Role(name, line, tuple(lines.settings(table, "agents", name)), file))
    return roles


def with_switches_read(settings: Iterable[Setting]) -> Iterator[Setting]:
    """The settings, with `[tools]` and `[features]` in our terms."""
    for setting in settings:
        table = setting.value if isinstance(setting.value, dict) else {}
        if setting.key == "features" and table.get("shell_tool") == "false":
            yield replace(setting, key="disallowedTools", value="run_command")
        elif setting.key == "tools" and table:
            if others := {name: on for name, on in table.items() if name not in _EXTRAS}:
                yield replace(setting, value=others)
        else:
            yield setting
