"""The agent's end of its line to the server: one JSON object a line."""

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
        """Takes over stdin and stdout. `current_line` says where a thread is in factory.py."""
        # Otherwise a child could open our descriptors under /proc, or trace us.
        if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
            raise OSError("The channel could not be hidden from child processes.")
        # Copies are not inherited by the programs that this one starts.
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        self._nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nothing, 0)
        os.dup2(2, 1)
        os.register_at_fork(after_in_child=self._disown)
        self._is_ours = True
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
        """Blocks the event loop on purpose.

        A replay is answered at once. If other tasks ran meanwhile, the order of their calls would
        depend on how long each answer took.
        """
        if not self._is_ours:
            raise ForgeError("Only the agent's own process can call the forge, not a child of it.")
        with self._asking:
            self.send(kind, self._current_line(threading.get_ident()), **fields)
            reply = self.receive()
        if reply["outcome"] == "done":
            return reply["value"]
        raise (Rejected if reply["outcome"] == "rejected" else ForgeError)(reply["value"])

    def _listen(self, main_thread: int) -> None:
        """On a thread, so that it can say where the code is even while that loops for ever."""
        for line in os.fdopen(self._incoming, "rb"):
            message = json.loads(line)
            if message == "where":
                self.send("here", self._current_line(main_thread))
            else:
                self._received.put(message)

    def _disown(self) -> None:
        self._is_ours = False
        for descriptor in (self._incoming, self._outgoing):
            os.dup2(self._nothing, descriptor, inheritable=False)
