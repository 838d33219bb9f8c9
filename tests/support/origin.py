"""A real git repository to fetch from, and to compare results with."""

import os
import subprocess
from dataclasses import dataclass

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    **{f"GIT_{role}_NAME": "maintainer" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "maintainer@example.com" for role in ("AUTHOR", "COMMITTER")},
}


@dataclass(frozen=True)
class Executable:
    content: bytes


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Submodule:
    sha: str = "1" * 40


class Origin:
    def __init__(self, folder):
        self.folder = folder
        self.fetches = 0
        folder.mkdir()
        self.git("init", "-q", "-b", "main")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/attributes").write_text("* -text -ident -working-tree-encoding\n")

    def git(self, *args, stdin=None):
        return subprocess.run(
            ["git", *args],
            cwd=self.folder,
            env=ENVIRONMENT,
            input=stdin,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout

    def sha(self, revision="HEAD"):
        return self.git("rev-parse", revision).decode().strip()

    def commit(self, files):
        """Commits changes: bytes, text, one of the kinds above, or None to delete."""
        for path, value in files.items():
            self._put(path, value)
        self.git("add", "--all", "--force")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.sha()

    def files(self, revision="HEAD"):
        """Return every file of a commit, in the form that `commit` accepts."""
        files = {}
        for record in self.git("ls-tree", "-rz", revision).split(b"\0")[:-1]:
            facts, path = os.fsdecode(record).split("\t", 1)
            mode, kind, sha = facts.split()
            content = self.git("cat-file", "blob", sha) if kind == "blob" else b""
            kinds = {
                "100755": Executable(content),
                "120000": Link(os.fsdecode(content)),
                "160000": Submodule(sha),
            }
            files[path] = kinds.get(mode, content)
        return files

    async def remote(self, _renew):
        self.fetches += 1
        return self.folder.as_uri(), {}

    def _put(self, path, value):
        file = self.folder / path
        if file.is_symlink() or file.is_file():
            file.unlink()
        if value is None:
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        match value:
            case Link(target):
                file.symlink_to(target)
            case Submodule(sha):
                file.mkdir()
                self.git("update-index", "--add", "--cacheinfo", "160000", sha, path)
            case Executable(content):
                file.write_bytes(content)
                file.chmod(0o755)
            case _:
                file.write_bytes(value.encode() if isinstance(value, str) else value)
