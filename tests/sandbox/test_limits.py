import asyncio

import pytest

MIB = 1024 * 1024


def shell(script):
    return ["sh", "-c", script]


async def test_the_time_limit_stops_a_command(sandbox):
    outcome = await sandbox.run(shell("trap '' TERM; while :; do sleep 1; done"), timeout=0.3)
    assert outcome.stopped == "the time limit of 0.3 seconds was exceeded"
    assert (outcome.exit_code, outcome.ok) == (137, False)


async def test_time_applies_to_long_lived_programs(sandbox):
    async with sandbox.start(["cat"], timeout=0.2) as process:
        assert await process.stdout.read() == b""
        assert "time limit" in (await process.wait()).stopped


HOLD = "python -c 'import time; held = b\"x\" * 25_000_000; time.sleep(60)'"


@pytest.mark.parametrize(
    "script",
    [
        f"for i in 1 2 3 4; do {HOLD} & done; wait",
        "python -c 'import time\nheld = []\nwhile 1: held += [b\"x\" * 2**22]; time.sleep(.01)'",
        "head -c 40M /dev/zero | tee /dev/shm/a >/work/b; sleep 60",
    ],
    ids=["in total", "one process", "files in memory"],
)
async def test_the_memory_limit_stops_a_command(new_sandbox, script):
    sandbox = await new_sandbox(memory_bytes=64 * MIB)
    assert (await sandbox.run(shell(script))).stopped == "the memory limit of 64 MiB was exceeded"


async def test_memory_that_forks_share_counts_once(new_sandbox):
    sandbox = await new_sandbox(memory_bytes=100 * MIB)
    script = "import os, time; held = b'x' * 40_000_000; os.fork(); os.fork(); time.sleep(0.4)"
    assert (await sandbox.run(["python", "-c", script])).ok


async def test_discarded_changes_count_as_memory(new_sandbox):
    sandbox = await new_sandbox(memory_bytes=32 * MIB)
    script = "head -c 20M /dev/zero | tee a >~/b; sleep 60"
    outcome = await sandbox.run(shell(script), folder=sandbox.folder("one"), discard=True)
    assert "memory limit" in outcome.stopped


FORKS = "import os, time\nwhile 1:\n try: os.fork()\n except OSError: time.sleep(0.05)"
THREADS = """import threading, time
for _ in range(30): threading.Thread(target=time.sleep, args=[60]).start()"""


@pytest.mark.parametrize("script", [FORKS, THREADS], ids=["forks", "threads"])
async def test_the_process_limit_stops_a_command(new_sandbox, script):
    sandbox = await new_sandbox(processes=20)
    outcome = await sandbox.run(["python", "-c", script])
    assert outcome.stopped == "the process limit of 20 processes and threads was exceeded"


async def test_each_sandbox_has_its_own_allowance_of_processes(new_sandbox):
    sandbox = await new_sandbox(processes=30)
    script = "for i in $(seq 25); do sleep 1 & done; wait"
    outcomes = await asyncio.gather(*(sandbox.run(shell(script)) for _ in range(4)))
    assert [(outcome.ok, outcome.output) for outcome in outcomes] == [(True, "")] * 4


MANY_FILES = "for i in $(seq 12); do head -c 1M /dev/zero >$i; done"


@pytest.mark.parametrize(
    "script",
    [
        "exec cat /dev/zero >big",
        f"{MANY_FILES}; sleep 60",
        f"cd; {MANY_FILES}; sleep 60",
        f"mkdir -m 300 unlisted; cd unlisted; {MANY_FILES}; sleep 60",
    ],
    ids=["one file", "many files", "home", "unreadable folder"],
)
async def test_the_disk_limit_stops_a_command(new_sandbox, script):
    sandbox = await new_sandbox(disk_bytes=8 * MIB, tmp_bytes=MIB)
    folder = sandbox.folder("one")
    outcome = await sandbox.run(shell(script), folder=folder)
    assert outcome.stopped == "the disk limit of 8 MiB was exceeded"
    assert not list(folder.path.parent.iterdir())


async def test_a_folder_is_not_blamed_for_its_neighbours(new_sandbox):
    sandbox = await new_sandbox(disk_bytes=8 * MIB)
    script = shell("head -c 6M /dev/zero >a; sleep 0.3")
    runs = (sandbox.run(script, folder=sandbox.folder(name)) for name in "abc")
    assert all(outcome.ok for outcome in await asyncio.gather(*runs))


async def test_a_full_tmp_stops_a_command(new_sandbox):
    sandbox = await new_sandbox(tmp_bytes=4 * MIB)
    outcome = await sandbox.run(shell("cat /dev/zero >/tmp/big"))
    assert outcome.stopped == "the disk limit of 4 MiB in /tmp was exceeded"


async def test_the_output_limit_stops_a_command(new_sandbox):
    sandbox = await new_sandbox(output_bytes=MIB)
    outcome = await sandbox.run(["yes"], max_output=100)
    assert outcome.stopped == "the output limit of 1 MiB was exceeded"
    assert len(outcome.output) < 150


@pytest.mark.parametrize("argv", [["yes"], ["printf", "y\\ny\\ny"]])
async def test_too_much_separate_stdout_stops_a_command(sandbox, argv):
    outcome = await sandbox.run(argv, max_stdout=4)
    assert outcome.stopped == "the output limit of 4 bytes was exceeded"
    assert outcome.stdout == b"y\ny\n"
