"""Writes to the terminal. Whatever text it is given stays text."""

import asyncio
import os
import threading
from concurrent.futures import Future

from rich.console import Console
from rich.text import Text

from repocrew.text.terminal import for_terminal

MAX_WIDTH = 100
AGENT, PERSON, QUIET, GOOD, BAD = "magenta", "cyan", "dim", "green", "red"

_DIFF_STYLES = {"+": GOOD, "-": BAD, "@": QUIET}
_GUTTER = "  │ "


class Screen:
    def __init__(self, *, stderr: bool = False) -> None:
        self._console = Console(
            stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        self._after_detail = False

    def heading(self, text: str) -> None:
        self._print(Text())
        self._print(Text(f"━━ {_one_line(text)} ".ljust(min(self._width, 72), "━"), "bold"))

    def say(self, text: str, style: str = "") -> None:
        self._print(Text())
        for line in for_terminal(text).split("\n"):
            self._wrapped(Text(), Text(line, style))

    def detail(self, text: str) -> None:
        """One faint line, cut to fit."""
        line = Text(f"  {_one_line(text)}", QUIET)
        line.truncate(self._width, overflow="ellipsis")
        if not self._after_detail:
            self._print(Text())
        self._print(line)
        self._after_detail = True

    def action(self, who: str, did: str, body: str = "", *, style: str, diff: bool = False) -> None:
        """Something that someone did, and the text that came with it."""
        self._print(Text())
        lead = Text.assemble(("● ", style), (_one_line(who), f"bold {style}"), " ", _one_line(did))
        self._print(lead)
        in_diff = diff
        for line in for_terminal(body).strip("\n").split("\n") if body.strip() else ():
            text = Text(line.expandtabs(4))
            if line.startswith("```") and not diff:
                in_diff, text.style = line.endswith("diff"), QUIET
            elif in_diff:
                text.style = _DIFF_STYLES.get(line[:1], "")
            else:
                text.highlight_regex(r"`[^`]+`|\*\*[^*]+\*\*", "bold")
            self._wrapped(Text(_GUTTER, style), text)

    async def ask(self, question: str) -> str | None:
        """A line of input, or None at its end."""
        self._print(Text())
        self._print(Text(question, "bold"), end=" ")
        line: Future[bytes] = Future()
        line.set_running_or_notify_cancel()
        # The loop's own threads are joined at exit, so reading in one would block Ctrl-C.
        threading.Thread(target=lambda: line.set_result(_read_line()), daemon=True).start()
        typed = await asyncio.wrap_future(line)
        if not (typed and os.isatty(0)):
            self._print(Text())
        return typed.decode(errors="replace").strip() if typed else None

    @property
    def _width(self) -> int:
        return min(self._console.width, MAX_WIDTH) if self._console.is_terminal else MAX_WIDTH

    def _wrapped(self, gutter: Text, text: Text) -> None:
        """Lines stay whole in a pipe, so that they can be searched."""
        wraps = self._console.is_terminal and text.plain
        for part in text.wrap(self._console, self._width - len(gutter)) if wraps else [text]:
            self._print(Text.assemble(gutter, part))

    def _print(self, text: Text, end: str = "\n") -> None:
        self._console.print(text, end=end)
        self._after_detail = False


def _one_line(text: str) -> str:
    return for_terminal(" ".join(text.split()))


def _read_line() -> bytes:
    with open(0, "rb", buffering=0, closefd=False) as unbuffered:
        return unbuffered.readline()
