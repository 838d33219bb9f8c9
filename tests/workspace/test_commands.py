import asyncio
import os
import shutil
from dataclasses import replace
from datetime import timedelta

import pytest

from repocrew.sandbox import Egress, Limits, Sandbox, snapshots
from repocrew.workspace import history
from repocrew.workspace.checkout import check_out_commit
from repocrew.workspace.commands import CommandFolder
from repocrew.workspace.edits import Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.workspace import Workspace
from tests.support.origin import Executable, Link, Submodule
from tests.support.package_index import package_index, wheel
from tests.support.programs import missing
from tests.support.tls import Authority, tls_server

SETUP = ".github/agents/setup.sh"


@pytest.fixture
async def sandbox(tmp_path):
    sandbox = Sandbox(tmp_path / "folders", limits=Limits(disk_bytes=80_000_000))
    await sandbox.probe()
    if sandbox.unavailable:
        missing(f"a working sandbox ({sandbox.unavailable})")
    return sandbox


@pytest.fixture
def folder_of(sandbox, workspace_of):
    def make(files):
        workspace = workspace_of(files)
        return CommandFolder(sandbox, "session", workspace, workspace.base)

    return make


async def output(folder, command, **options):
    result = await folder.run(command, 60, **options)
    assert result.outcome.ok, result.text
    assert not result.notes
    return result.outcome.output


async def test_it_is_a_repository_with_base_head_and_pending_edits(folder_of, origin):
    folder = folder_of({"a": "1\n", "b": "1\n", "lib": Submodule()})
    folder.workspace.base = origin.commit({"a": "2\n"})
    await folder.workspace.edit("b", "1", "2")
    await folder.workspace.write("c", "new\n")
    edits = folder.workspace.edits
    assert await output(folder, "git status --short") == " M b\n?? c\n"
    assert await output(folder, "git diff --name-only base") == "a\nb\n"
    assert await output(folder, "git diff --name-only base...HEAD; git fsck --no-dangling") == "a\n"
    assert folder.workspace.edits == edits


async def test_git_has_the_real_commits_and_the_latest_tag(folder_of, origin, monkeypatch):
    monkeypatch.setattr(history, "DEPTH", 2)
    monkeypatch.setattr(history, "DEPTH_FOR_A_TAG", 5)
    commits = [origin.commit({"a": str(number)}) for number in range(6)]
    origin.git("tag", "-a", "-m", "Release", "v1.0", commits[3])
    folder = folder_of({"a": "base"})
    base = folder.workspace.base
    assert await output(folder, "git describe") == f"v1.0-3-g{base[:7]}\n"

    # Fetching one commit alone hides its parents in the store.
    await Workspace(folder.workspace.objects, commits[5]).read("a")
    head = folder.workspace.base = origin.commit({"a": "head"})
    log = await output(folder, "git log --format=%H; git fsck --no-dangling")
    assert log.split() == [head, base, *commits[:1:-1]]
    assert await output(folder, "git rev-parse base; git show HEAD~3:a") == f"{base}\n4"


async def test_colour_codes_are_left_out(folder_of):
    result = await folder_of({}).run(r"printf '\e[31m3 failed\e[0m'", 60)
    assert result.text == "Exit code 0.\n3 failed"


async def test_a_failure_inside_a_pipeline_is_the_exit_code(folder_of):
    folder = folder_of({})
    assert (await folder.run("(exit 3) | tail", 60)).outcome.exit_code == 3
    assert "closed its pipe" in (await folder.run("yes | head -1", 60)).text


async def test_changes_become_edits_with_only_line_endings_converted(folder_of):
    folder = folder_of(
        {
            ".gitattributes": "* text eol=crlf ident\nwide working-tree-encoding=UTF-16\n",
            ".gitignore": "*.log\n",
            **{"lf": "$Id$\n", "wide": "w\n", "tool": "t", "gone": "g", "kept.log": "1"},
            **{"was-file": "f", "was-folder/a": "a", "same": "s"},
        }
    )
    await output(
        folder,
        r"""cat lf wide > copy; printf '\xff\r\n' >> lf; chmod +x tool; rm gone; touch same
        ln -s /tmp link; ln copy ./-; echo > junk.log; printf 2 > kept.log; printf x > $'a\n\\t b'
        rm -r was-*; mkdir was-file; touch was-file/a was-folder""",
    )
    await folder.run("git init -q nested", 60)
    assert folder.workspace.edits == {
        **dict.fromkeys(["copy", "-"], Edit(b"$Id$\nw\n")),
        **dict.fromkeys(["gone", "was-file", "was-folder/a"], Edit(None)),
        **dict.fromkeys(["was-file/a", "was-folder"], Edit(b"")),
        "lf": Edit(b"$Id$\n\xff\n"),
        "tool": Edit(b"t", "100755"),
        "link": Edit(b"/tmp", "120000"),
        "kept.log": Edit(b"2"),
        "a\n\\t b": Edit(b"x"),
    }
    assert (await folder.run("test -e junk.log", 60)).outcome.ok


