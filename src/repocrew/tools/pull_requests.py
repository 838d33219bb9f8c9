"""Opening the agent's pull request, and keeping its description current."""

import re
from collections.abc import Sequence

from repocrew.context.arguments import Prose, Title
from repocrew.context.errors import ToolError
from repocrew.context.outgoing import mention_details, sanitize, sanitize_title, signed
from repocrew.context.own_work import own_pull_number
from repocrew.context.session import SessionContext
from repocrew.github.markers import with_marker
from repocrew.store import sessions
from repocrew.text.outgoing import code_span
from repocrew.tools.tool import tool
from repocrew.triggers.events import Item
from repocrew.workspace.pull_template import missing_sections, pull_template
from repocrew.workspace.workspace import Workspace

MAX_BODY = 40_000
MAX_LISTED_COMMANDS = 20

_COMMANDS_RUN = "Commands run:"
# A model that edits the description it read sends back what we had added to it.
_OUR_ADDITIONS = re.compile(
    rf"\A(?:<img [^>\n]*> )?<b>[^<\n]*</b>\n\n"
    rf"|\n\n(?:{_COMMANDS_RUN}\n\n- `|No commands were run).*",
    re.DOTALL,
)


async def _preview_open(ctx: SessionContext, title: str, body: str) -> str:
    progress = ctx.progress
    if number := own_pull_number(ctx):
        raise ToolError(f"Pull request #{number} is open already, and your commits go to it.")
    if not progress.needs_pull:
        raise ToolError("There is no commit to propose. Call `commit` first.")
    return f"From {progress.branch} into {progress.cut_from}\n\n# {title}\n\n{body}"


@tool(preview=_preview_open)
async def open_pull_request(ctx: SessionContext, title: Title, body: str = "") -> str:
    """Open a pull request for your commits. The closing reference to the issue is added for you."""
    await _preview_open(ctx, title, body)
    head, base = ctx.progress.branch, ctx.progress.cut_from
    details = await mention_details(body)
    write = ctx.outbox.intent("pull_request", None, subject=head, details=details)
    title = sanitize_title(ctx, title)
    text = await _description(ctx, body, ctx.session.origin.event.item, earlier_commands=[])
    advice = await _template_advice(ctx, body)
    posted = await ctx.outbox.once(
        write, lambda intent: ctx.repo.pulls.create(title, text, intent, head=head, base=base)
    )
    await ctx.services.db.write(sessions.update, ctx.session.id, opened_pull=posted.number)
    ctx.progress.opened_pull, ctx.progress.needs_pull = posted.number, False
    return f"Opened pull request #{posted.number}: {posted.url}{advice}"


def _pull_to_update(ctx: SessionContext, title: str | None, body: str | None) -> int:
    if (number := own_pull_number(ctx)) is None:
        raise ToolError("This is only for a pull request that you opened, and you have none here.")
    if not (title or body):
        raise ToolError("Give a new `title`, a new `body`, or both.")
    return number


async def _preview_update(ctx: SessionContext, title: str | None, body: str | None) -> str:
    parts = [f"Update #{_pull_to_update(ctx, title, body)}", title and f"# {title}", body]
    return "\n\n".join(filter(None, parts))


@tool(preview=_preview_update)
async def update_pull_request(
    ctx: SessionContext, title: Title | None = None, body: Prose | None = None
) -> str:
    """Replace the title or the whole body of your pull request, once commits have outdated it.

    The closing reference and the list of commands are kept for you.
    """
    number = _pull_to_update(ctx, title, body)
    text = await _updated_description(ctx, number, body) if body else None
    advice = await _template_advice(ctx, body) if body else ""
    await ctx.repo.pulls.update(number, title=title and sanitize_title(ctx, title), body=text)
    return f"Updated pull request #{number}.{advice}"


async def _updated_description(ctx: SessionContext, number: int, body: str) -> str:
    """Keeps the closing reference, the commands of earlier sessions, and our marker."""
    history = await ctx.services.db.read(sessions.on_item, ctx.repo.id, number)
    opener = next((each for each in history if each.opened_pull == number), None)
    earlier = [
        line
        for each in history
        if each.agent == ctx.agent.handle and each.id != ctx.session.id
        for line in each.progress.commands
    ]
    item = opener.origin.event.item if opener else None
    text = await _description(ctx, _OUR_ADDITIONS.sub("", body), item, earlier)
    if marker := (await ctx.repo.pulls.get(number)).marker(ctx.bot_login):
        text = with_marker(text, marker)
    return text


async def _description(
    ctx: SessionContext, body: str, item: Item | None, earlier_commands: Sequence[str]
) -> str:
    """The model's text, followed by the item that it is for and the commands that were run."""
    text = await sanitize(ctx, body, limit=MAX_BODY)
    parts = [text]
    if item:
        reference = f"For #{item.number}." if item.is_pull else f"Closes #{item.number}"
        if reference not in text.splitlines():
            parts.append(reference)
    if commands := [*earlier_commands, *ctx.progress.commands][-MAX_LISTED_COMMANDS:]:
        parts += [_COMMANDS_RUN, "\n".join(f"- {line}" for line in commands)]
        if ctx.progress.commits and not ctx.progress.commands:
            parts.append("No commands were run for the latest commits.")
    else:
        why = "" if ctx.commands_off is None else f" ({code_span(ctx.commands_off)})"
        parts.append(f"No commands were run{why}, so nothing here has been tested.")
    return signed(ctx, "\n\n".join(filter(None, parts)))


async def _template_advice(ctx: SessionContext, body: str) -> str:
    template = await pull_template(Workspace(ctx.workspace.objects, ctx.session.origin.commit))
    if missing := missing_sections(template or "", body):
        return (
            f"\nIts body lacks these sections of the repository's template: {'; '.join(missing)}. "
            "If they apply, add them with `update_pull_request`."
        )
    return ""
