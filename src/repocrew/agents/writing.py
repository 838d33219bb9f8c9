"""Adding files to a working copy, without touching any that a person wrote."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from repocrew.agents import codex_config
from repocrew.agents.export import FORMATS, export
from repocrew.agents.files import SETUP_SCRIPT, AgentFile
from repocrew.agents.files.layout import CODEX_CONFIG
from repocrew.agents.files.parsing import is_exported
from repocrew.agents.setup_script import draft_setup_script
from repocrew.agents.working_copy import load_agents

STARTERS = ("reviewer", "coder", "helper", "triage")


class WriteResult(NamedTuple):
    path: str
    # Why the file was not written, if it was not.
    skipped: str = ""
    warnings: tuple[str, ...] = ()


def write_starters(root: Path, also: Sequence[str] = ()) -> Iterator[WriteResult]:
    """Writes the starter agents and a `setup.sh`. A handle that any file defines is left alone."""
    taken = {agent.handle: agent.path for agent in load_agents(root).agents}
    for handle in dict.fromkeys([*STARTERS, *also]):
        path = f".github/agents/{handle}.md"
        if handle in taken:
            yield WriteResult(path, f"{taken[handle]} already defines {handle}")
        elif reason := _why_not_writable(root, path):
            yield WriteResult(path, reason)
        else:
            _write(root / path, (files(__package__) / "starters" / f"{handle}.md").read_bytes())
            yield WriteResult(path)
    if script := draft_setup_script(root):
        yield _write_setup_script(root, script)


def _write_setup_script(root: Path, script: str) -> WriteResult:
    if reason := _why_not_writable(root, SETUP_SCRIPT):
        return WriteResult(SETUP_SCRIPT, reason)
    _write(root / SETUP_SCRIPT, script.encode())
    (root / SETUP_SCRIPT).chmod(0o755)
    return WriteResult(SETUP_SCRIPT)


def write_export(root: Path, agent: AgentFile, to: str) -> WriteResult:
    if agent.errors:
        return WriteResult(agent.path, "it has errors", tuple(map(str, agent.errors)))
    if agent.definition.entry_point:
        return WriteResult(agent.path, f"{agent.handle} is a Python agent")
    if FORMATS[to].holds(agent.path):
        return WriteResult(agent.path, "it is in that format already")
    exported = export(agent.definition, to)
    if reason := _why_not_writable(root, exported.path):
        return WriteResult(exported.path, reason)
    if to == "codex" and (reason := _add_to_codex_config(root, agent)):
        return WriteResult(exported.path, f"{CODEX_CONFIG} cannot name it: {reason}")
    _write(root / exported.path, exported.text.encode())
    return WriteResult(exported.path, warnings=exported.warnings)


def _add_to_codex_config(root: Path, agent: AgentFile) -> str:
    """Returns why the config could not be updated, or an empty string if it was."""
    config = root / CODEX_CONFIG
    if _is_outside(root, config):
        return "a link leads out of the folder"
    try:
        before = config.read_bytes().decode() if config.exists() else ""
        _write(config, codex_config.with_agent(before, agent.definition).encode())
    except ValueError as error:
        return str(error)
    return ""


def _why_not_writable(root: Path, path: str) -> str:
    file = root / path
    if _is_outside(root, file):
        return "a link leads out of the folder"
    if file.is_symlink() or file.exists():
        is_plain = file.is_file() and not file.is_symlink()
        if not (is_plain and is_exported(file.read_text("utf-8-sig", errors="replace"))):
            return "it exists, and repocrew did not write it"
    return ""


def _is_outside(root: Path, file: Path) -> bool:
    return not file.resolve().is_relative_to(root.resolve())


def _write(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
