"""Prints untrusted text so that it cannot act as an escape code or start a new line."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import typer

from repocrew.text.terminal import printable


def say(*lines: str, err: bool = False) -> None:
    typer.echo("\n".join(map(printable, lines)), err=err)


def fail(*lines: str) -> NoReturn:
    say(*(f"error: {line}" for line in lines), err=True)
    raise typer.Exit(1)


@contextmanager
def failing_on(*errors: type[Exception]) -> Iterator[None]:
    """End the command with the message of any of these errors, and no traceback."""
    try:
        yield
    except errors as error:
        fail(*str(error).splitlines())


def quoted_lines(text: str) -> list[str]:
    """Prefix each line of untrusted text, so that none can be mistaken for our output."""
    return [f"  | {line}".expandtabs(4) for line in text.rstrip("\n").split("\n")]


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [[printable("-" if cell in (None, "") else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
