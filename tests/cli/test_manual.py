import re
from pathlib import Path

import typer

from repocrew.cli import app

MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


def commands_of(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def test_the_manual_gives_every_command_with_its_options():
    usages = re.findall(r"`([^`\n]+)`", MANUAL.read_text())

    for name, command in commands_of(typer.main.get_command(app)):
        own = " ".join(usage for usage in usages if f"{usage} ".startswith(f"{name} "))
        options = {flag for each in command.params for flag in each.opts if flag.startswith("--")}
        assert own, name
        assert options - {"--json"} <= set(re.findall(r"--[\w-]+", own)), name
