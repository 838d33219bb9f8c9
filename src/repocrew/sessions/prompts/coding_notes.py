"""What the first prompt tells a coding agent of its sandbox and of the pull request template."""

from collections.abc import Collection
from contextlib import suppress

from repocrew.agents.files import SETUP_SCRIPT
from repocrew.context.session import SessionContext
from repocrew.text.incoming import as_data, visible_code
from repocrew.text.outgoing import clip_middle
from repocrew.text.plural import plural
from repocrew.workspace.display import escaped
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.pull_template import pull_template
from repocrew.workspace.workspace import Workspace

MAX_SCRIPT_BYTES = 1_500


async def coding_notes(ctx: SessionContext, tools: Collection[str]) -> list[str]:
    default_branch = Workspace(ctx.workspace.objects, ctx.session.origin.commit)
    notes = []
    if "run_command" in tools:
        notes.append(_sandbox(ctx))
        # If the code cannot be fetched, the first tool that needs it says why.
        with suppress(WorkspaceError):
            notes.append(_setup_script(await default_branch.read_bytes(SETUP_SCRIPT)))
    can_describe_pull = "open_pull_request" in tools or "update_pull_request" in tools
    if can_describe_pull and (template := await pull_template(default_branch)):
        notes.append(
            "Write a pull request's body by filling in this template. Keep its headings, leave "
            "out its comments, and tick only what is true.\n"
            + as_data("pull request template", visible_code(template))
        )
    return notes


def _sandbox(ctx: SessionContext) -> str:
    hosts = ctx.agent.egress if ctx.egress else ()
    network = f"can reach only {', '.join(hosts)}, over HTTPS" if hosts else "have no network"
    secrets = ", ".join(f"${name}" for name in (ctx.egress.placeholders if ctx.egress else ()))
    sentences = [
        "`run_command` starts a new bash, with `pipefail` and without root, in a copy of the "
        "repository. Files last from one command to the next; variables and processes do not.",
        f"On PATH: {', '.join(ctx.services.sandbox.programs)}.",
        f"Commands {network}, and are stopped after {plural(ctx.command_seconds / 60, 'minute')}.",
        secrets and f"These variables work as secrets in request headers: {secrets}.",
        "git there has recent history and the branch `base`, but commits nothing to GitHub.",
    ]
    return " ".join(filter(None, sentences))


def _setup_script(script: bytes | None) -> str:
    if script is None:
        return (
            f"The repository has no {SETUP_SCRIPT}, so its dependencies are not installed. If that "
            "keeps you from running its tests, say so."
        )
    code = "\n".join(line for line in escaped(script).splitlines() if not line.startswith("#"))
    lead = "This script prepares the sandbox before your first command:"
    return f"{lead}\n{as_data('script', clip_middle(code.strip(), MAX_SCRIPT_BYTES))}"
