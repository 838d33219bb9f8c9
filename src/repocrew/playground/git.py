"""Runs git on this machine: in the user's repositories to read, and in our own to write."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from repocrew.playground import PlaygroundError

_AUTHOR = ("-c", "user.name=maintainer", "-c", "user.email=maintainer@example.invalid")


@dataclass(frozen=True)
class LocalGit:
    folder: Path
    env: Mapping[str, str]
    options: tuple[str, ...] = ()

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        command = ["git", *self.options, *args]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, capture_output=True, check=False
        )
        if done.returncode:
            raise PlaygroundError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def line(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*args, stdin=stdin)).removesuffix("\n")

    def line_or_none(self, *args: str) -> str | None:
        try:
            return self.line(*args)
        except PlaygroundError:
            return None

    def subjects(self, revisions: str) -> list[str]:
        """The subjects of a range of commits, oldest first."""
        log = self.run("log", "--reverse", "--no-show-signature", "--format=%s", revisions, "--")
        return log.decode(errors="replace").splitlines()

    def edit_tree(self, tree: str, entries: Iterable[bytes]) -> str:
        """Returns a new tree. An entry is `MODE SHA\\tPATH`, and the mode 0 deletes the path."""
        self.run("read-tree", tree)
        listing = b"".join(entry + b"\0" for entry in entries)
        self.run("update-index", "-z", "--index-info", stdin=listing)
        return self.line("write-tree")

    def copy_objects(self, shas: set[str], into: "LocalGit") -> None:
        """Copies these objects with all that they hold.

        Sharing them through alternates would be cheaper, but git then updates their timestamps.
        """
        listing = "".join(f"{sha}\n" for sha in shas).encode()
        pack = self.run(
            "pack-objects", "--quiet", "--revs", "--stdout", "--window=0", stdin=listing
        )
        into.run("index-pack", "--stdin", stdin=pack)


def users_git(folder: Path, env: Mapping[str, str] | None = None) -> LocalGit:
    """Git with the user's configuration and credentials. It takes no lock and never prompts."""
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    return LocalGit(folder, {**os.environ, **quiet, **(env or {})}, ("-c", "core.fsmonitor=false"))


def scratch_repository(folder: Path) -> LocalGit:
    """A new bare repository, which the user's configuration does not affect."""
    folder.mkdir(parents=True)
    git = LocalGit(folder, {"PATH": os.environ.get("PATH", os.defpath)}, _AUTHOR)
    git.run("init", "--quiet", "--bare", "--template=")
    return git


def root_of(folder: Path) -> Path:
    try:
        return Path(users_git(folder).line("rev-parse", "--show-toplevel"))
    except PlaygroundError as error:
        raise PlaygroundError(f"Run this in a git working copy. {error}") from None
