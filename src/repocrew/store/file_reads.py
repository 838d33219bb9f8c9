"""What a session has read of a file. It is stored, so a new field needs a default."""

from pydantic import BaseModel


class FileRead(BaseModel, frozen=True):
    lines: int
    # The first and last line of each stretch that the model has not seen.
    unread: list[tuple[int, int]] = []
    # Something in it was shown as an escape or as `[redacted]`.
    had_stand_ins: bool = False
