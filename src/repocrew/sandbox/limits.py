"""The limits of one sandbox, and the messages for exceeding them."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    seconds: float = 20 * 60
    memory_bytes: int = 4096 * MIB
    processes: int = 1024
    """Threads count too."""
    disk_bytes: int = 8192 * MIB
    """The whole folder: work tree and home."""
    tmp_bytes: int = 2048 * MIB
    output_bytes: int = 64 * MIB


def exceeded(what: str, amount: str) -> str:
    return f"the {what} limit of {amount} was exceeded"


def size(count: int) -> str:
    return f"{count / MIB:g} MiB" if count >= MIB else f"{count:,} bytes"
