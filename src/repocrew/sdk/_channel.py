"""The agent's end of its connection to the server, which carries one JSON object a line."""

import ctypes
import json
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from repocrew.sdk._errors import ForgeError, Rejected

Json = dict[str, Any]

MAX_REQUEST_BYTES = 4 * 1024 * 1024
_PR_SET_DUMPABLE = 4


class Channel:
    def __init__(self, current_line: Callable[[int], int | None]) -> None:
        """Take over stdin and stdout. `current_line` returns a thread's line in factory.py."""
        # Without this, a child process could trace us or open our descriptors under /proc.
        if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
            raise OSError("The channel could not be hidden from child processes.")
        # Child processes do not inherit these duplicates.
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        self._devnull = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._devnull, 0)
        os.dup2(2, 1)
        os.register_at_fork(after_in_child=self._close_in_child)
        self._is_child = False
        self._current_line = current_line
        self._received: SimpleQueue[Json] = SimpleQueue()
        self._asking, self._sending = threading.Lock(), threading.Lock()
        threading.Thread(target=self._listen, args=[threading.get_ident()], daemon=True).start()

    def receive(self) -> Json:
        return self._received.get()

    def send(self, kind: str, line: int | None, **fields: Any) -> None:
        message = {"kind": kind, "line": line, **fields}
        text = json.dumps(message, ensure_ascii=False, allow_nan=False)
        data = memoryview(f"{text}\n".encode(errors="replace"))
        if len(data) > MAX_REQUEST_BYTES:
            raise ForgeError(f"A call may hold {MAX_REQUEST_BYTES:,} bytes, not {len(data):,}.")
        with self._sending:
            while data:
                data = data[os.write(self._outgoing, data) :]

    def ask(self, kind: str, **fields: Any) -> Any:
        """Send a request and wait for its reply. This blocks the event loop on purpose.

        A replay is answered at once. If other tasks ran meanwhile, the order of their calls would
        depend on how long each answer took.
        """
        if self._is_child:
            raise ForgeError("Only the agent's own process can call the forge, not a child of it.")
        with self._asking:
            self.send(kind, self._current_line(threading.get_ident()), **fields)
            reply = self.receive()
        if reply["outcome"] == "done":
            return reply["value"]
        raise (Rejected if reply["outcome"] == "rejected" else ForgeError)(reply["value"])

    def _listen(self, main_thread: int) -> None:
        """Read on a thread, so that we can report the current line even of an endless loop."""
        for line in os.fdopen(self._incoming, "rb"):
            message = json.loads(line)
            if message == "where":
                self.send("here", self._current_line(main_thread))
            else:
                self._received.put(message)

    def _close_in_child(self) -> None:
        self._is_child = True
        for descriptor in (self._incoming, self._outgoing):
            os.dup2(self._devnull, descriptor, inheritable=False)
