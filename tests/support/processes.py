"""Starts `repocrew` processes.

Importing takes a new interpreter over a second, which is most of what a short test costs. So inside
`with forking():` a process is forked from one that has done the imports. It still has its own id,
folder, environment, streams and exit code.
"""

import asyncio
import atexit
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

# Python or a library reads these as it loads, which is too early for a forked process.
READ_AT_START = ("PYTHON", "LANG", "LC_", "SSL_", "TZ")

_may_fork = False


@contextlib.contextmanager
def forking(wanted=True):
    global _may_fork
    _may_fork = wanted and sys.platform == "linux"
    try:
        yield
    finally:
        _may_fork = False


async def start_repocrew(*arguments, cwd, env, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    """Like `asyncio.create_subprocess_exec`. Standard input is a pipe."""
    arguments = [str(argument) for argument in arguments]
    if _may_fork and not any(name.startswith(READ_AT_START) for name in env):
        env = {name: os.fspath(value) for name, value in env.items()}
        return await _fork({"arguments": arguments, "cwd": str(cwd), "env": env}, stdout, stderr)
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "repocrew", *arguments),
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
    )


class ForkedProcess:
    """The part of `asyncio.subprocess.Process` that the tests use."""

    def __init__(self, pid, report, stdin, stdout, stderr):
        self.pid, self.stdout, self.stderr = pid, stdout, stderr
        self._stdin = stdin
        self._exit = asyncio.create_task(self._read_exit_code(report))

    @property
    def returncode(self):
        return self._exit.result() if self._exit.done() else None

    async def wait(self):
        return await asyncio.shield(self._exit)

    async def communicate(self, input=b""):
        if not self._stdin.is_closing():
            self._stdin.write(input)
            self._stdin.close()
        output = await asyncio.gather(_read(self.stdout), _read(self.stderr))
        await self.wait()
        return tuple(output)

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    async def _read_exit_code(self, report):
        code = int(await report.readline())
        self._stdin.close()
        return code


async def _read(stream):
    return await stream.read() if stream else None


@cache
def _fork_server():
    """Start the fork server, and return its socket and process. It ends when the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.forkserver", str(theirs.fileno())],
            cwd=Path(__file__).parents[2],
            env={"PATH": os.environ["PATH"]},
            # Python sets its streams up for what they are at start, and most children get pipes.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(process.communicate)
    atexit.register(ours.close)
    return ours, process


async def _fork(request, stdout, stderr):
    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as childs_ends:

        def pipe():
            read, write = os.pipe()
            return os.fdopen(read, "rb", 0), os.fdopen(write, "wb", 0)

        async def output(target):
            """The file for the child to write to, and our reader if that is a pipe."""
            if target != subprocess.PIPE:
                return target, None
            read, write = pipe()
            reader = asyncio.StreamReader()
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), read)
            return childs_ends.enter_context(write), reader

        stdin_file, write = pipe()
        childs_ends.enter_context(stdin_file)
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, write)
        report_file, report = await output(subprocess.PIPE)
        out_file, out = await output(stdout)
        err_file, err = await output(out_file if stderr == subprocess.STDOUT else stderr)
        fds = [file.fileno() for file in (report_file, stdin_file, out_file, err_file)]
        connection, server = _fork_server()
        socket.send_fds(connection, [json.dumps(request).encode()], fds)
    pid = await report.readline()
    assert pid, server.communicate()[1].decode()
    return ForkedProcess(int(pid), report, stdin, out, err)
