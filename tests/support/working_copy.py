"""A git repository on disk, as a user has it."""

import os
import subprocess


class WorkingCopy:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        person = ("-c", "user.name=maintainer", "-c", "user.email=maintainer@example.invalid")
        env = {"PATH": os.environ["PATH"]}
        return subprocess.check_output(["git", *person, *arguments], cwd=self.root, env=env)

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(text.encode())

    def commit(self, files, message="Change files"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "--quiet", "-m", message)
        return self.git("rev-parse", "HEAD").decode().strip()
