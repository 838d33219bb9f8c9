"""A throw-away installation on loopback: the simulator, and the app that serves it."""

import asyncio
import logging
import os
import shutil
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from repocrew import app, logs
from repocrew.engine.engine import Engine
from repocrew.playground.activity_printer import ActivityPrinter
from repocrew.playground.screen import QUIET, Screen
from repocrew.settings import Settings, load_settings
from repocrew.simulator import Simulator
from repocrew.simulator.people import Person
from repocrew.store.approvals import Approval
from repocrew.store.database import Database

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.03
# The settings that say which model to use, and whether and how commands run.
MODEL_AND_SANDBOX_SETTINGS = frozenset(
    {"openai_base_url", "openai_api_key", "anthropic_base_url", "anthropic_api_key"}
    | {"model", "model_protocol", "context_window", "prices", "model_wait_seconds", "model_proxy"}
    | {"allow_commands", "sandbox_mounts"}
)


def user_settings(names: Collection[str]) -> Settings:
    """The user's values for these settings only, so their App and database are never touched."""
    others = {
        str(field.validation_alias or name): field.get_default(call_default_factory=True)
        for name, field in Settings.model_fields.items()
        if name not in names
    }
    return load_settings(**others)


@dataclass(frozen=True)
class Playground:
    folder: Path
    simulator: Simulator
    engine: Engine
    url: str
    maintainer: Person
    printer: ActivityPrinter
    screen: Screen

    @property
    def db(self) -> Database:
        return self.engine.services.db

    async def decide(
        self, approval: Approval, *, approved: bool, note: str, for_all: bool = False
    ) -> None:
        decide, by = self.engine.lifecycle.decide, self.maintainer.login
        await self.db.write(decide, approval, approved=approved, by=by, note=note, for_all=for_all)

    def warn_if_commands_are_off(self) -> None:
        services = self.engine.services
        if not services.settings.allow_commands:
            self.screen.say("Commands are off: REPOCREW_ALLOW_COMMANDS is false.", QUIET)
        elif why := services.sandbox.unavailable:
            self.screen.say(f"Commands are off, since the sandbox cannot start: {why}", QUIET)

    def remove_code(self, repository_id: int) -> None:
        """Deletes the simulator's and the app's copies of a repository, to save disk space."""
        for pattern in ("github/*", "data/repositories"):
            for copy in self.folder.glob(f"{pattern}/{repository_id}.git"):
                shutil.rmtree(copy, ignore_errors=True)

    async def settle(self) -> None:
        """Shows what happens, until no delivery is on its way and the app has nothing to do."""
        while not await self.engine.queues.is_idle(self.simulator.settle):
            await self.printer.print_new()
            await asyncio.sleep(POLL_SECONDS)
        await self.printer.print_new()


@asynccontextmanager
async def open_playground(
    folder: Path, settings: Settings, screen: Screen
) -> AsyncIterator[Playground]:
    """Deliveries go nowhere until the simulator is given the app's webhook URL."""
    _keep_loopback_off_the_proxy()
    async with aiohttp.ClientSession() as http, Simulator(folder / "github", "") as simulator:
        settings = _pointed_at(simulator, settings, folder / "data")
        redact = app.redactor_for(settings)
        logs.configure(redact)
        # The screen already shows what happens, so only faults are logged.
        logging.getLogger("repocrew").setLevel(logging.ERROR)
        async with app.running(settings, redact, LOOPBACK) as node:
            maintainer = Person(http, simulator.url, "maintainer")
            printer = ActivityPrinter(node.engine.services.db, maintainer, screen)
            simulator.observers.append(printer)
            url = f"http://{LOOPBACK}:{node.port}"
            yield Playground(folder, simulator, node.engine, url, maintainer, printer, screen)


def _keep_loopback_off_the_proxy() -> None:
    """The app's git follows the user's proxy, which could not reach the simulator."""
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        os.environ["no_proxy"] = ",".join(filter(None, [direct, LOOPBACK]))


def _pointed_at(simulator: Simulator, settings: Settings, data_dir: Path) -> Settings:
    values: dict[str, Any] = {
        str(field.validation_alias or name): getattr(settings, name)
        for name, field in Settings.model_fields.items()
    }
    own = {"PORT": 0, "data_dir": data_dir, "github_writes_per_minute": 0}
    return load_settings(**(values | simulator.env | own))
