"""The keys under which handlers find shared objects on the aiohttp application."""

from aiohttp import web

from repocrew.engine.engine import Engine
from repocrew.services import Services

SERVICES = web.AppKey("services", Services)
ENGINE = web.AppKey("engine", Engine)
