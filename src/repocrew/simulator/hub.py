"""One simulated GitHub: its accounts, its repositories and its one App."""

import asyncio
import itertools
import re
import secrets
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TypeVar

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from repocrew.simulator.deliveries import KINDS, WebhookSender
from repocrew.simulator.errors import invalid, not_found
from repocrew.simulator.git import BareRepository, GitRunner
from repocrew.simulator.state import Account, Entity, SimLabel, SimRepo, Token

R = TypeVar("R", bound=Entity)

APP_ID = 1001
APP_SLUG = "repocrew"
APP_PERMISSIONS = {
    **dict.fromkeys(["contents", "issues", "pull_requests", "checks"], "write"),
    **dict.fromkeys(["metadata", "actions", "members", "merge_queues", "statuses"], "read"),
}
APP_EVENTS = [event for event in KINDS if not event.startswith("installation")]
DEFAULT_LABELS = ["bug", "documentation", "duplicate", "enhancement", "question"]
LOGIN = re.compile(r"[A-Za-z0-9][\w-]{0,38}(\[bot\])?", re.ASCII)


@cache
def _app_key() -> rsa.RSAPrivateKey:
    """Generating a key is most of a simulator's start-up, so a process makes only one."""
    return rsa.generate_private_key(65537, 2048)


@dataclass(frozen=True)
class AppSecrets:
    key: rsa.RSAPrivateKey = field(default_factory=_app_key)
    webhook_secret: str = field(default_factory=lambda: secrets.token_hex(20))
    client_id: str = field(default_factory=lambda: f"Iv23li{secrets.token_hex(7)}")
    client_secret: str = field(default_factory=lambda: secrets.token_hex(20))

    @property
    def pem(self) -> str:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        ).decode()


@dataclass
class AppSettings:
    """What the App's owner has chosen on its settings page."""

    owner: Account
    public: bool = True
    permissions: dict[str, str] = field(default_factory=APP_PERMISSIONS.copy)
    events: list[str] = field(default_factory=APP_EVENTS.copy)
    # Searches must name `is:issue` or `is:pull-request`. GitHub documents this for people's
    # tokens, and others report it for installations too.
    search_needs_kind: bool = False

    def may_sign_in(self, person: Account) -> bool:
        return self.public or person is self.owner or person in self.owner.members


class Hub:
    def __init__(
        self, site: str, folder: Path, credentials: AppSecrets, webhooks: WebhookSender
    ) -> None:
        self.site = site
        self.folder = folder
        self.credentials = credentials
        self.webhooks = webhooks
        self.accounts: dict[str, Account] = {}
        # The key is the lower-case full name. Former names stay, so that they can redirect.
        self.repos: dict[str, SimRepo] = {}
        self.tokens: dict[str, Token] = {}
        self.user_tokens: dict[str, Account] = {}
        self.sign_in_codes: dict[str, Account] = {}
        self.manifest_codes: set[str] = set()
        self.records: dict[int, Entity] = {}
        self._git = GitRunner()
        # GitHub's ids no longer fit in 32 bits, so these do not either.
        self._ids = itertools.count(3_000_000_001)
        self.bot = self.account(f"{APP_SLUG}[bot]")
        self.app = AppSettings(owner=self.account("simulator"))

    def next_id(self) -> int:
        return next(self._ids)

    def add(self, record: R) -> R:
        self.records[record.id] = record
        return record

    def get(self, kind: type[R], record_id: int | str) -> R:
        record = self.records.get(int(record_id))
        if not isinstance(record, kind):
            raise not_found()
        return record

    def account(self, login: str) -> Account:
        """Creates the account on its first use, so that nobody has to sign up."""
        if login.lower() not in self.accounts:
            if not LOGIN.fullmatch(login):
                raise not_found()
            kind = "Bot" if login.endswith("[bot]") else "User"
            account = Account(id=self.next_id(), site=self.site, login=login, type=kind)
            self.accounts[login.lower()] = self.add(account)
        return self.accounts[login.lower()]

    def organization(self, login: str, founder: Account | None = None) -> Account:
        if founder and login.lower() not in self.accounts:
            created = self.account(login)
            created.type, created.members = "Organization", {founder: "admin"}
        account = self.accounts.get(login.lower())
        if account is None or account.type != "Organization":
            raise not_found()
        return account

    def label(self, repo: SimRepo, name: str) -> SimLabel:
        return repo.labels.setdefault(name.lower(), SimLabel(id=self.next_id(), name=name))

    def name_repo(self, repo: SimRepo, owner: Account, name: str) -> None:
        name = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)
        if name in ("", ".", "..") or len(name) > 100:
            raise invalid("Repository", "name")
        key = f"{owner.login}/{name}".lower()
        holder = self.repos.get(key)
        if holder and holder is not repo and holder.full_name.lower() == key:
            raise invalid("Repository", "name", "name already exists on this account")
        repo.owner, repo.name = owner, name
        self.repos[key] = repo

    async def create_repo(
        self, owner: Account, name: str, parent: SimRepo | None = None
    ) -> SimRepo:
        repo_id = self.next_id()
        git = BareRepository(
            self._git, self.folder / f"{repo_id}.git", parent.git if parent else None
        )
        repo = SimRepo(id=repo_id, owner=owner, name=name, git=git, parent=parent)
        if parent:
            repo.default_branch, repo.private = parent.default_branch, parent.private
            repo.refs = {r: s for r, s in parent.refs.items() if not r.startswith("refs/pull/")}
        await asyncio.to_thread(git.create, repo.default_branch)
        if repo.refs:
            copies = "".join(f"create {ref} {sha}\n" for ref, sha in repo.refs.items())
            await git.run("update-ref", "--stdin", stdin=copies.encode())
        self.name_repo(repo, owner, name)
        for label in DEFAULT_LABELS:
            self.label(repo, label)
        return self.add(repo)
