"""Signing in, with GitHub or the admin token, and out."""

import logging

from aiohttp import web

from repocrew.github import GitHubError
from repocrew.web.dashboard.context import OWN_PATH, BadForm, PageContext, read_form
from repocrew.web.dashboard.cookies import SignedIn, SignInAttempt, is_https
from repocrew.web.dashboard.guards import signed_in
from repocrew.web.dashboard.rendering import redirect, render
from repocrew.web.keys import SERVICES
from repocrew.web.operations.viewer import is_admin_token

log = logging.getLogger(__name__)
routes = web.RouteTableDef()

EXPIRED = "That sign-in has expired, or began at another address. Try again."


@routes.get("/sign-in")
async def show(request: web.Request) -> web.Response:
    return await _page(request)


@routes.post("/sign-in")
async def with_token(request: web.Request) -> web.Response:
    try:
        form, attempt = await read_form(request), SignInAttempt.of(request)
    except BadForm as refusal:
        return await _page(request, str(refusal), refusal.status)
    is_right = is_admin_token(request.app[SERVICES].settings, form.text("token"))
    if is_right and not attempt and SignedIn.of(request):
        return redirect("/")  # After a double click, the first request has signed them in.
    if not attempt or not attempt.has_token(form.text("csrf")):
        return await _page(request, EXPIRED, 403)
    if not is_right:
        log.warning("A sign-in from %s gave a wrong admin token", request.remote)
        return await _page(request, "That is not the admin token.", 403)
    return _complete_sign_in(request, SignedIn(login=None), attempt)


@routes.get("/sign-in/callback")
async def with_github(request: web.Request) -> web.Response:
    services, attempt = request.app[SERVICES], SignInAttempt.of(request)
    client_id, secret = services.settings.github_client_id, services.settings.github_client_secret
    state = request.query.get("state", "")
    if not (client_id and secret and attempt and attempt.has_token(state)):
        return await _page(request, EXPIRED, 403)
    if not (code := request.query.get("code")):
        return await _page(request, "The sign-in was cancelled on GitHub.", 403)
    user_auth = services.github.user_auth
    try:
        token = await user_auth.exchange_code(client_id, secret.get_secret_value(), code)
        user = await user_auth.user(token)
    except GitHubError as error:
        return await _page(request, str(error), 403)
    return _complete_sign_in(request, SignedIn(login=user.login, github_token=token), attempt)


@routes.post("/sign-out")
@signed_in
async def sign_out(ctx: PageContext) -> web.Response:
    response = redirect("/sign-in")
    response.del_cookie(SignedIn.name)
    return response


async def _page(request: web.Request, problem: str = "", status: int = 200) -> web.Response:
    # An earlier attempt keeps its CSRF token, so that the page still works in another tab.
    attempt = SignInAttempt.of(request) or SignInAttempt()
    if OWN_PATH.fullmatch(destination := request.query.get("next", "")):
        attempt = SignInAttempt(proof=attempt.proof, destination=destination)
    response = await render(
        request,
        "sign_in.html",
        status=status,
        problem=problem,
        has_unsent_form="unsent" in request.query,
        public_url=request.app[SERVICES].settings.public_url,
        csrf=attempt.proof,
        authorize_url=_authorize_url(request, attempt),
        takes_token=bool(request.app[SERVICES].settings.admin_token),
    )
    attempt.set_on(request, response)
    return response


def _authorize_url(request: web.Request, attempt: SignInAttempt) -> str | None:
    services = request.app[SERVICES]
    settings = services.settings
    if not (settings.github_client_id and settings.github_client_secret):
        return None
    own_url = settings.public_url or f"{'https' if is_https(request) else 'http'}://{request.host}"
    return services.github.user_auth.authorize_url(
        settings.github_client_id, attempt.proof, f"{own_url}/sign-in/callback"
    )


def _complete_sign_in(
    request: web.Request, cookie: SignedIn, attempt: SignInAttempt
) -> web.Response:
    response = redirect(attempt.destination)
    response.del_cookie(SignInAttempt.name)
    cookie.set_on(request, response)
    return response
