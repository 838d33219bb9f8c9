"""What is left to do before a new server does useful work."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from repocrew.github import GitHubError
from repocrew.store import bad_signatures, listings, records, repositories
from repocrew.store.paging import Paging
from repocrew.store.scopes import SYSTEM
from repocrew.web.operations.viewer import LOOKUP_SECONDS, Viewer

# Looking for agents costs a request to GitHub for each repository.
MAX_REPOSITORIES = 5


class SetupStep(NamedTuple):
    title: str
    is_done: bool
    advice: str
    link_text: str
    url: str


async def setup_steps(viewer: Viewer) -> list[SetupStep]:
    """Only the operator gets steps, and only until the server has a model and has run a session."""
    if not viewer.is_operator:
        return []
    db, services = viewer.db, viewer.services
    has_model = bool(
        services.connectors.from_environment or await db.read(records.of_kind, "connector")
    )
    sessions, _ = await db.read(listings.sessions_in, [SYSTEM], Paging(limit=1))
    if has_model and sessions:
        return []
    install_url = services.github.urls.web
    with suppress(GitHubError, TimeoutError):
        async with asyncio.timeout(LOOKUP_SECONDS):
            install_url += f"/apps/{(await services.github.identity()).slug}/installations/new"
            await viewer.discover()
    installed = await db.read(repositories.recently_active, SYSTEM)
    deliveries, _ = await db.read(listings.deliveries_in, [SYSTEM], Paging(limit=1))
    refused = await db.read(bad_signatures.recent)
    crews = await viewer.available_crews(installed[:MAX_REPOSITORIES])
    return [
        SetupStep(
            "Install the App on a repository",
            bool(installed),
            "It sees only the repositories that you choose.",
            "Install it on GitHub",
            install_url,
        ),
        SetupStep(
            "Connect a model",
            has_model,
            "Store a default connector and press Test, or set `OPENAI_BASE_URL` and restart.",
            "Add a connector",
            "/connectors/new",
        ),
        SetupStep(
            "Receive a webhook",
            bool(deliveries),
            refused.explanation
            if refused
            else "Open an issue. The App's webhook URL must reach this server's `/webhook`.",
            "See the deliveries",
            "/deliveries",
        ),
        SetupStep(
            "Add an agent",
            bool(sessions) or any(crew.members for crew in crews),
            "Run `repocrew init` in a working copy, and merge the files that it writes.",
            "Or store an agent here",
            "/agents/new",
        ),
        SetupStep(
            "Run the first session",
            bool(sessions),
            "Open a pull request, or mention an agent in a comment.",
            "See why nothing started",
            "/deliveries",
        ),
    ]