async def test_each_command_sees_the_edits_since_the_last(folder_of, stores):
    folder = folder_of({"a": "1", "b": "2", "still": "3"})
    written = await output(folder, "printf x > made; stat -c %y%i still")
    await folder.workspace.delete("made")
    await folder.workspace.rename("b", "d/b")
    await replace(stores, max_bytes=0).sweep()
    await folder.workspace.write("a", "9")
    assert await output(replace(folder), "ls; cat a d/b") == "a\nd\nstill\n92"
    assert await output(folder, "stat -c %y%i still") == written


async def test_only_what_changed_is_sent(folder_of):
    folder = folder_of({"deep/noise": os.urandom(100_000), "deep/a": "1"})
    await output(folder, "printf 2 > deep/a")
    sizes = await output(folder, "stat -c %s $(cat .git/objects/info/alternates)/pack/*.pack")
    later, first = sorted(map(int, sizes.split()))
    assert later < 1000 < 100_000 < first


async def test_changes_can_be_discarded(folder_of):
    folder = folder_of({"a": "1"})
    await output(folder, "printf 2 > a; touch b", keep_changes=False)
    assert await output(folder, "ls; cat a") == "a\n1"
    assert folder.workspace.edits == {}


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git",
        "rm -rf .git; echo nonsense > .git",
        "rm -rf .git; ln -s src .git",
        "echo '[[' > .git/config; touch .git/index.lock .git/refs/heads/head.lock",
        "chmod 0 .git/refs .git",
        "git config core.worktree /tmp; echo '*' > .git/info/exclude",
        "git update-index --assume-unchanged a",
        "git add -A; git commit -qm work; git checkout -qb other; git gc -q",
        "mkdir -p ~/.local/bin ~/.config/git; ln -s /bin/false ~/.local/bin/git; "
        "echo '*' > ~/.config/git/ignore; echo '[[' > ~/.gitconfig",
    ],
)
async def test_what_a_command_does_to_git_does_not_matter(folder_of, damage):
    folder = folder_of({"a": "1", "src/b": "2"})
    await output(folder, f"printf 9 > a; touch new; {damage}")
    assert folder.workspace.edits == {"a": Edit(b"9"), "new": Edit(b"")}
    assert await output(folder, "HOME=/tmp /usr/bin/git status --short") == " M a\n?? new\n"


async def test_checkout_and_stash_work_across_commands(folder_of):
    folder = folder_of({"a": "1", "b": "1"})
    await folder.workspace.write("a", "2")
    await folder.workspace.write("b", "2")
    await output(folder, "git checkout -q b; git stash -q")
    assert folder.workspace.edits == {}
    await output(folder, "git stash pop -q")
    assert folder.workspace.edits == {"a": Edit(b"2")}


@pytest.mark.parametrize(
    "change",
    [
        "echo off > .github/workflows/ci.yml",
        "touch .github/workflows/new.yml",
        "rm -r .github",
        "rm -r .github; ln -s /tmp .github",
        "rm -r .github; touch .github",
        "rm .github/workflows/ci.yml; mkdir .github/workflows/ci.yml; touch $_/x",
        "ln -s . .claude",
    ],
)
async def test_protected_paths_are_refused_and_the_rest_kept(folder_of, change):
    folder = folder_of({".github/workflows/ci.yml": "on"})
    result = await folder.run(f"touch fine; {change}", 60)
    assert "is protected" in result.text
    assert folder.workspace.edits == {"fine": Edit(b"")}
    assert await output(folder, "cat .github/workflows/*; ls -A") == "on.git\n.github\nfine\n"


