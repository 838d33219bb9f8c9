"""`repocrew demo`."""

import asyncio
import secrets
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from pydantic import SecretStr

from repocrew.playground import script
from repocrew.playground.environment import (
    MODEL_AND_SANDBOX_SETTINGS,
    Playground,
    open_playground,
    user_settings,
)
from repocrew.playground.screen import BAD, GOOD, QUIET, Screen
from repocrew.playground.story import tell
from repocrew.simulator.model import ScriptedModel
from repocrew.store import sessions

WELCOME = (
    "This is the real repocrew, with the four agents that `repocrew init` writes. GitHub is "
    "simulated on this machine, and each post below is shown as it arrived there."
)
SCRIPTED = (
    "No connector is configured, so the model is scripted. "
    "Set OPENAI_BASE_URL and REPOCREW_MODEL to see your own at work."
)
NEXT_STEPS = """\
Next, in a repository of your own:
  repocrew init           write these agents into it
  repocrew try reviewer   run one on your changes, without GitHub
  repocrew serve          register the App, and put them to work"""


async def run_demo(folder: Path, *, keep: bool) -> bool:
    """False if the scripted story went wrong, or no session of a real model succeeded."""
    screen, token = Screen(), secrets.token_urlsafe(16)
    settings = user_settings(MODEL_AND_SANDBOX_SETTINGS).model_copy(
        update={"admin_token": SecretStr(token)}
    )
    # Many shells have a key set, so a key alone must not make the demo spend money.
    has_access = (
        settings.openai_api_key or settings.anthropic_api_key or settings.anthropic_base_url
    )
    scripted = not (settings.openai_base_url or (has_access and settings.model))
    screen.say(WELCOME)
    screen.say(SCRIPTED if scripted else f"Model: {settings.model or 'the default'}.", QUIET)
    async with AsyncExitStack() as stack:
        if scripted:
            model = await stack.enter_async_context(ScriptedModel(script.respond, record=False))
            stand_in = {"openai_base_url": model.url, "openai_api_key": None, "model": "scripted"}
            settings = settings.model_copy(update=stand_in | {"context_window": None})
        playground = await stack.enter_async_context(open_playground(folder, settings, screen))
        playground.simulator.webhook_url = f"{playground.url}/webhook"
        playground.warn_if_commands_are_off()
        story = await tell(playground.maintainer, playground.settle, screen)
        went_well = await _print_summary(playground, story.missed, scripted=scripted)
        if keep:
            await _serve_until_stopped(playground, token)
        elif went_well:
            screen.say(f"{NEXT_STEPS}\nOr look around the dashboard: repocrew demo --keep")
    return went_well


async def _print_summary(playground: Playground, missed: list[str], *, scripted: bool) -> bool:
    screen, ran = playground.screen, await playground.db.read(sessions.where)
    failed = [each for each in ran if each.conclusion != "success"]
    screen.heading("The end")
    screen.say(
        f"{len(ran) - len(failed)} of {len(ran)} sessions succeeded, "
        f"on {sum(each.tokens for each in ran):,} tokens.",
        BAD if failed else GOOD,
    )
    for agent, reason in dict.fromkeys((each.agent, each.reason) for each in failed):
        screen.say(f"{agent}: {reason or 'It is still waiting.'}", BAD)
    if missed:
        lead = "The story should have had" if scripted else "This model's story went without"
        screen.say(f"{lead}: {'; '.join(missed)}.", BAD if scripted else "")
    return not (missed or failed) if scripted else len(failed) < len(ran)


async def _serve_until_stopped(playground: Playground, token: str) -> None:
    playground.screen.say(f"Dashboard: {playground.url}\nAdmin token: {token}", "bold")
    playground.screen.say("Ctrl-C stops it, and removes all that it stored.", QUIET)
    with suppress(asyncio.CancelledError):
        while True:
            await playground.settle()
            await asyncio.sleep(1)
