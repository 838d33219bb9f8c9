"""Runs a server process: registers the App if needed, then serves until told to stop."""

import asyncio
import gc
import logging
import os
import signal
import threading

from repocrew import app, logs
from repocrew.engine.polling import POLL_SECONDS
from repocrew.settings import ENV_FILE, Settings, load_settings

log = logging.getLogger(__name__)

STOP_SECONDS = 25
# At Python's default threshold, garbage collection takes a tenth of a busy server's time.
GC_THRESHOLD = 20_000

NO_ADDRESS = """\
REPOCREW_PUBLIC_URL is not set, and GitHub must be able to reach this server. On a laptop, run
`repocrew serve --poll`, which needs no address. Or start a tunnel, such as `ngrok http {port}`, set
REPOCREW_PUBLIC_URL to the URL that it prints, and start again."""


async def serve(host: str, *, poll: bool = False) -> None:
    stopping = asyncio.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(name, _stop, stopping)
    overrides = {"poll": True} if poll else {}
    settings = load_settings(**overrides)
    if not settings.has_credentials:
        await _register(settings, host, stopping)
        if stopping.is_set():
            return
        settings = load_settings(**overrides)
    redact = app.redactor_for(settings)
    logs.configure(redact)
    async with app.running(settings, redact, host) as node:
        log.info("Listening on http://%s:%d", host, node.port)
        if settings.poll:
            log.info("Reading the App's delivery log every %d s", POLL_SECONDS)
        if node.engine.services.connectors.from_environment is None:
            log.warning("OPENAI_BASE_URL is not set: only agents with a stored connector can run.")
        # Objects made at start-up are never freed, so spare full collections from scanning them.
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)
        await stopping.wait()


def _stop(stopping: asyncio.Event) -> None:
    """Stop with a deadline, since a thread stuck on the database would block the exit."""
    stopping.set()
    deadline = threading.Timer(STOP_SECONDS, _give_up)
    deadline.daemon = True
    deadline.start()


def _give_up() -> None:
    log.error("Not stopped after %d s, so leaving now. Does the database answer?", STOP_SECONDS)
    os._exit(1)


async def _register(settings: Settings, host: str, stopping: asyncio.Event) -> None:
    from repocrew.web.registration import Registrar

    registrar = Registrar(settings)
    async with app.listening(registrar.application(), host, settings.port) as port:
        if settings.public_url is None and not settings.poll:
            print(NO_ADDRESS.format(port=port), end="\n\n")
        link = (settings.public_url or f"http://localhost:{port}") + registrar.path
        print(f"GITHUB_APP_ID is not set. To register a GitHub App, open\n\n  {link}\n", flush=True)
        waits = [asyncio.create_task(event.wait()) for event in (registrar.done, stopping)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    if registrar.done.is_set():
        print(f"The App is registered, and its credentials are in {ENV_FILE}.", flush=True)
