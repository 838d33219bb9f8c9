"""How figures, times and colours are written on a page."""

import re
import zlib
from collections.abc import Callable
from datetime import datetime

from markupsafe import Markup, escape

from repocrew.store.database import now
from repocrew.text.incoming import visible_code
from repocrew.text.money import dollars, total_cost
from repocrew.text.plural import plural
from repocrew.web.dashboard.markdown import render_markdown
from repocrew.web.operations.session_views import SessionSummary

_COLOURS = ("#5b76dd", "#2f9e77", "#c98a1b", "#b565c9", "#d9655b", "#2f9bbd")
_COLOUR = re.compile(r"[a-z]{3,20}|#(?:[0-9a-f]{3}){1,2}", re.IGNORECASE)


def compact(count: float) -> str:
    """Three significant digits, such as 12.3k."""
    rounded = float(f"{count:.3g}")
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"


def percent(share: float) -> str:
    return f"{share:.0%}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def ago(moment: datetime) -> str:
    minutes = int((now() - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    return f"{minutes // 60} h ago" if minutes < 24 * 60 else f"{moment.day} {moment:%b %Y}"


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def status(name: str) -> str:
    return "Awaiting approval" if name == "waiting_approval" else words(name)


def status_of(session: SessionSummary) -> str:
    return "incomplete" if session.incomplete else session.conclusion or session.state


def colour(handle: str, wanted: str | None = None) -> str:
    """An agent's own colour if it is a plain name or hex value, else one picked by its handle."""
    if wanted and _COLOUR.fullmatch(wanted):
        return wanted
    return _COLOURS[zlib.crc32(handle.encode(errors="replace")) % len(_COLOURS)]


def with_code(message: str) -> Markup:
    """Shows the names that our messages put in backticks as code, and escapes the rest."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(visible_code(message)))))


def with_session_links(message: Markup) -> Markup:
    return Markup(
        re.sub(r"\b[Ss]ession (\d+)\b", r'<a href="/sessions/\1">\g<0></a>', str(message))
    )


FILTERS: dict[str, Callable[..., str]] = {
    "ago": ago,
    "colour": colour,
    "compact": compact,
    "dollars": dollars,
    "duration": duration,
    "markdown": render_markdown,
    "percent": percent,
    "plural": plural,
    "status": status,
    "status_of": status_of,
    "total_cost": total_cost,
    "with_code": with_code,
    "with_session_links": with_session_links,
    "words": words,
}
