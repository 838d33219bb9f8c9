import asyncio
import signal
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from repocrew.sandbox import Egress, Sandbox, SandboxUnavailable
from tests.support.programs import program


def running(marker):
    """How many of the host's processes are `sleep MARKER`."""
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            count += path.read_bytes() == f"sleep\0{marker}\0".encode()
    return count


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.fixture
def marker():
    return f"60.{uuid.uuid4().int}"


async def test_output_and_exit_code(sh):
    outcome = await sh("echo one; echo two >/dev/stderr; echo three >/dev/stdout; exit 3")
    assert (outcome.exit_code, outcome.output, outcome.stopped) == (3, "one\ntwo\nthree\n", None)


async def test_arguments_and_variables_stay_text(sandbox):
    text = "$(id) 'é'\n--bind"
    script = 'printf "%s|%s" "$1" "$VALUE"'
    outcome = await sandbox.run(["sh", "-c", script, "sh", text], env={"VALUE": text})
    assert outcome.output == f"{text}|{text}"


@pytest.mark.parametrize(
    ("argv", "code", "message"),
    [
        (["no-such-program"], 127, "no-such-program: No such file"),
        (["echo", "x" * 3_000_000], 126, "too long"),
        (["echo", "a\0b"], 126, "null byte"),
    ],
    ids=["missing", "long", "null"],
)
async def test_a_command_that_cannot_start_says_why(sandbox, argv, code, message):
    outcome = await sandbox.run(argv)
    assert outcome.exit_code == code
    assert message in outcome.output


async def test_a_closed_pipe_ends_its_writer_quietly(sh):
    assert (await sh("yes | head -1")).output == "y\n"


async def test_long_output_keeps_its_head_and_tail(sh):
    outcome = await sh("seq 100000", max_output=28)
    assert (
        outcome.output == "1\n2\n3\n4\n5\n6\n7\n\n[… 588,867 bytes left out …]\n\n99999\n100000\n"
    )
    assert outcome.ok


async def test_streamed_bytes_come_back_exact_and_apart_from_stderr(sh):
    block = bytes(range(256)) * 4096

    async def blocks():
        for _ in range(5):
            yield block

    outcome = await sh("cat; echo note >&2", stdin=blocks(), max_stdout=5 * len(block))
    assert (outcome.stdout, outcome.output, outcome.ok) == (block * 5, "note\n", True)


async def test_input_need_not_be_read(sh):
    async def endless():
        while True:
            yield bytes(65536)

    assert (await sh("true", stdin=bytes(5_000_000))).ok
    assert (await sh("head -c 3 | wc -c", stdin=endless())).output == "3\n"


async def test_a_failed_input_stream_is_not_taken_for_its_end(sandbox, sh):
    async def broken():
        yield b"half"
        raise LookupError

    folder = sandbox.folder("one")
    with pytest.raises(LookupError):
        await sh("cat; touch finished", stdin=broken(), folder=folder)
    assert (await sh("ls", folder=folder)).output == ""


async def test_talking_to_a_long_lived_program(sandbox):
    script = 'while read line; do echo "got $line"; done; echo bye >&2; exit 4'
    async with sandbox.start(["sh", "-c", script]) as process:
        for word in (b"a", b"b"):
            process.stdin.write(word + b"\n")
            assert await process.stdout.readline() == b"got " + word + b"\n"
        process.stdin.close()
        outcome = await process.wait()
    assert (outcome.exit_code, outcome.output) == (4, "bye\n")


async def test_a_long_lived_program_is_the_only_holder_of_its_streams(sandbox):
    async with sandbox.start(["sh", "-c", "echo /proc/[0-9]* $$"]) as process:
        assert await process.stdout.read() == b"/proc/1 1\n"


async def test_a_flooding_program_costs_one_bounded_line(sandbox):
    async with sandbox.start(["cat", "/dev/zero"], max_line=100_000) as process:
        with pytest.raises(ValueError, match="limit"):
            await process.stdout.readline()
    assert process.ended


async def test_nothing_outlives_the_command(sh, marker):
    assert (await sh(f"setsid sleep {marker} >/dev/null 2>&1 & sleep 0.1")).ok
    assert running(marker) == 0


async def test_leaving_the_block_kills_everything(sandbox, marker):
    async with sandbox.start(["sh", "-c", f"setsid sleep {marker} & sleep {marker}"]):
        await until(lambda: running(marker) == 2)
    assert running(marker) == 0


async def test_cancelling_kills_everything(sh, marker):
    task = asyncio.create_task(sh(f"trap '' TERM; setsid sleep {marker} & sleep {marker}"))
    await until(lambda: running(marker) == 2)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert running(marker) == 0


async def test_cancelling_during_the_start_leaves_nothing(sandbox, marker):
    def descriptors():
        return len(list(Path("/proc/self/fd").iterdir()))

    egress = Egress()
    await sandbox.run(["true"], egress=egress)
    before = descriptors()
    for milliseconds in range(0, 90, 3):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(milliseconds / 1000):
                await sandbox.run(["sleep", marker], egress=egress)
    await asyncio.sleep(0.2)
    await until(lambda: running(marker) == 0 and descriptors() <= before)


async def test_a_killed_server_takes_its_sandboxes_along(sandbox, tmp_path, marker):
    script = (
        "import asyncio, pathlib; from repocrew.sandbox import Sandbox\n"
        f"asyncio.run(Sandbox(pathlib.Path({str(tmp_path)!r})).run(['sleep', {marker!r}]))"
    )
    server = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    await until(lambda: running(marker) == 1)
    server.send_signal(signal.SIGKILL)
    await server.wait()
    await until(lambda: running(marker) == 0)


async def test_without_bubblewrap_nothing_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    sandbox = Sandbox(tmp_path)
    with pytest.raises(SandboxUnavailable, match=r"is not installed|needs Linux"):
        await sandbox.run(["/bin/touch", str(tmp_path / "ran")])
    assert sandbox.unavailable
    assert not (tmp_path / "ran").exists()


async def test_without_user_namespaces_the_reason_is_given(sandbox, tmp_path):
    script = (
        "import asyncio, pathlib; from repocrew.sandbox import Sandbox\n"
        f"sandbox = Sandbox(pathlib.Path({str(tmp_path)!r}))\n"
        "asyncio.run(sandbox.probe()); print(sandbox.unavailable)"
    )
    host = await asyncio.create_subprocess_exec(
        *(program("bwrap"), "--unshare-user", "--disable-userns", "--uid", "1000"),
        *("--dev-bind", "/", "/", sys.executable, "-c", script),
        stdout=asyncio.subprocess.PIPE,
    )
    assert b"does not allow unprivileged user namespaces" in (await host.communicate())[0]


@pytest.mark.parametrize("call", ["os.memfd_create", "signal.pidfd_send_signal"])
async def test_a_python_built_for_old_kernels_is_named(sandbox, tmp_path, monkeypatch, call):
    monkeypatch.delattr(call)
    lacking = Sandbox(tmp_path)
    await lacking.probe()
    assert call.partition(".")[2] in lacking.unavailable


async def test_a_missing_toolchain_is_named(sandbox, tmp_path):
    misconfigured = Sandbox(tmp_path, [tmp_path / "no-such-toolchain"])
    await misconfigured.probe()
    assert "no-such-toolchain" in misconfigured.unavailable
