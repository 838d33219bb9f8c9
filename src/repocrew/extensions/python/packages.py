"""Installs a repository's packages for its Python agents, once for each state of its lock file."""

import asyncio
import json
import re
import sys
import uuid
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from posixpath import dirname

from repocrew.agents.files.layout import FACTORY
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Stopped
from repocrew.extensions.python.lock import from_lock
from repocrew.extensions.python.requirements import WHEELS_ONLY, PipInput, from_requirements
from repocrew.extensions.secrets import stored_secrets
from repocrew.sandbox import WORK, BoundSecret, Egress, Folder, ProcessResult
from repocrew.sandbox.egress import endpoint
from repocrew.text.digest import digest
from repocrew.workspace.workspace import Workspace

INSTALL_SECONDS = 240
# The first file that exists is used, so agents can have other packages than the project.
PACKAGE_FILES = [
    folder + name
    for folder in (f"{dirname(FACTORY)}/", "")
    for name in ("uv.lock", "requirements.txt")
]

_NOTHING = "nothing"
_INSTALLER = "/run/repocrew/installer"
# This script writes the files on stdin to /tmp, and then runs pip.
_PIP = f"""
import json, pathlib, runpy, sys
for name, lines in json.load(sys.stdin).items():
    pathlib.Path("/tmp", name).write_text("\\n".join(lines))
sys.path.append("{_INSTALLER}")
runpy.run_module("pip", run_name="__main__")
"""
_INSTALL = (
    *("python", "-I", "-S", "-c", _PIP),
    *("install", "--quiet", "--no-input", "--no-cache-dir", "--only-binary=:all:", "--retries=2"),
    *(f"--target={WORK}", "--requirement=/tmp/requirements", "--constraint=/tmp/constraints"),
)


async def installed_packages(ctx: SessionContext) -> Folder | None:
    """The folder to mount read-only; None if the repository lists no packages."""
    sandbox, repository = ctx.services.sandbox, ctx.session.repository.id
    # This folder's stamp names the commit's packages, so that later runs need not read the list.
    pointer = sandbox.folder(
        f"needs-{repository}-{ctx.session.origin.commit}-{digest(sys.version)}"
    )
    if (name := pointer.read_stamp()) == _NOTHING:
        return None
    if name and sandbox.folder(name).read_stamp():
        return sandbox.folder(name)

    path, pip_input = await _read_pip_input(
        Workspace(ctx.workspace.objects, ctx.session.origin.commit)
    )
    folder = None
    if pip_input.requirements:
        folder = sandbox.folder(f"packages-{repository}-{digest(asdict(pip_input), sys.version)}")
        if not folder.read_stamp():
            await _install(ctx, path, pip_input, folder)
    await asyncio.to_thread(pointer.prepare)
    pointer.write_stamp(folder.path.name if folder else _NOTHING)
    return folder


async def _read_pip_input(default_branch: Workspace) -> tuple[str, PipInput]:
    for path in PACKAGE_FILES:
        if (data := await default_branch.read_bytes(path)) is None:
            continue
        if path.endswith(".lock"):
            return path, await asyncio.to_thread(from_lock, path, data)
        return path, await from_requirements(path, data, default_branch.read_bytes)
    return "", PipInput()


async def _install(ctx: SessionContext, path: str, pip_input: PipInput, folder: Folder) -> None:
    sandbox, policy = ctx.services.sandbox, ctx.policy
    secrets = await stored_secrets(ctx, policy.install_secrets)
    # An index sends pip to other hosts for its files. The token goes only to those it is bound to.
    egress = Egress(
        any_host=True, read_only=True, allow_private=policy.allow_private_networks, secrets=secrets
    )
    inputs = {
        "requirements": [*pip_input.options, *pip_input.requirements],
        "constraints": pip_input.constraints,
        "netrc": _netrc_lines(secrets),
    }
    draft = sandbox.folder(f"draft-{uuid.uuid4().hex}")
    try:
        outcome = await sandbox.run(
            [*_INSTALL, "--no-deps"] if pip_input.locked else _INSTALL,
            stdin=json.dumps(inputs).encode(),
            folder=draft,
            mounts={f"{_INSTALLER}/pip": Path(str(files("pip")))},
            env={"NETRC": "/tmp/netrc"},
            egress=egress,
            timeout=INSTALL_SECONDS,
        )
        if not outcome.ok:
            raise Stopped("failure", f"{path}: {_explain(outcome)}")
        draft.write_stamp("installed")
        await folder.publish(draft)
    finally:
        await draft.remove()


def _netrc_lines(secrets: Sequence[BoundSecret]) -> list[str]:
    """Lines for .netrc, since uv.lock stores its URLs without credentials."""
    return [
        f"machine {address[0]} login __token__ password {secret.placeholder}"
        for secret in secrets
        for address in filter(None, map(endpoint, secret.hosts))
    ]


def _explain(outcome: ProcessResult) -> str:
    if outcome.stopped:
        return f"The packages were not installed: {outcome.stopped}."
    if outcome.refusals:
        return f"The packages could not be fetched: {outcome.refusals[0]}."
    if missing := re.search(r"No matching distribution found for (.+)", outcome.output):
        return (
            f"The index offers no wheel of `{missing[1]}` for this Python. {WHEELS_ONLY} "
            "If the index is private, check the setting install_secrets."
        )
    return f"The packages could not be installed. {outcome.output.strip()[-600:]}"
