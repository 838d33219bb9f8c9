"""The simulator as a server in this process."""

import asyncio
import socket
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

from aiohttp import web

from repocrew.simulator import gateway, traffic
from repocrew.simulator.deliveries import Attempt, WebhookSender
from repocrew.simulator.hub import APP_ID, AppSecrets, Hub
from repocrew.simulator.observers import Observer
from repocrew.simulator.routes import REST, WEB, smart_http
from repocrew.simulator.routing import HUB

MAX_REQUEST_BYTES = 2**30


class Simulator:
    """Listens on loopback while entered. `env` holds the settings that the App needs."""

    def __init__(self, folder: Path, webhook_url: str, port: int = 0, delay_ms: int = 0) -> None:
        self.url = ""
        self.env: dict[str, str] = {}
        self.observers: list[Observer] = []
        self._folder = folder
        self._first_webhook_url = webhook_url
        self._port = port
        self.traffic = traffic.Traffic(delay_ms)

    @property
    def webhook_url(self) -> str:
        return self._webhooks.url

    @webhook_url.setter
    def webhook_url(self, url: str) -> None:
        self._webhooks.url = url

    @property
    def attempts(self) -> list[Attempt]:
        return self._webhooks.attempts

    async def settle(self) -> None:
        """Waits until every delivery so far has been answered, or has failed."""
        await self._webhooks.settle()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", self._port)))
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            credentials = await asyncio.to_thread(AppSecrets)
            key_path = await asyncio.to_thread(self._prepare_folder, credentials)
            self._webhooks = WebhookSender(
                self._first_webhook_url, credentials.webhook_secret, self.observers
            )
            stack.push_async_callback(self._webhooks.close)
            hub = self.hub = Hub(self.url, key_path.parent, credentials, self._webhooks)
            runner = web.AppRunner(self._application(hub), access_log=None, shutdown_timeout=1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, listener, backlog=2048).start()
            self._running = stack.pop_all()
        self.env = {
            "GITHUB_APP_ID": str(APP_ID),
            "GITHUB_PRIVATE_KEY_PATH": str(key_path),
            "GITHUB_WEBHOOK_SECRET": credentials.webhook_secret,
            "GITHUB_API_URL": self.url + gateway.API,
            "GITHUB_CLIENT_ID": credentials.client_id,
            "GITHUB_CLIENT_SECRET": credentials.client_secret,
        }
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._running.aclose()

    def _prepare_folder(self, credentials: AppSecrets) -> Path:
        """Makes a private folder for this run, and returns the path of the App's key in it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        home = Path(tempfile.mkdtemp(prefix="github-", dir=self._folder)).resolve()
        smart_http.install_hook(home)
        key_path = home / "app.pem"
        key_path.write_text(credentials.pem)
        return key_path

    def _application(self, hub: Hub) -> web.Application:
        application = web.Application(
            middlewares=[traffic.log_and_inject_faults, gateway.render_errors],
            client_max_size=MAX_REQUEST_BYTES,
        )
        application[HUB] = hub
        application[traffic.TRAFFIC] = self.traffic
        # Longest first, since a parameter such as a branch name may hold slashes.
        for route in sorted(REST, key=lambda route: -route.template.count("/")):
            handler = gateway.serve(route, self.observers)
            application.router.add_route(route.method, gateway.API + route.pattern, handler)
        application.add_routes(WEB)
        return application