async def test_a_planted_link_is_never_followed(folder_of, tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "host/a").write_text("private")
    folder = folder_of({"src/a": "1"})
    await output(folder, f"rm -r src; ln -s {tmp_path}/host src")
    assert folder.workspace.edits == {
        "src": Edit(f"{tmp_path}/host".encode(), "120000"),
        "src/a": Edit(None),
    }
    await folder.workspace.delete("src")
    await folder.workspace.write("src/a", "2")
    assert await output(folder, "cat src/a") == "2"
    assert (tmp_path / "host/a").read_text() == "private"


async def test_what_cannot_be_an_edit_is_named(folder_of):
    folder = folder_of({"pipe": "1", "grown": "1"})
    result = await folder.run(
        r"""touch fine $'\xff' locked; chmod 0 locked; rm pipe; mkfifo pipe
        truncate -s 11M big grown; mkdir deps; touch deps/{1..2001}""",
        60,
    )
    assert folder.workspace.edits == {"fine": Edit(b"")}
    for reason in ("UTF-8", "locked cannot be read", "pipe is neither", "grown has", "big, deps/"):
        assert reason in result.text
    assert await output(folder, "ls deps | wc -l; ls big; cat pipe") == "2001\nbig\n1"


async def test_too_many_changed_files_are_not_kept(folder_of):
    folder = folder_of({f"f{n}": "" for n in range(2001)})
    assert "Change less at once" in (await folder.run("rm f*; touch new", 60)).text
    assert folder.workspace.edits == {}
    assert (await folder.run("rm f1; touch new", 60)).changed == ("f1", "new")


async def test_a_stopped_command_says_why_and_keeps_its_changes(folder_of):
    result = await folder_of({}).run("touch a; echo begun; sleep 60", 0.5)
    assert result.text == (
        "Stopped: the time limit of 0.5 seconds was exceeded.\nbegun\nKept as pending edits: a."
    )


async def test_filling_the_disk_deletes_nothing(folder_of):
    folder = folder_of({"a": "1"})
    await folder.workspace.write("b", "2")
    result = await folder.run("for n in 1 2 3; do head -c 40M /dev/zero > big$n; done; sleep 9", 60)
    assert "disk limit" in result.text
    assert folder.workspace.edits == {"b": Edit(b"2")}
    result = await folder.run("cat *", 60)
    assert result.outcome.output == "12"
    assert "was lost" in result.text


@pytest.mark.parametrize("command", ["a\0b", "\ud83d", "x" * 100_001], ids=["nul", "half", "long"])
async def test_an_impossible_command_is_refused(folder_of, command):
    with pytest.raises(WorkspaceError, match="A command must be"):
        await folder_of({}).run(command, 60)


async def test_set_up_runs_once_on_the_default_branch(folder_of, origin):
    setup = "\ufeffmkdir deps\r\ncat a >> deps/saw\r\ntouch 'odd [1] *'\r\necho x >> lock\r\n"
    folder = folder_of({SETUP: setup, "a": "default", "lock": "", "only-default": ""})
    folder.workspace.base = origin.commit({SETUP: "exit 1", "a": "head", "only-default": None})
    assert (
        await output(folder, "touch deps/more; git status -s; ls") == "a\ndeps\nlock\nodd [1] *\n"
    )
    assert await output(replace(folder), "cat deps/saw a lock") == "defaulthead"
    assert folder.workspace.edits == {}


async def test_set_up_is_cached_and_no_session_changes_the_cache(folder_of, origin):
    setup = "date +%N > ~/run; mkdir deps; cat a > deps/saw; cat tools/extra.sh"
    first = folder_of({SETUP: setup, "a": "default", "web/yarn.lock": "", "tools/extra.sh": ""})
    default = first.default_commit
    first.workspace.base = origin.commit({"a": "head", "web/yarn.lock": "head"})
    result = await first.run("cat ~/run; echo planted | tee -a ~/run deps/saw > /dev/null", 60)
    assert "setup.sh succeeded in" in result.text
    assert "these files differ: a, web/yarn.lock" in result.text
    assert "setup.sh" not in (await first.run("true", 60)).text

    async def later_session(changes):
        origin.git("checkout", "-q", "--detach", default)
        folder = replace(folder_of(changes), name="later")
        await folder.remove()
        return await folder.run("cat ~/run deps/saw; git status -s; ls new", 60)

    cached = await later_session({"new": ""})
    assert cached.outcome.output == f"{result.outcome.output}defaultnew\n"
    assert "cached result was restored" in cached.text
    for changed in (SETUP, "web/yarn.lock", "tools/extra.sh"):
        assert "succeeded in" in (await later_session({changed: "true"})).text


