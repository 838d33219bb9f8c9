"""The commands that call a running server's API."""

import typer

from repocrew.cli.remote import agents, connectors, memory, reports, secrets, sessions, settings

commands = typer.Typer()
for group in (
    agents.commands,
    sessions.commands,
    connectors.commands,
    secrets.commands,
    settings.commands,
    settings.pause_commands,
    memory.commands,
    reports.commands,
):
    commands.add_typer(group)
