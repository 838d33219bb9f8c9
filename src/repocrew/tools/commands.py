"""Running a command in the sandbox."""

from repocrew.agents.toolset import EDITING
from repocrew.context.arguments import Prose
from repocrew.context.command_folder import command_folder
from repocrew.context.session import SessionContext
from repocrew.text.incoming import as_data
from repocrew.text.outgoing import code_span
from repocrew.tools.tool import tool


async def _preview(ctx: SessionContext, command: str) -> str:
    return command


@tool(preview=_preview)
async def run_command(ctx: SessionContext, command: Prose) -> str:
    """Run a bash command in a sandboxed copy of the repository, with your pending edits.

    Files that it changes become pending edits. `git diff base` shows the whole change.
    """
    folder = await command_folder(ctx)
    may_edit = bool(ctx.agent.granted_tools & EDITING)
    result = await folder.run(command, ctx.command_seconds, ctx.egress, keep_changes=may_edit)
    ending = "stopped" if result.outcome.stopped else f"exit code {result.outcome.exit_code}"
    ctx.progress.commands.append(f"{code_span(ctx.services.redact(command)[:300])} ({ending})")
    return as_data("command output", result.text)
