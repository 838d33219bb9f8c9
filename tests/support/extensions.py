"""Helpers for the tests of extensions."""

import json
import re
import uuid
from pathlib import Path

from repocrew.store import scopes, tables
from repocrew.store.database import now
from repocrew.store.vault import Vault
from tests.support.site import agent, agent_of, bot_comments

SECRET_KEY = "a key for the tests' stored secrets"
DOCS = Path(__file__).parents[2] / "docs" / "extensions.md"

# An MCP server with no dependencies, which misbehaves on request.
UNRULY_SERVER = r"""
import json, os, sys, time

TOOLS = "echo read env hang die babble bloat fail".split() + ["odd.name/" + "x" * 70]

def answer(request, **fields):
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **fields}), flush=True)

def run(name, text=""):
    if name == "hang":
        time.sleep(3600)
    if name == "die":
        sys.exit("out of luck")
    while name == "babble":
        print('{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}')
    while name == "bloat":
        sys.stdout.write("x" * 65536)
    if name == "read":
        return open(text).read() if os.path.exists(text) else "no such file"
    return json.dumps(dict(os.environ)) if name == "env" else text

print("A banner, which is not JSON", flush=True)
for request in map(json.loads, sys.stdin):
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        info = {"serverInfo": {"name": "unruly", "version": "1"}, "capabilities": {"tools": {}}}
        answer(request, result={"protocolVersion": params["protocolVersion"], **info})
    elif method == "tools/list":
        listed = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
        answer(request, result={"tools": listed})
    elif method == "tools/call":
        content = [{"type": "text", "text": run(params["name"], **params.get("arguments", {}))}]
        answer(request, result={"content": content, "isError": params["name"] == "fail"})
    elif "id" in request:
        answer(request, error={"code": -32601, "message": "No such method"})
"""


def declared(body="Do your job.", **header):
    """An agent file whose header is given as Python values."""
    return agent(body, **{key: json.dumps(value) for key, value in header.items()})


def documented(*names, host="api.example.com"):
    """Return the example files from the docs whose paths contain one of the names."""
    blocks = re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", DOCS.read_text(), re.M | re.S)
    chosen = {path: text for path, text in blocks if any(name in path for name in names)}
    assert len(chosen) == len(names)
    return {path: text.replace("api.example.com", host) for path, text in chosen.items()}


async def ask(site, repo, text, number=None):
    """Comment on an item, by default a new issue, and return the App's comments there."""
    number = number or (await repo.open_issue("A task"))["number"]
    await repo.comment(number, text)
    await site.idle()
    return "\n".join(await bot_comments(repo, number))


def last_request(site, handle):
    ours = [each for each in site.model.requests if each.system.startswith("You are ")]
    return [each for each in ours if agent_of(each) == handle][-1]


async def store_secret(site, scope, name, value, hosts, repositories=()):
    row = {
        "id": uuid.uuid4().hex,
        "kind": "secret",
        "scope": scope,
        "name": name,
        "spec": {"name": name, "hosts": hosts, "repositories": list(repositories)},
        "sealed": Vault([SECRET_KEY]).seal({"value": value}),
        "updated_at": now(),
    }
    await site.db.write(lambda db: db.execute(tables.records.insert(), row))


async def tighten(site, repo, **settings):
    await site.db.write(scopes.lock, f"repo:{repo.id}")
    await site.db.write(scopes.set_settings, f"repo:{repo.id}", settings)
