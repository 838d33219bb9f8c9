"""Builds each part of the application once, and passes it to the parts that need it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from pydantic import SecretStr
from sqlalchemy.exc import DatabaseError

from repocrew.catalog import Catalog
from repocrew.catalog.connectors import Connectors
from repocrew.engine.engine import Engine, running_engine
from repocrew.github import GitHub
from repocrew.llm.models import Models
from repocrew.sandbox import Sandbox
from repocrew.services import Services
from repocrew.settings import Settings, SettingsError, keys_in
from repocrew.store.database import Database, DatabaseUnavailable
from repocrew.store.migrations import migrate
from repocrew.store.vault import open_vault
from repocrew.text.redaction import Redactor
from repocrew.web.server import build_application
from repocrew.workspace.objects import ObjectStores

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Node:
    engine: Engine
    port: int


def redactor_for(settings: Settings) -> Redactor:
    redact = Redactor()
    for field, value in settings:
        kind = "the model's key" if field.endswith("api_key") else "the setting"
        for key in keys_in(value) if isinstance(value, SecretStr) else ():
            redact.add(key, f"{kind} {field.upper()}")
    return redact


@asynccontextmanager
async def open_services(settings: Settings, redact: Redactor) -> AsyncIterator[Services]:
    credentials = settings.credentials()
    redact.add(credentials.private_key, "the App's private key")
    objects = ObjectStores(settings.data_dir / "repositories")
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        # If an interrupted fetch filled the disk, the database could not be opened.
        await asyncio.to_thread(objects.remove_leftovers)
        vault = open_vault(settings)
    except OSError as error:
        raise SettingsError(f"REPOCREW_DATA_DIR cannot be used: {error}") from error
    connectors = Connectors(settings, vault, redact)
    async with AsyncExitStack() as stack:
        try:
            db = Database(settings.database)
            stack.callback(db.close)
            await db.write(migrate)
        except (DatabaseUnavailable, DatabaseError, OSError) as error:
            raise SettingsError(f"DATABASE_URL cannot be opened: {error}") from error
        github = GitHub(
            settings.github_api_url,
            credentials.app_id,
            credentials.private_key,
            writes_per_minute=settings.github_writes_per_minute,
            on_token=redact.add_installation_token,
        )
        sandbox = await probed_sandbox(settings)
        if sandbox.unavailable:
            log.warning("Commands are off, since the sandbox cannot start: %s", sandbox.unavailable)
        yield Services(
            settings=settings,
            db=db,
            vault=vault,
            redact=redact,
            github=await stack.enter_async_context(github),
            catalog=Catalog(github, db, connectors, settings.policy, settings.public_url),
            connectors=connectors,
            models=await stack.enter_async_context(
                Models(wait_seconds=settings.model_wait_seconds)
            ),
            objects=objects,
            sandbox=sandbox,
        )


async def probed_sandbox(settings: Settings) -> Sandbox:
    own_files = [settings.data_dir, settings.github_private_key_path]
    sandbox = Sandbox(
        settings.data_dir / "sandboxes",
        read_only=[Path(mount) for mount in settings.sandbox_mounts],
        hidden=[path.absolute() for path in own_files if path],
        snapshot_bytes=int(settings.setup_cache_gb * 2**30),
    )
    await sandbox.probe()
    return sandbox


@asynccontextmanager
async def running(settings: Settings, redact: Redactor, host: str) -> AsyncIterator[Node]:
    async with (
        open_services(settings, redact) as services,
        running_engine(services) as engine,
        listening(build_application(engine), host, settings.port) as port,
    ):
        yield Node(engine, port)


@asynccontextmanager
async def listening(application: web.Application, host: str, port: int) -> AsyncIterator[int]:
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise SettingsError(f"PORT {port} on {host} cannot be used: {error}") from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
