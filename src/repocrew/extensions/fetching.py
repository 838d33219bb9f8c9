"""Reading a web page within the agent's egress."""

import asyncio
import re
from html.parser import HTMLParser

from repocrew.context.arguments import Prose
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.sandbox import EgressError, FetchedPage, fetch_page
from repocrew.text.incoming import as_data, visible_code
from repocrew.tools.tool import tool

_UNSEEN = {"script", "style", "template", "svg"}
_BLOCKS = {"p", "div", "br", "li", "tr", "pre", "title", "dt", "dd", *(f"h{n}" for n in "123456")}


@tool()
async def fetch_url(ctx: SessionContext, url: Prose) -> str:
    """GET an https URL on one of the hosts that you may reach."""
    if ctx.egress is None or not ctx.agent.egress:
        raise ToolError("This agent lists no hosts under `egress`, so it can fetch nothing.")
    try:
        page = await fetch_page(ctx.egress, url.strip())
    except EgressError as error:
        hosts = ", ".join(ctx.agent.egress)
        raise ToolError(f"Not fetched: {error}. You may reach: {hosts}.") from None
    text = await asyncio.to_thread(_text_of, page)
    return as_data("web page", text, url=page.url, status=page.status)


def _text_of(page: FetchedPage) -> str:
    if b"\0" in page.body:
        raise ToolError("That is not a UTF-8 text.")
    text = page.body.decode("utf-8-sig", errors="replace")
    if "html" in page.headers.get("Content-Type", ""):
        text = _Words(text).text()
    return visible_code(text) + "\n[The rest of the page was left out.]" * page.truncated


class _Words(HTMLParser):
    """What a page shows. Its markup would fill the result before the first sentence."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._inside: str | None = None
        self._link: str | None = None
        # The parser gives up on a section that it does not know, and browsers skip it.
        self.feed(html.replace("<![", "<!"))
        self.close()

    def text(self) -> str:
        lines = "\n".join(line.rstrip() for line in "".join(self._parts).splitlines())
        return re.sub(r"\n{3,}", "\n\n", lines).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._inside = self._inside or tag
        elif tag == "a":
            self._link = dict(attrs).get("href")
        self.handle_data("\n" if tag in _BLOCKS else " " if tag in {"td", "th"} else "")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._inside:
            self._inside = None
        elif tag == "a" and self._link and not self._link.startswith("#"):
            self.handle_data(f" ({self._link})")
        elif tag in _BLOCKS:
            self.handle_data("\n")

    def handle_data(self, data: str) -> None:
        if not self._inside:
            self._parts.append(data)
