"""Reading a web page within the agent's egress."""

import asyncio

from repocrew.context.arguments import Prose
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.sandbox import EgressError, FetchedPage, fetch_page
from repocrew.text.incoming import as_data, visible_code
from repocrew.tools.tool import tool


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
        text = _as_markdown(text)
    return visible_code(text) + "\n[The rest of the page was left out.]" * page.truncated


def _as_markdown(html: str) -> str:
    """A page's markup would fill the result before its first sentence."""
    # Imported late, since few agents fetch pages.
    from bs4 import BeautifulSoup
    from markdownify import ATX, MarkdownConverter

    # Python's parser gives up on a marked section that it does not know. Browsers skip it.
    page = BeautifulSoup(html.replace("<![", "<!"), "html.parser")
    for unseen in page.select("script, style, template, svg, img, [hidden]"):
        unseen.extract()
    for link in page.select("a[href]:not([href^='#'])"):
        link.append(f" ({link['href']})")
    converter = MarkdownConverter(
        heading_style=ATX, strip=["a"], escape_asterisks=False, escape_underscores=False
    )
    try:
        return converter.convert_soup(page)
    except RecursionError:
        raise ToolError("The page's elements are nested too deeply to read.") from None