async def test_the_cache_keeps_to_its_size_and_age(sandbox, monkeypatch):
    folder, copy = sandbox.folder("a"), sandbox.folder("copy")
    await sandbox.run(["sh", "-c", "head -c 1M /dev/urandom > big"], folder=folder)
    cache = replace(sandbox.snapshots, max_bytes=2_500_000)

    async def has(key):
        await copy.remove()
        return await cache.restore(key, [copy])

    await cache.save("used", [folder])
    await cache.save("idle", [folder])
    assert await has("used")
    await cache.save("new", [folder])
    await replace(cache, max_bytes=1000).save("too large", [folder])
    assert [key for key in ("used", "idle", "new", "too large") if await has(key)] == [
        "used",
        "new",
    ]
    monkeypatch.setattr(snapshots, "MAX_AGE", timedelta(0))
    assert not await has("new")


async def test_a_failed_set_up_is_reported_and_not_cached(folder_of, sandbox):
    result = await folder_of({SETUP: "echo no compiler; exit 3"}).run("echo ran", 60)
    assert result.text == (
        f"Exit code 0.\nran\nBefore the command, {SETUP} failed. Exit code 3.\nno compiler"
    )
    assert not list(sandbox.snapshots.root.glob("snapshot-*"))


@pytest.mark.parametrize("part", ["session", "session.history", None])
async def test_a_lost_folder_is_set_up_again(folder_of, sandbox, part):
    folder = folder_of({SETUP: "echo ready > ~/state", "src/a": "1"})
    await output(folder, "echo later > ~/state; printf 2 > b")
    if part:
        shutil.rmtree(sandbox.folder(part).path)
    else:
        await folder.run("chmod 0 src", 60)
    result = await folder.run("cat ~/state src/a b", 60)
    assert result.outcome.output == "ready\n12"
    assert "was lost" in result.text


@pytest.mark.slow
async def test_set_up_has_the_network_and_commands_do_not(folder_of, tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    async with tls_server(authority, package_index(wheel("tiny"))) as index:
        install = f"pip install --retries 0 -i {index.url}/simple/"
        folder = folder_of({SETUP: f"{install} tiny"})
        folder.setup_egress = Egress([index.host], allow_private=True)
        assert await output(folder, "python -c 'import tiny; print(tiny.ANSWER)'") == "42\n"
        requests = len(index.requests)
        await folder.run(f"{install} other", 60)
        refused = await folder.run(f"{install} other", 60, Egress(allow_private=True))
        assert f"Network: {index.host} is not in this agent's egress list." in refused.text
        assert len(index.requests) == requests


async def test_an_empty_repository_can_run_commands(sandbox, objects):
    folder = CommandFolder(sandbox, "session", Workspace(objects, None), None)
    await output(folder, "git status; printf 1 > a")
    assert folder.workspace.edits == {"a": Edit(b"1")}


async def test_a_commit_is_checked_out_once(sandbox, objects, origin, stores):
    files = {".gitattributes": "* text eol=crlf", "run": Executable(b"echo hi\n"), "l": Link("run")}
    sha = origin.commit(files)
    [folder] = set(await asyncio.gather(*(check_out_commit(sandbox, objects, sha) for _ in "12")))
    await replace(stores, max_bytes=0).sweep()
    assert await check_out_commit(sandbox, objects, sha) == folder
    assert origin.fetches == 1
    assert list(folder.path.parent.iterdir()) == [folder.path]
    outcome = await sandbox.run(["bash", "-c", "ls -A /tree; /tree/l"], mounts={"/tree": folder})
    assert outcome.output == ".gitattributes\nl\nrun\nhi\n"


async def test_the_model_is_told_what_git_cannot_keep(folder_of):
    rules = "*.svg filter=lfs -text\n"
    folder = folder_of({".gitattributes": rules, "dep": Submodule(), "gone": Submodule()})
    command = (
        "git init -q 'new lib'; echo a > 'new lib/a'; echo b > dep/b; rmdir gone;"
        "echo '<svg/>' > c.svg; echo d > d"
    )

    result = await folder.run(command, 60)

    assert result.changed == ("d",)
    submodules, nested, lfs = result.notes
    assert "Not kept: changes to the submodule dep, gone," in submodules
    assert "Not kept: the files in new lib, which has a .git of its own" in nested
    assert "keeps c.svg in Git LFS" in lfs
    await output(folder, "rm -rf 'new lib/.git'")
    assert sorted(folder.workspace.edits) == ["d", "new lib/a"]
