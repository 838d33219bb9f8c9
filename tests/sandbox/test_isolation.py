import asyncio
import os
import sys
from pathlib import Path

import pytest

from repocrew.sandbox import Egress


async def test_the_servers_environment_is_nowhere_inside(sandbox, sh, monkeypatch):
    monkeypatch.setenv("GITHUB_PRIVATE_KEY", "server-only")
    script = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    outcome = await sh(script, folder=sandbox.folder("session"))
    assert "HOME=/home/sandbox" in outcome.output
    assert "server-only" not in outcome.output
    assert "session" not in outcome.output


async def test_the_servers_files_and_other_folders_are_absent(sandbox, sh, tmp_path):
    (tmp_path / "repocrew.db").write_text("data")
    other = sandbox.folder("other")
    await sh("touch theirs", folder=other)
    paths = [tmp_path / "repocrew.db", other.work / "theirs", __file__, "/etc/shadow", "/sys"]
    script = 'for path; do test -e "$path" && echo "$path"; done; ls -A /work'
    argv = ["sh", "-c", script, "sh", *map(str, paths), "/usr"]
    assert (await sandbox.run(argv, folder=sandbox.folder("mine"))).output == "/usr\n"


async def test_the_servers_files_are_covered_inside_a_mounted_tree(
    new_sandbox, tmp_path, monkeypatch
):
    tree = tmp_path / "opt"
    for name in ("bin/tool", "app/.env", "data/repocrew.db", "key.pem", "closed/deep/key.pem"):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text("echo private" if name != "bin/tool" else "#!/bin/sh\necho tool")
    (tree / "bin/tool").chmod(0o755)
    (tree / "closed").chmod(0o700)
    monkeypatch.chdir(tree / "app")
    hidden = [tree / "data", tree / "key.pem", tree / "closed/deep/key.pem"]
    sandbox = await new_sandbox([tree], hidden)
    outcome = await sandbox.run(["sh", "-c", f"tool; grep -rs private {tree}"])
    assert outcome.output == "tool\n"


@pytest.mark.parametrize("egress", [None, Egress(any_host=True, allow_private=True)])
async def test_the_servers_ports_are_out_of_reach(sandbox, egress):
    connections = []
    async with await asyncio.start_server(lambda *_: connections.append(1), "127.0.0.1") as server:
        address = server.sockets[0].getsockname()
        script = f"import socket; print(socket.if_nameindex()); socket.create_connection({address})"
        outcome = await sandbox.run(["python", "-c", script], egress=egress)
    assert "ConnectionRefusedError" in outcome.output
    assert "eth" not in outcome.output
    assert not connections


async def test_only_the_folder_and_scratch_space_are_writable(sandbox, sh):
    places = f"/ /usr /etc /dev /run/repocrew {sys.base_prefix}/lib /work $HOME /tmp /dev/shm"
    script = f"for place in {places}; do touch $place/new 2>/dev/null && echo $place; done"
    outcome = await sh(script, folder=sandbox.folder("one"))
    assert outcome.output.split() == ["/work", "/home/sandbox", "/tmp", "/dev/shm"]


async def test_a_command_has_no_privileges(sandbox, sh):
    folder = sandbox.folder("one")
    script = "touch mine; grep -E 'CapEff|NoNewPrivs' /proc/self/status; unshare --user true"
    outcome = await sh(script, folder=folder)
    assert outcome.output.startswith("CapEff:\t0000000000000000\nNoNewPrivs:\t1\nunshare: ")
    assert (folder.work / "mine").stat().st_uid != 0


async def test_a_command_inherits_no_descriptor(sandbox):
    outcome = await sandbox.run(["ls", "/proc/self/fd"], egress=Egress())
    assert outcome.output.split() == ["0", "1", "2", "3"]  # The last is that of ls itself.


async def test_python_and_git_work(sh):
    script = (
        "python -c 'import ssl, sqlite3, sys; print(sys.version)' && python3 -m pip -V >/tmp/v "
        "&& git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first "
        "&& git log --format=%s"
    )
    assert (await sh(script)).output == f"{sys.version}\nfirst\n"


@pytest.mark.slow
async def test_all_this_holds_for_an_ordinary_user(sandbox, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("the tests are already running as an ordinary user")
    tmp_path.chmod(0o1777)
    here = Path(__file__).parent
    # The interpreter and the checkout may lie in root's home, so they are mounted afresh.
    mounts = ["--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--bind", "/proc", "/proc"]
    for path in filter(Path.exists, map(Path, ("/bin", "/sbin", "/lib", "/lib64"))):
        link = ["--symlink", path.readlink()] if path.is_symlink() else ["--ro-bind", path]
        mounts += [*link, path]
    mounts += ["--dev", "/dev", "--bind", tmp_path, "/tmp"]
    for path in (Path(sys.base_prefix), Path(sys.prefix), here.parents[1]):
        mounts += ["--dir", path, "--ro-bind", path, path]
    user = ["setpriv", "--reuid", "65532", "--regid", "65532", "--clear-groups"]
    tests = [here / f"test_{name}.py" for name in ("isolation", "folders", "limits")]
    run = await asyncio.create_subprocess_exec(
        *(
            "bwrap",
            "--die-with-parent",
            *mounts,
            "--chdir",
            "/tmp",
            "--cap-add",
            "ALL",
            *user,
            sys.executable,
        ),
        *("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests),
        env={"PATH": os.environ["PATH"], "CI": "true", "HOME": "/tmp", "USER": "ordinary"},
        stdout=asyncio.subprocess.PIPE,
    )
    report = (await run.communicate())[0].decode()
    assert run.returncode == 0, report
