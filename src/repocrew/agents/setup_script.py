"""Drafts the `setup.sh` that installs a project's dependencies in the sandbox."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import Any

_HEADER = """\
#!/usr/bin/env bash
# Installs what agents need to run this project's tests. It runs in the sandbox, on the default
# branch, and is the only step there with open network access. Its result is reused until this
# script or a lock file changes. There is no root, and ~/.local/bin is first on PATH.
set -euo pipefail"""
# The usual names for the dependencies that tests need.
_FOR_TESTS = re.compile(r"dev|develop|development|tests?|testing")
_TEST_REQUIREMENTS = re.compile(
    rf"requirements(?:[-_/](?:base|{_FOR_TESTS.pattern}))?\.txt"
    rf"|(?:{_FOR_TESTS.pattern})[-_/]requirements\.txt"
)


def draft_setup_script(root: Path) -> str | None:
    """The script for the project in `root`, or None if its kind is not known."""
    sections = [
        "\n".join([f"# {language}", *commands])
        for language, commands in (
            ("Python", _python(root)),
            ("Node", _node(root)),
            ("Go", ["go mod download"] if (root / "go.mod").is_file() else []),
            ("Rust", ["cargo fetch"] if (root / "Cargo.toml").is_file() else []),
        )
        if commands
    ]
    return "\n\n".join([_HEADER, *sections]) + "\n" if sections else None


def _python(root: Path) -> list[str]:
    if (root / "uv.lock").is_file():
        install = _with_tool("uv", "UV_PROJECT_ENVIRONMENT", "sync --frozen --all-extras --inexact")
    elif (root / "poetry.lock").is_file():
        install = _with_tool("poetry", "VIRTUAL_ENV", "install --all-extras --no-interaction")
    elif (root / "Pipfile.lock").is_file():
        install = _with_tool("pipenv", "VIRTUAL_ENV", "sync --dev")
    else:
        install = _with_pip(root)
    environment = "python -m venv ~/.local  # Later commands get this `python` and its scripts."
    return [environment, *install] if install else []


def _with_tool(tool: str, variable: str, arguments: str) -> list[str]:
    """The tool gets an environment of its own, so that its dependencies are not the project's."""
    return [
        f"python -m venv /tmp/{tool}",
        f"/tmp/{tool}/bin/pip install --no-cache-dir {tool}",
        f"{variable}=~/.local /tmp/{tool}/bin/{tool} {arguments}",
    ]


def _with_pip(root: Path) -> list[str]:
    settings = _pyproject(root)
    files = (path.relative_to(root).as_posix() for path in root.glob("*requirements*.txt"))
    nested = (path.relative_to(root).as_posix() for path in root.glob("[rt]*/*.txt"))
    wanted = [f"-r {name}" for name in sorted([*files, *nested]) if _is_for_tests(name)]
    if {"project", "build-system"} & settings.keys() or (root / "setup.py").is_file():
        extras = _names_for_tests(settings.get("project", {}), "optional-dependencies")
        wanted.append("-e " + shlex.quote(f".[{','.join(extras)}]" if extras else "."))
    groups = [f"--group {name}" for name in _names_for_tests(settings, "dependency-groups")]
    pip = "~/.local/bin/pip install --no-cache-dir"
    upgrade = [f"{pip} 'pip>=25.1'  # For --group."] if groups else []
    return [*upgrade, " ".join([pip, *wanted, *groups])] if wanted or groups else []


def _is_for_tests(requirements_file: str) -> bool:
    return bool(_TEST_REQUIREMENTS.fullmatch(requirements_file))


def _pyproject(root: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError:
        # Install the project anyway, so that pip reports the broken file when set-up runs.
        return {"project": {}}


def _names_for_tests(table: object, key: str) -> list[str]:
    names = table.get(key) if isinstance(table, dict) else None
    return list(filter(_FOR_TESTS.fullmatch, names)) if isinstance(names, dict) else []


def _node(root: Path) -> list[str]:
    if not (root / "package.json").is_file():
        return []
    if (root / "pnpm-lock.yaml").is_file():
        return ["npm install --global pnpm", "pnpm install --frozen-lockfile"]
    if (root / "yarn.lock").is_file():
        if (root / ".yarnrc.yml").is_file():
            return ["npm install --global corepack", "yarn install --immutable"]
        return ["npm install --global yarn", "yarn install --frozen-lockfile"]
    locked = any((root / name).is_file() for name in ("package-lock.json", "npm-shrinkwrap.json"))
    return [f"npm {'ci' if locked else 'install --no-package-lock'} --no-audit --no-fund"]
