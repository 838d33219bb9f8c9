"""The file system and the environment that a sandboxed program sees."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

WORK = "/work"
HOME = "/home/sandbox"
LAUNCHER = "/run/repocrew/launch.py"
UID = "1000"

_BIN = "/run/repocrew/bin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_HARMLESS_IN_ETC = (
    "alternatives",
    "fonts",
    "java*",
    "ld.so.cache",
    "mime.types",
    "os-release",
    "protocols",
    "services",
    "ssl/openssl.cnf",
)
_WELL_KNOWN_PROGRAMS = (
    *("git", "make", "cmake", "gcc", "g++", "clang", "node", "npm", "go", "cargo", "java", "mvn"),
    *("ruby", "php", "perl", "dotnet", "uv", "curl", "jq", "rg"),
)
# Package managers keep their registry tokens here.
_SETTINGS_IN_USR = (Path("/usr/etc"), Path("/usr/local/etc"))


@dataclass(frozen=True)
class HostPath:
    """A path of the host among bwrap's arguments."""

    path: Path


# Bytes stand for a file descriptor from which bwrap reads them.
Argument = str | bytes | HostPath


@dataclass(frozen=True)
class FilesystemLayout:
    """The mounts and variables that all sandboxes share."""

    python: str
    arguments: Sequence[Argument]
    environment: dict[str, str]
    programs: Sequence[str]


def host_layout(toolchains: Sequence[Path], hidden: Sequence[Path]) -> FilesystemLayout:
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    links = [Path(name) for name in _SYSTEM if Path(name).is_symlink()]
    system = [path for path in map(Path, _SYSTEM) if path.is_dir() and path not in links]
    prefixes = {Path(sys.base_prefix), Path(sys.base_prefix).resolve()}
    interpreter = [
        prefix / part
        for prefix in prefixes
        for part in ("bin", "include", "lib", "lib64")
        if (prefix / part).is_dir() and not _within(prefix / part, system + links)
    ]
    etc = [path for pattern in _HARMLESS_IN_ETC for path in Path("/etc").glob(pattern)]
    trees = [*system, *interpreter, *toolchains]

    arguments: list[Argument] = []
    for link in links:
        arguments += ["--symlink", str(link.readlink()), str(link)]
    for path in [*system, *filter(Path.exists, etc)]:
        arguments += ["--ro-bind", str(path), str(path)]
    for path in [*interpreter, *toolchains]:
        arguments += ["--ro-bind", HostPath(path), str(path)]
    arguments += _masks([*hidden, *_SETTINGS_IN_USR], trees, python)
    for name in ("python", "python3"):
        arguments += ["--symlink", str(python), f"{_BIN}/{name}"]
    arguments += ["--symlink", "/tmp", "/var/tmp"]
    for name, content in _generated_files().items():
        arguments += ["--file", content, name]

    programs = [tree / "bin" for tree in toolchains if (tree / "bin").is_dir()]
    search = [f"{HOME}/.local/bin", _BIN, *programs, python.parent, "/usr/local/bin", "/usr/bin"]
    environment = _environment([*map(str, search), "/bin"])
    visible = [*links, *trees, *(tree.resolve() for tree in trees)]
    path_variable = environment["PATH"]
    found = [name for name in _WELL_KNOWN_PROGRAMS if _is_runnable(name, path_variable, visible)]
    own = "python {}.{}".format(*sys.version_info)
    return FilesystemLayout(str(python), arguments, environment, [own, *found])


def _is_runnable(name: str, search_path: str, visible: Sequence[Path]) -> bool:
    """A program on the PATH may be a link to a folder that is not mounted."""
    program = shutil.which(name, path=search_path)
    return program is not None and _within(Path(program).resolve(), visible)


def _within(path: Path, trees: Iterable[Path]) -> bool:
    return any(path.is_relative_to(tree) for tree in trees)


def _masks(hidden: Sequence[Path], trees: Sequence[Path], python: Path) -> list[Argument]:
    """Masks the server's own files where they lie in a mounted tree, as /usr/src/app does."""
    needed = [*trees, python, Path(os.__file__), Path("/usr/bin")]
    masked: list[Path] = []
    arguments: list[Argument] = []
    for path in sorted(path.resolve() for path in hidden if os.path.lexists(path)):
        for tree in trees:
            if not path.is_relative_to(tree.resolve()):
                continue
            inside = tree / path.relative_to(tree.resolve())
            if _within(inside, masked) or any(need.is_relative_to(inside) for need in needed):
                continue
            inside = _first_closed_folder(inside, tree)
            masked.append(inside)
            if inside.is_dir():
                arguments += ["--tmpfs", str(inside), "--remount-ro", str(inside)]
            else:
                arguments += ["--ro-bind", "/dev/null", str(inside)]
    return arguments


def _first_closed_folder(path: Path, tree: Path) -> Path:
    """bwrap cannot mount below a folder that its user may not enter, so that one is masked."""
    between = (parent for parent in reversed(path.parents) if tree in parent.parents)
    return next((folder for folder in between if not folder.stat().st_mode & stat.S_IXOTH), path)


def _generated_files() -> dict[str, bytes]:
    return {
        "/etc/passwd": f"sandbox:x:{UID}:{UID}::{HOME}:/bin/sh\n".encode(),
        "/etc/group": f"sandbox:x:{UID}:\n".encode(),
        "/etc/hosts": b"127.0.0.1 localhost sandbox\n::1 localhost\n",
        "/etc/nsswitch.conf": b"hosts: files\n",
        LAUNCHER: Path(__file__).with_name("launch.py").read_bytes(),
    }


def _environment(search_path: Sequence[str]) -> dict[str, str]:
    return {
        "PATH": ":".join(dict.fromkeys(search_path)),
        "HOME": HOME,
        "USER": "sandbox",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "CI": "true",
        "GIT_TERMINAL_PROMPT": "0",
        # The system is read-only, so a plain `pip install` or `npm install -g` goes to the home.
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "NPM_CONFIG_PREFIX": f"{HOME}/.local",
        "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    }
