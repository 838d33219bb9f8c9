"""Log lines that name their delivery or session, and hold no secret."""

import json
import logging
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

from repocrew.text.terminal import for_terminal

# The task that handles a delivery or session sets this, and its child tasks inherit it.
subject: ContextVar[Mapping[str, object] | None] = ContextVar("subject", default=None)
# A task sets this to a redactor that also knows its repository's secrets.
own_redactor: ContextVar[Callable[[str], str] | None] = ContextVar("own_redactor", default=None)


class _Formatter(logging.Formatter):
    def __init__(self, redact: Callable[[str], str], *, as_json: bool) -> None:
        super().__init__()
        self._redact = redact
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        redact = own_redactor.get() or self._redact
        message, ids = redact(super().format(record)), subject.get() or {}
        time = datetime.fromtimestamp(record.created, UTC)
        if self._as_json:
            fields = {"time": time.isoformat(), "level": record.levelname, "logger": record.name}
            return json.dumps({**fields, "message": message, **ids})
        tags = "".join(f" {name}={value}" for name, value in ids.items())
        return f"{time:%T} {record.levelname:7} {for_terminal(message)}{tags}"


def configure(redact: Callable[[str], str]) -> None:
    """Log plain lines to a terminal, and JSON lines to anything else."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(redact, as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("repocrew").setLevel(logging.INFO)
    # The library logs a traceback for each bad line from an MCP server. Sessions report those.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    # Without a handler, DBOS would add its own, which has another format and no redaction.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
