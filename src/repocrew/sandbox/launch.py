"""The first program inside each sandbox: it reports to the server, then becomes the command.

It runs as a script, imports only what is built in so as to start fast, and is told what to do
through a file descriptor, so that no variable of the command's can influence it.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import sys


def send_descriptors(channel: int, watched: list[str], proxy_port: int | None) -> None:
    """Gives the server the folders that it measures, and the proxy's listening socket."""
    handles = [os.open(path, os.O_RDONLY | os.O_DIRECTORY) for path in watched]
    if proxy_port:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", proxy_port))
        listener.listen(128)
        handles.append(listener.detach())
    packed = b"".join(handle.to_bytes(4, sys.byteorder) for handle in handles)
    server = _socket.socket(fileno=channel)
    server.sendmsg([b"ready"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    server.close()


def limit_resources(limits: dict[int, int]) -> None:
    """Sets the limits, and makes the kernel favour the server for processor and memory."""
    for kind, value in limits.items():
        _, ceiling = resource.getrlimit(kind)
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(kind, (allowed, allowed))
    os.nice(5)
    with open("/proc/self/oom_score_adj", "wb") as score:  # noqa: PTH123
        score.write(b"1000")


def main() -> None:
    with open(int(sys.argv[1]), "rb") as file:  # noqa: PTH123
        config = marshal.load(file)
    os.setsid()
    limit_resources(config["limits"])
    send_descriptors(config["channel"], config["watched"], config["proxy_port"])
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    program = config["argv"][0]
    try:
        os.execvpe(program, config["argv"], config["env"])
    except (OSError, ValueError) as error:
        print(f"{program}: {getattr(error, 'strerror', error)}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    main()
