"""Log lines that name their delivery or session, and hold no secret."""

import json
import logging
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

from repocrew.text.terminal import for_terminal

# Set by the task that works on them; the tasks it starts inherit it.
subject: ContextVar[Mapping[str, object] | None] = ContextVar("subject", default=None)
# Likewise, one that also knows the secrets of the repository that is worked in.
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
    """Plain lines for a terminal, and JSON lines for anything else."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(redact, as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("repocrew").setLevel(logging.INFO)
    # It logs a traceback for each bad line of a repository's server; the session reports those.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    # Finding no handler, DBOS would add its own, with another format and no redaction.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
