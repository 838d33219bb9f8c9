import os

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as st

from repocrew.settings import Policy, SettingsError, load_settings


@pytest.fixture(scope="module")
def pem():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(
            ("REPOCREW_", "GITHUB_", "OPENAI_", "ANTHROPIC_", "DATABASE_URL", "PORT")
        ):
            monkeypatch.delenv(name)

    def from_file(text, encoding="utf-8"):
        (tmp_path / ".env").write_bytes(text.encode(encoding))
        return load_settings()

    return from_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_env_file_reads_the_same_however_it_was_saved(load, pem, encoding, newline):
    lines = [
        "GITHUB_APP_ID = 12  # the App",
        f'GITHUB_PRIVATE_KEY="{pem}"',
        "export GITHUB_WEBHOOK_SECRET='new, old'",
        "REPOCREW_BANNED_USERS=Spammer, other,",
        "REPOCREW_MODEL=",
        "repocrew_allow_approvals=Yes",
    ]
    settings = load("\n".join(lines).replace("\n", newline), encoding)

    credentials = settings.credentials()
    assert (credentials.app_id, credentials.webhook_secrets) == (12, ["new", "old"])
    assert settings.policy == Policy(banned_users=("spammer", "other"), allow_approvals=True)
    assert settings.model is None


def test_a_key_may_be_on_one_line(load, pem):
    one_line = pem.replace("\n", "\\n")
    settings = load(f"GITHUB_APP_ID=1\nGITHUB_WEBHOOK_SECRET=s\nGITHUB_PRIVATE_KEY={one_line}")
    assert settings.credentials().private_key == pem


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("PORT=70000", "PORT"),
        ("GITHUB_APP_ID=abc", "GITHUB_APP_ID"),
        ("GITHUB_API_URL=github.example", "GITHUB_API_URL"),
        ("OPENAI_BASE_URL=localhost:11434", "OPENAI_BASE_URL"),
        ("DATABASE_URL=mysql://user:hunter2hunter2@host/db", "DATABASE_URL"),
        ("DATABASE_URL=postgresql://user:hunter2hunter2@host:port/db", "DATABASE_URL"),
        ("DATABASE_URL=postgresql://user:hunter2hunter2@host/db", "REPOCREW_SECRET_KEY"),
        ("REPOCREW_MIN_APPROVAL=some", "REPOCREW_MIN_APPROVAL"),
        ("REPOCREW_MAX_TURNS=-1", "REPOCREW_MAX_TURNS"),
        ("REPOCREW_MAX_SESSION_MINUTES=nan", "REPOCREW_MAX_SESSION_MINUTES"),
        ("REPOCREW_PROTECTED_PATHS=*a*a*a*a*a*a*a*", "REPOCREW_PROTECTED_PATHS"),
        ("GITHUB_PRIVATE_KEY=hunter2hunter2", "GITHUB_APP_ID"),
        ("GITHUB_APP_ID=1\nGITHUB_WEBHOOK_SECRET=,", "GITHUB_WEBHOOK_SECRET"),
        ("GITHUB_APP_ID=1\nGITHUB_WEBHOOK_SECRET=s", "GITHUB_PRIVATE_KEY_PATH"),
        (
            "GITHUB_APP_ID=1\nGITHUB_WEBHOOK_SECRET=s\nGITHUB_PRIVATE_KEY=hunter2hunter2",
            "GITHUB_PRIVATE_KEY",
        ),
    ],
)
def test_a_fault_names_its_setting_and_shows_no_secret(load, text, named):
    with pytest.raises(SettingsError, match=named) as fault:
        load(text).credentials()
    assert "hunter2" not in str(fault.value)


def test_another_encoding_is_named(load):
    with pytest.raises(SettingsError, match="UTF-8"):
        load("PORT=1", "utf-16")


def test_a_lower_scope_cannot_loosen():
    above = Policy(allow_commands=False, min_approval="commits", allowed_owners=("a", "b"))
    wishes = {
        "allow_commands": True,
        "min_approval": "none",
        "max_turns": 0,
        "allowed_owners": ["b", "c"],
        "protected_paths": ["deploy/"],
    }

    below = above.tightened(wishes)

    assert (below.allow_commands, below.min_approval, below.max_turns) == (False, "commits", 100)
    assert below.allowed_owners == ("b",)
    assert below.protected_paths == (*above.protected_paths, "deploy/")


@given(st.integers(0, 50), st.integers(0, 50))
def test_a_limit_only_falls_and_zero_is_none(above, below):
    limit = Policy(max_turns=above).tightened({"max_turns": below}).max_turns
    assert (limit or 99) == min(above or 99, below or 99)
