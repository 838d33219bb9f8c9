"""Imports repocrew once, then forks a `repocrew` process for each request. See `processes.py`."""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import socket
import sys

import repocrew

MAX_REQUEST_BYTES = 2**18
# Importing these would run them.
SCRIPTS = ("repocrew.__main__", "repocrew.store.migrations.env")
# A server imports these only when it first needs them.
LAZY_LIBRARIES = (
    "alembic.command",
    "alembic.config",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore2",
    "openai",
    "sqlalchemy.dialects.sqlite",
)

exit_codes = []


def preload():
    modules = [module.name for module in pkgutil.walk_packages(repocrew.__path__, "repocrew.")]
    for name in [*modules, *LAZY_LIBRARIES]:
        if name not in SCRIPTS:
            # A module that cannot be imported fails only the commands that need it.
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    # A collection in a child would otherwise touch, and so copy, every shared page.
    gc.freeze()


def serve(requests):
    """Return a request, in the process that is to run it. Exit when pytest hangs up."""
    while True:
        message, fds, _, _ = socket.recv_fds(requests, MAX_REQUEST_BYTES, 4)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            requests.close()
            fork_and_report(*fds)
            return json.loads(message)
        for fd in fds:
            os.close(fd)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def fork_and_report(report, *streams):
    """Return in a child. The parent stays to report the child's id, and later its exit code."""
    pid = os.fork()
    for number, fd in enumerate(streams):
        if pid == 0:
            os.dup2(fd, number)
        os.close(fd)
    if pid == 0:
        os.close(report)
        return
    try:
        os.write(report, b"%d\n" % pid)
        os.write(report, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def run(arguments, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[0] = cwd
    sys.argv[1:] = arguments
    try:
        runpy.run_module("repocrew", run_name="__main__", alter_sys=True)
    except SystemExit as error:
        exit_codes.append(error.code)
        raise


def skip_teardown():
    """Exit after all other exit handlers. Freeing every module would take longer than a command."""
    if exit_codes and isinstance(exit_codes[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(exit_codes[0])


if __name__ == "__main__":
    atexit.register(skip_teardown)
    gc.disable()
    preload()
    gc.enable()
    run(**serve(socket.socket(fileno=int(sys.argv[1]))))
