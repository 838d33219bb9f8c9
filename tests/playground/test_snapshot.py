import subprocess

import pytest

from repocrew.playground import PlaygroundError, snapshot
from tests.support.terminal import files_in


def changes(taken):
    command = [
        "git",
        "diff-tree",
        "-r",
        "-z",
        "--no-commit-id",
        "--name-status",
        taken.changes_commit,
    ]
    fields = subprocess.check_output(command, cwd=taken.repository).decode().split("\0")
    return dict(zip(fields[1::2], fields[0::2], strict=False))


def test_every_kind_of_change_is_taken_and_nothing_is_touched(copy, tmp_path):
    copy.commit(dict.fromkeys(["staged", "unstaged", "gone", "same", "folder/x"], "old\n"))
    copy.commit({".gitignore": "*.log\n.claude/\n"})
    copy.git("switch", "--quiet", "-c", "work")
    copy.commit({"committed": "new\n"}, "Add a file")
    copy.git("switch", "--quiet", "main")
    copy.commit({"later on main": "new\n"})
    copy.git("switch", "--quiet", "work")
    copy.write({"staged": "new\n"})
    copy.git("add", "staged")
    (copy.root / "gone").unlink()
    (copy.root / "folder/x").unlink()
    (copy.root / "folder").rmdir()
    copy.write({"unstaged": "newer\n", "né *w": "old\n", "folder": "a file\n", "same": "old\n"})
    copy.write(dict.fromkeys(["a.log", ".env", ".repocrew/key", ".claude/agents/a.md"], "x\n"))
    copy.git("init", "--quiet", "nested")
    before = files_in(copy.root)

    taken = snapshot.take(copy.root, None, [".claude/agents/a.md"], tmp_path / "taken")

    assert changes(taken) == {
        **dict.fromkeys(["committed", "né *w", "folder"], "A"),
        **dict.fromkeys(["staged", "unstaged"], "M"),
        **dict.fromkeys(["gone", "folder/x"], "D"),
    }
    show = ["git", "show", f"{taken.default_commit}:.claude/agents/a.md"]
    assert subprocess.check_output(show, cwd=taken.repository) == b"x\n"
    assert (taken.base, taken.subjects) == ("main", ["Add a file"])
    assert files_in(copy.root) == before


def test_a_checkout_with_converted_line_endings_has_no_changes(copy, tmp_path):
    copy.commit({"a.txt": "one\ntwo\n"})
    copy.git("config", "core.autocrlf", "true")
    copy.write({"a.txt": "one\r\ntwo\r\n"})

    assert snapshot.take(copy.root, None, [], tmp_path / "taken").changes_commit is None


def test_before_the_first_commit_every_file_is_new(copy, tmp_path):
    copy.write({"a.txt": "one\n"})

    assert changes(snapshot.take(copy.root, None, [], tmp_path / "taken")) == {"a.txt": "A"}


def test_a_linked_worktree_is_compared_with_the_named_base(copy, tmp_path):
    copy.commit({"a": "1\n"})
    copy.git("branch", "release")
    copy.commit({"b": "1\n"})
    copy.git("worktree", "add", "--quiet", "--detach", tmp_path / "linked")

    taken = snapshot.take(tmp_path / "linked", "release", [], tmp_path / "taken")

    assert changes(taken) == {"b": "A"}
    with pytest.raises(PlaygroundError, match="--base --all is no branch"):
        snapshot.take(copy.root, "--all", [], tmp_path / "other")
