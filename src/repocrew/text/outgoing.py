"""Makes text safe to post on GitHub."""

import html
import re
from collections.abc import Collection

from repocrew.text.layout import LINE_END, Image, Layout, layout_of, mask

_MARKER = re.compile(r"<(?=!--\s*+repocrew:)", re.IGNORECASE)
_ACTIVE = re.compile(
    r"(?P<url>(?<![^\s(<])https?://[a-z0-9-]++(?:\.[a-z0-9-]++)++(?::\d++)?/[\w./%~+=?@-]*+)"
    # GitHub looks for mentions in the rendered page, where entities and escapes are gone.
    r"|(?P<at>(?<![a-z0-9])@|&#0*+64;?|&#x0*+40;?|&commat;)"
    r"(?=(?P<name>[a-z0-9](?:[a-z0-9/&-]|\\|_++(?=[a-z0-9])){0,100}|&(?!lt;)|<!))"
    r"|(?P<image>!\[)"
    r"|(?P<media><(?:img|image|picture|source|video|audio)\b)",
    re.IGNORECASE | re.ASCII,
)
_PLAIN_IMG = re.compile(
    r'<img(?:\s++(?:(?:alt|title|width|height|align)="[^"<>]*+"|src="[^"<>]*+"))++\s*+/?>', re.I
)
# Narrower than what browsers accept, so that no odd spelling of a host is misread as ours.
_ABSOLUTE_URL = re.compile(r"https?://(([a-z0-9.-]+)(?::\d+)?)(?:/.*)?", re.IGNORECASE)
_RELATIVE_URL = re.compile(r"(?!//)[\w./%-]+(?:\?[\w=]*)?")
_MARKUP = re.compile(r"[^\w .,:/?=&%#+'-]+")
_LAST_MENTION = re.compile(r"@[\w-]*+\Z")
_LONG_CODE_SPAN = 4096
_MAX_PASSES = 4
_CLIPPED = "\n\n*(Clipped: the rest was too long for GitHub.)*"


def defuse(markdown: str, *, known: Collection[str], own_hosts: Collection[str]) -> str:
    """Makes a model's Markdown notify only `known` logins and load images only from `own_hosts`.

    Code is unchanged, except that our markers are escaped there too. Markdown too intricate to
    be made safe is shown as one block of code.
    """
    logins = {login.lower() for login in known}
    hosts = {host.lower() for host in own_hosts}
    text = markdown = _MARKER.sub(r"<\\", markdown)
    # An edit can change what counts as code further on, so repeat until nothing changes.
    for _ in range(_MAX_PASSES):
        layout = layout_of(text)
        if layout.unread:
            break
        defused = _without_outside_images(text, layout, hosts)
        if defused == text:
            defused = _escape_mentions_and_media(text, layout, logins, hosts)
        if defused == text:
            return _closed(text, layout)
        text = defused
    return fenced(markdown)


def clip(text: str, limit: int) -> str:
    """At most `limit` characters of Markdown, saying so if there were more."""
    if len(text) <= limit:
        return text
    room = limit - len(_CLIPPED)
    code_spans = layout_of(text[: limit + _LONG_CODE_SPAN]).code_spans

    def first(count: int) -> str:
        # Half a code span would be prose, and half a mention would name someone else.
        cut = next((start for start, end in code_spans if start < count < end), count)
        return _LAST_MENTION.sub("", text[:cut])

    while room > 0:
        kept = first(room)
        clipped = _closed(kept, layout_of(kept)) + _CLIPPED
        if len(clipped) <= limit:
            return clipped
        room -= max(len(clipped) - limit, room // 50)
    return first(limit - 1) + "…" if limit > 0 else ""


def clip_middle(text: str, max_bytes: int) -> str:
    """At most `max_bytes` of UTF-8, keeping both ends and saying how much is missing."""
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return text
    note = "\n[... {} bytes clipped ...]\n"
    half = (max_bytes - len(note.format(len(data)))) // 2
    if half <= 0:
        return "[clipped]"[: max(max_bytes, 0)]
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return head + note.format(len(data) - len((head + tail).encode())) + tail


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    ending = "\n" if text and not text.endswith("\n") else ""
    return f"{fence}{re.sub(r'[^A-Za-z0-9_+#.-]', '', language)}\n{text}{ending}{fence}"


def code_span(text: str) -> str:
    text = LINE_END.sub(" ", text) or " "
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def table_cell(text: str) -> str:
    """Inline Markdown that stays within one cell of a table."""
    return LINE_END.sub(" ", text.strip()).replace("|", r"\|")


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _is_own_url(url: str, hosts: set[str]) -> bool:
    if absolute := _ABSOLUTE_URL.fullmatch(url):
        return absolute[1].lower() in hosts or absolute[2].lower() in hosts
    return bool(_RELATIVE_URL.fullmatch(url))


def _without_outside_images(text: str, layout: Layout, hosts: set[str]) -> str:
    parts, position = [], 0
    for image in layout.images:
        if not _is_own_url(image.url, hosts):
            parts += [text[position : image.span.start], _described(image)]
            position = image.span.end
    return "".join(parts) + text[position:]


def _described(image: Image) -> str:
    # A reference can repeat one long address thousands of times.
    alt, url = _MARKUP.sub(" ", image.alt).strip(), _MARKUP.sub("", image.url[:200])
    return f"Image: {alt} ({url})" if alt else f"Image: {url}"


def _escape_mentions_and_media(text: str, layout: Layout, logins: set[str], hosts: set[str]) -> str:
    in_code, in_html = mask(len(text), layout.code), mask(len(text), layout.html)
    in_tag = mask(len(text), (tag.span for tag in layout.tags))
    own_images = {image.span.start for image in layout.images}

    def is_own_img(position: int) -> bool:
        tag = _PLAIN_IMG.match(text, position)
        attributes = re.findall(r'(\w++)="([^"]*+)"', tag[0]) if tag else []
        urls = [html.unescape(value) for name, value in attributes if name.lower() == "src"]
        return bool(urls) and all(_is_own_url(url, hosts) for url in urls)

    def replacement(found: re.Match[str]) -> str:
        position = found.start()
        if in_code[position] or position in own_images:
            return found[0]
        if found["url"]:
            # Raw HTML is not searched for addresses, so there the text of one can mention.
            is_link = in_tag[position] or not in_html[position]
            return found[0] if is_link else found[0].replace("/@", "/%40")
        if found["at"]:
            is_known = found["name"].lower().rstrip("/") in logins
            return found[0] if is_known else found[0] + "\N{ZERO WIDTH SPACE}"
        if found["image"]:
            return found[0] if in_html[position] else r"!\["
        return found[0] if is_own_img(position) else "&lt;" + found[0][1:]

    return _ACTIVE.sub(replacement, text)


def _closed(text: str, layout: Layout) -> str:
    """Closes any open construct that would hide or collapse appended text."""
    open_details = 0
    for tag in layout.tags:
        if tag.name == "details":
            open_details = max(0, open_details + (-1 if tag.closes else 1))
    closers = layout.closers + (["", "</details>" * open_details] if open_details else [])
    return "\n".join([text.removesuffix("\n"), *closers]) if closers else text
