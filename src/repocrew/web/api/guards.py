"""Authentication and error handling for every route of the API."""

import logging

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel

from repocrew.github import GitHubError, NoAccess
from repocrew.settings import SettingsError
from repocrew.store.database import DatabaseUnavailable
from repocrew.web.keys import ENGINE, SERVICES
from repocrew.web.operations.errors import NO_ACCESS, FieldError, Invalid, Refusal
from repocrew.web.operations.viewer import Viewer, is_admin_token

log = logging.getLogger(__name__)

VIEWER = web.RequestKey("viewer", Viewer)


class Error(BaseModel, use_attribute_docstrings=True):
    error: str
    fields: list[FieldError] = []
    """With 422, what is wrong with each field."""


@web.middleware
async def require_token(request: web.Request, handler: Handler) -> web.StreamResponse:
    engine = request.config_dict[ENGINE]
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not is_admin_token(engine.services.settings, token):
        raise web.HTTPUnauthorized(
            text="Send the server's REPOCREW_ADMIN_TOKEN as a bearer token.",
            headers={"WWW-Authenticate": "Bearer"},
        )
    request[VIEWER] = Viewer.operator(engine)
    return await handler(request)


@web.middleware
async def answer_errors_in_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers = {}
    try:
        return await handler(request)
    except Invalid as invalid:
        status, error = invalid.status, Error(error=str(invalid), fields=list(invalid.field_errors))
    except Refusal as refusal:
        status, error = refusal.status, Error(error=str(refusal))
    except web.HTTPError as http:
        status, error = http.status, Error(error=http.text or http.reason)
        headers = {n: http.headers[n] for n in ("Allow", "WWW-Authenticate") if n in http.headers}
    except NoAccess:
        status, error = 404, Error(error=NO_ACCESS)
    except GitHubError as failure:
        status, error = 502, Error(error=f"GitHub could not be asked: {failure}")
    except DatabaseUnavailable as failure:
        log.error("The database is unavailable: %s", failure)
        status, error = 503, Error(error="The database is unavailable.")
    except SettingsError as fault:
        status, error = 500, Error(error=str(fault))
    body = request.config_dict[SERVICES].redact(error.model_dump())
    return web.json_response(body, status=status, headers=headers)
