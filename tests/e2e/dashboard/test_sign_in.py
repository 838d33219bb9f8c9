"""Signing in and out, and the cookie that results."""

from http.cookies import SimpleCookie

import pytest
from yarl import URL

from repocrew.settings import Settings
from repocrew.store.vault import open_vault
from tests.support.site import ADMIN_TOKEN

COOKIE = "repocrew_signed_in"


def cookie_in(answer):
    cookies = SimpleCookie()
    for header in answer.headers.getall("Set-Cookie"):
        cookies.load(header)
    return cookies[COOKIE]


async def is_signed_in(person):
    return (await person.get("/usage")).status == 200


async def test_the_token_signs_in_until_signing_out(site, visitor):
    person = await visitor(site.server)
    csrf = (await person.get("/sign-in")).csrf
    for refused in ({"csrf": csrf, "token": "wröng"}, {"csrf": csrf}, {"token": ADMIN_TOKEN}):
        assert (await person.post("/sign-in", **refused)).status == 403
    assert not await is_signed_in(person)

    cookie = cookie_in(await person.sign_in())
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "Lax", "")
    assert await is_signed_in(person)

    await person.post("/sign-out")
    assert not await is_signed_in(person)


async def test_githubs_answer_counts_only_in_the_browser_that_asked(site, visitor):
    asker, other = await visitor(site.server), await visitor(site.server)
    callback = await asker.visit_github("maintainer")
    assert (await other.get(callback)).status == 403
    await other.get("/sign-in")
    assert (await other.get(callback)).status == 403
    assert not await is_signed_in(other)

    for code, said in (("", "cancelled"), ("unknown", "GitHub refused")):
        assert said in (await asker.get(str(URL(callback).update_query(code=code)))).text
    assert (await asker.get(callback)).location == "/"
    assert await is_signed_in(asker)


async def test_signing_in_leads_back_to_the_page_but_never_to_another_site(site, visitor):
    person = await visitor(site.server)
    asked = (await person.get("/usage?days=7&scope=repo:a/b")).location
    assert (await person.sign_in("maintainer", asked)).location == "/usage?days=7&scope=repo:a/b"

    for elsewhere in ("//a.invalid", "/\\a.invalid", "/\t/a.invalid", "https://a.invalid", "/\n"):
        page = str(URL("/sign-in").with_query(next=elsewhere))
        assert (await person.sign_in(page=page)).location == "/"


async def test_an_expired_altered_or_borrowed_cookie_is_no_cookie(site, visitor):
    person = await visitor(site.server)
    await person.get("/sign-in")
    [of_the_sign_in_page] = [each.value for each in person.http.cookie_jar]
    good = cookie_in(await person.sign_in()).value
    vault = open_vault(Settings(data_dir=site.folder / "data"))
    binding, expires, fields = vault.open(good)
    person.http.cookie_jar.clear()

    async def status_with(value):
        return (await person.send("GET", "/usage", headers={"Cookie": f"{COOKIE}={value}"})).status

    assert await status_with(vault.seal([binding, expires, fields])) == 200
    expired = vault.seal([binding, expires - 8 * 3600, fields])
    for bad in (expired, good[:-9], of_the_sign_in_page, vault.seal({"value": "x"}), "é", ""):
        assert await status_with(bad) == 303


@pytest.mark.slow
async def test_a_cookie_outlives_a_restart_but_not_the_admin_token(own_site, visitor):
    site = await own_site()
    person = await visitor(site.server)
    await person.sign_in()
    await site.server.restart()
    assert await is_signed_in(person)

    site.server.env |= {"REPOCREW_ADMIN_TOKEN": "new", "REPOCREW_PUBLIC_URL": "https://a.invalid"}
    await site.server.restart()
    assert not await is_signed_in(person)
    page = await person.get("/sign-in")
    assert "Secure" in page.headers["Set-Cookie"]
    assert "redirect_uri=https://a.invalid/sign-in/callback" in page.text
