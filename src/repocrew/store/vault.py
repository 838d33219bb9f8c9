"""Encrypts the values that must not be stored as plain text."""

import base64
import hashlib
import json
import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from repocrew.settings import Settings, SettingsError, keys_in


class Vault:
    def __init__(self, keys: Sequence[str]) -> None:
        """The first key encrypts, and any of the keys can decrypt."""
        self.keys = keys
        self._cipher = MultiFernet([Fernet(_derive_key(key)) for key in keys])

    def seal(self, value: Any) -> str:
        return self._cipher.encrypt(json.dumps(value).encode()).decode()

    def open(self, sealed: str) -> Any:
        try:
            return json.loads(self._cipher.decrypt(sealed))
        except InvalidToken:
            raise SettingsError(
                "REPOCREW_SECRET_KEY lacks the key that a stored value was encrypted with"
            ) from None


def key_file(settings: Settings) -> Path:
    return settings.data_dir / "secret.key"


def known_keys(settings: Settings) -> list[str]:
    """Return the keys, newest first. A generated key stays last, so old values still decrypt."""
    keys, made = keys_in(settings.secret_key), key_file(settings)
    return [*keys, made.read_text().strip()] if made.exists() else keys


def open_vault(settings: Settings) -> Vault:
    if not known_keys(settings):
        _make_key(key_file(settings))
    return Vault(known_keys(settings))


def _make_key(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        file.write(secrets.token_urlsafe(32))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _derive_key(key: str) -> bytes:
    return base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest())
