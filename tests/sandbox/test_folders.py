import os
import time

import pytest


async def test_work_and_home_last_and_tmp_does_not(sandbox, sh):
    folder = sandbox.folder("one")
    assert not folder.path.is_dir()
    await sh("echo 1 >a; echo 2 >~/b; echo 3 >/tmp/c", folder=folder)
    assert folder.path.is_dir()
    assert (await sh("pwd; cat a ~/b; ls /tmp", folder=folder)).output == "/work\n1\n2\n"


async def test_without_a_folder_nothing_lasts(sh):
    assert (await sh("touch a ~/b")).ok
    assert (await sh("find . ~ -type f")).output == ""


@pytest.mark.parametrize("overlays", [True, False], ids=["as probed", "copied"])
async def test_changes_can_be_discarded(new_sandbox, overlays):
    sandbox = await new_sandbox(overlays=overlays)

    def sh(script, **options):
        return sandbox.run(["sh", "-c", script], **options)

    folder = sandbox.folder("one")
    await sh("mkdir d; echo kept >d/a; echo home >~/b", folder=folder)
    script = "echo more >>d/a; cat d/a ~/b; rm -r d ~/b; touch new; ls"
    assert (await sh(script, folder=folder, discard=True)).output == "kept\nmore\nhome\nnew\n"
    assert (await sh("cat d/a ~/b; ls", folder=folder)).output == "kept\nhome\nd\n"


async def test_mounts_are_read_only_unless_asked(sandbox, sh, tmp_path):
    cache = sandbox.folder("cache")
    (tmp_path / "runner.py").write_text("host\n")
    assert (await sh("echo cached >/deps/a", writable={"/deps": cache})).ok
    mounts = {"/deps": cache, "/opt/runner.py": tmp_path / "runner.py"}
    outcome = await sh("cat /deps/a /opt/runner.py; rm /deps/a", mounts=mounts)
    assert outcome.output.startswith("cached\nhost\n")
    assert "Read-only" in outcome.output


async def test_nothing_is_mounted_where_a_link_could_lie(sandbox, sh):
    with pytest.raises(ValueError, match="link"):
        await sh("true", mounts={"/work/deps": sandbox.folder("cache")})


async def test_removal_handles_links_closed_folders_and_depth(sandbox, sh, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").touch(0o400)
    folder = sandbox.folder("one")
    deep = "python -c \"import os\nfor _ in range(1500): os.mkdir('deep'); os.chdir('deep')\""
    script = f"ln -s {outside} link && {deep} && mkdir -p a/b && chmod 0 a/b a . ~"
    assert (await sh(script, folder=folder)).ok
    await folder.remove()
    await folder.remove()
    assert not list(folder.path.parent.iterdir())
    assert (outside / "file").stat().st_mode & 0o777 == 0o400


async def test_a_command_cannot_lock_the_next_one_out(sandbox, sh):
    folder = sandbox.folder("one")
    await sh("touch a; chmod 0 /work", folder=folder)
    assert (await sh("ls", folder=folder)).output == "a\n"


async def test_a_stamp_is_out_of_sight_and_goes_with_the_folder(sandbox, sh):
    folder = sandbox.folder("one")
    await sh("true", folder=folder)
    folder.write_stamp("set up")
    assert (await sh("find /work ~ -type f", folder=folder)).output == ""
    assert folder.read_stamp() == "set up"
    await folder.remove()
    assert folder.read_stamp() is None


async def test_any_name_stays_inside_the_root(sandbox, tmp_path):
    names = ["..", "../x", "a/b", "a_b", "", ".", "é", "x" * 500]
    paths = {sandbox.folder(name).path for name in names}
    assert len(paths) == len(names)
    assert {path.resolve().parent for path in paths} == {(tmp_path / "folders").resolve()}


async def test_a_sweep_spares_recent_and_busy_folders(sandbox, sh):
    old, recent, busy = map(sandbox.folder, ("old", "recent", "busy"))
    for folder in (old, recent):
        await sh("true", folder=folder)
    async with sandbox.start(["cat"], folder=busy):
        for folder in (old, busy):
            os.utime(folder.path, (time.time() - 7200,) * 2)
        await sandbox.sweep(3600)
    assert [folder.path.is_dir() for folder in (old, recent, busy)] == [False, True, True]
