"""Saves a new App's credentials where the next start finds them."""

import os

from dotenv import set_key

from repocrew.github import Registration
from repocrew.settings import ENV_FILE, Settings, SettingsError


def check_writable(settings: Settings) -> None:
    """GitHub gives the credentials only once, so check first that they can be saved."""
    if not os.access(ENV_FILE.resolve().parent, os.W_OK):
        raise SettingsError(f"GITHUB_APP_ID is missing, and {ENV_FILE} cannot be written here")
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise SettingsError(f"REPOCREW_DATA_DIR cannot be made: {error.strerror}") from error


def save_credentials(settings: Settings, app: Registration, *, is_public: bool) -> None:
    key_path = settings.data_dir.resolve() / "app.pem"
    for path in (key_path, ENV_FILE):
        path.touch(mode=0o600)
        path.chmod(0o600)
    key_path.write_text(app.pem)
    values = {
        "GITHUB_APP_ID": str(app.id),
        "GITHUB_PRIVATE_KEY_PATH": str(key_path),
        "GITHUB_WEBHOOK_SECRET": app.webhook_secret,
        "GITHUB_CLIENT_ID": app.client_id,
        "GITHUB_CLIENT_SECRET": app.client_secret,
    }
    if is_public and settings.allowed_owners is None:
        values["REPOCREW_ALLOWED_OWNERS"] = app.owner
    for name, value in values.items():
        set_key(ENV_FILE, name, value, encoding="utf-8")
