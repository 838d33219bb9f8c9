"""Helpers for visiting the dashboard, over plain HTTP or in headless Chromium."""

import contextlib
import html
import re
from dataclasses import dataclass

import aiohttp
from playwright.async_api import async_playwright, expect
from yarl import URL

from tests.support.programs import program
from tests.support.site import ADMIN_TOKEN, PATIENCE_SECONDS

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d4944415478da6364f8cf500f00038601805a347d6b0000000049454e44ae426082"
)
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict
    text: str

    @property
    def location(self):
        return self.headers.get("Location", "")

    @property
    def words(self):
        """The text as a person reads it, with code in backticks."""
        text = re.sub(r"</?code[^>]*>", "`", self.text)
        text = re.sub(r"</?a\b[^>]*>", "", text)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", text)).split())

    def find(self, pattern):
        return html.unescape(re.search(pattern, self.text)[1])

    @property
    def csrf(self):
        return self.find(r'name="csrf" value="([^"]+)"')


class Visitor:
    """An HTTP client that follows no redirects, so that tests see each one."""

    def __init__(self, http, url):
        self.http, self.url, self.csrf = http, url, ""

    async def send(self, method, path, **options):
        url = URL(self.url).join(URL(path, encoded=True))
        async with self.http.request(method, url, allow_redirects=False, **options) as response:
            return Answer(response.status, response.headers, await response.text(errors="replace"))

    async def get(self, path):
        return await self.send("GET", path)

    async def post(self, path, /, **fields):
        return await self.send("POST", path, data={"csrf": self.csrf, **fields})

    async def visit_github(self, login, page="/sign-in"):
        """Authorize on GitHub, and return the URL that it redirects the browser to."""
        authorize = (await self.get(page)).find(r'href="([^"]+/oauth/authorize[^"]+)"')
        return (await self.send("POST", authorize, data={"login": login})).location

    async def sign_in(self, login=None, page="/sign-in"):
        """Sign in through GitHub as `login`, or with the admin token if there is no login."""
        if login:
            answer = await self.get(await self.visit_github(login, page))
        else:
            answer = await self.post(
                "/sign-in", csrf=(await self.get(page)).csrf, token=ADMIN_TOKEN
            )
        self.csrf = (await self.get("/usage")).csrf
        return answer


@contextlib.asynccontextmanager
async def visiting(url):
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        yield Visitor(http, url)


async def api(site, method, path, /, **body):
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    url = f"{site.server.url}/api/v1{path}"
    async with site.http.request(method, url, json=body or None, headers=headers) as response:
        assert response.ok, await response.text()
        return await response.json(content_type=None)


@contextlib.asynccontextmanager
async def chromium():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path, args=_QUIET)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def submit(page, name):
    async with page.expect_navigation():
        await button(page, name).click()


async def sign_in_with_token(page):
    await page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    await submit(page, "Sign in with the token")


async def sign_in_with_github(page, login):
    await page.get_by_role("link", name="Sign in with GitHub").click()
    await page.get_by_label("Login").fill(login)
    await page.get_by_role("button", name="Sign in").click()
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
