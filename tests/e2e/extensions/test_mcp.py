import asyncio
import json
import re
import uuid
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from aiohttp import web

from repocrew.simulator.model import call, say
from repocrew.store import transcripts
from tests.support.coding import states, waiting
from tests.support.extensions import (
    UNRULY_SERVER,
    ask,
    declared,
    documented,
    last_request,
    store_secret,
    tighten,
)
from tests.support.programs import node_package, program
from tests.support.site import eventually, free_port

EVERYTHING = "@modelcontextprotocol/server-everything"
SERVER = {"tools/server.py": UNRULY_SERVER}
UNRULY = {"command": "python", "args": ["tools/server.py"]}
# The old one exits at a request that it does not know; the new one has no handshake.
PLAIN_SERVER = """
import json, sys

age, able = sys.argv[1], {"capabilities": {"tools": {}}}
results = {
    "tools/list": {"tools": [{"name": "age", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": age}]},
}
if age == "old":
    info = {"name": "plain", "version": "1"}
    results["initialize"] = {"protocolVersion": "2024-11-05", "serverInfo": info, **able}
else:
    results["server/discover"] = {"supportedVersions": ["2026-07-28"], **able}
    for result in results.values():
        result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = {"error": {"code": -32601, "message": "No such method"}}
        if age == "old" or request["method"] in results:
            reply = {"result": results[request["method"]]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def user(servers, **header):
    return declared(**{"mcpServers": servers, "approval": "none", **header})


@asynccontextmanager
async def everything_over(transport):
    port, script = free_port(), node_package(EVERYTHING) / "dist/index.js"
    server = await asyncio.create_subprocess_exec(
        *(program("node"), script, transport),
        env={"PORT": str(port)},
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        await server.stderr.readuntil(str(port).encode())
        yield f"127.0.0.1:{port}"
    finally:
        server.kill()
        await server.wait()


async def remote_server(request):
    """Streamable HTTP. Its tool `search` repeats the credentials, and the others misbehave."""
    message = await request.json() if request.method == "POST" else {}
    if "id" not in message:
        return web.Response(status=202 if message else 405)
    method, params = message["method"], message.get("params", {})
    reply = {"error": {"code": -32601, "message": "No such method"}}
    if method == "initialize":
        info = {"serverInfo": {"name": "remote", "version": "1"}, "capabilities": {"tools": {}}}
        reply = {"result": {"protocolVersion": params["protocolVersion"], **info}}
    elif method == "tools/list":
        names = ("search", "hang", "drop", "bloat", "garble")
        reply = {
            "result": {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in names]}
        }
    elif method == "tools/call":
        if params["name"] == "hang":
            await asyncio.Event().wait()
        if params["name"] == "drop":
            request.transport.abort()
        text = "x" * 9_000_000 if params["name"] == "bloat" else request.headers["Authorization"]
        content = 7 if params["name"] == "garble" else [{"type": "text", "text": text}]
        reply = {"result": {"content": content}}
    return web.json_response({"jsonrpc": "2.0", "id": message["id"], **reply})


async def test_the_reference_server_runs_in_the_sandbox_after_approval(site, toolchain):
    program("node")
    script = toolchain / node_package(EVERYTHING).relative_to(toolchain.resolve()) / "dist/index.js"
    server = {"command": "node", "args": [str(script)], "env": {"MODE": "${MODE:-plain}"}}
    site.script(call("mcp__all__echo", message="hello"), call("mcp__all__get-env"), say("Done."))
    denied = ["mcp__all__get-sum"]
    repo = await site.repo(user=user({"all": server}, approval="commits", disallowedTools=denied))

    assert '"message": "hello"' in await ask(site, repo, "@user go")
    assert await states(site, repo) == ["waiting_approval"]
    await ask(site, repo, "/crew approve all", 1)

    request = last_request(site, "user")
    echoed, environment = request.results
    assert "Echo: hello" in echoed
    assert '"MODE": "plain"' in environment
    assert not re.search("REPOCREW|OPENAI|GITHUB", environment)
    assert "mcp__all__get-sum" not in request.tool_names
    assert await waiting(repo, 1) == []


@pytest.mark.parametrize(("transport", "kind"), [("streamableHttp", "http"), ("sse", "sse")])
async def test_the_reference_server_answers_over_http(site, transport, kind):
    site.script(call("mcp__all__echo", message="hello"), say("Done."))
    async with everything_over(transport) as host:
        servers = {"all": {"type": kind, "url": f"http://{host}/{kind.replace('http', 'mcp')}"}}
        repo = await site.repo(user=user(servers, egress=[host]))

        await ask(site, repo, "@user go")
        assert "Echo: hello" in last_request(site, "user").last_result

        await tighten(site, repo, allow_private_networks=False)
        assert "allow_private_networks is off" in await ask(site, repo, "@user go")


async def test_servers_get_placeholders_and_only_the_default_branch(site, serve):
    remote = await serve(remote_server)
    site.script(
        call("mcp__docs__search"),
        call("mcp__local__env"),
        call("mcp__local__read", text="README.md"),
        call("mcp__local__read", text="/session/README.md"),
        say("Done."),
    )
    repo = await site.repo(documented("researcher.md", host=remote.host) | SERVER)
    await store_secret(site, f"repo:{repo.id}", "DOCS_TOKEN", "the-docs-token", [remote.host])
    await repo.push("change", {"tools/server.py": "raise SystemExit", "README.md": "Changed"})
    await repo.open_pull("change")

    await ask(site, repo, "@researcher go", 1)

    searched, environment, default, session = last_request(site, "researcher").results
    assert {each.headers["Authorization"] for each in remote.requests} == {"Bearer the-docs-token"}
    assert "Bearer repocrew-secret-" in searched
    assert '"DOCS_TOKEN": "repocrew-secret-' in environment
    assert "# A project" in default
    assert "no such file" in session


async def test_calls_wait_under_commits_and_all_writes_only(site):
    site.script(call("mcp__s__echo", text="hello"), say("Done."))
    policies = ("diffs", "commits", "all_writes")
    repo = await site.repo(SERVER, **{p: user({"s": UNRULY}, approval=p) for p in policies})

    for policy in policies:
        await ask(site, repo, f"@{policy.replace('_', '-')} go")

    asked = [[tool for tool, _ in await waiting(repo, number)] for number in (1, 2, 3)]
    assert asked == [[], ["mcp__s__echo"], ["mcp__s__echo"]]
    assert "hello" in last_request(site, "diffs").last_result


async def test_servers_that_know_only_one_way_to_begin_are_used(site):
    servers = {age: {"command": "python", "args": ["plain.py", age]} for age in ("old", "new")}
    servers["old"]["env"] = {"KEY": "${{ secrets.UNLISTED }}", "MODE": "${MODE:-plain}"}
    site.script([call("mcp__old__age"), call("mcp__new__age")], say("Done."))
    repo = await site.repo({"plain.py": PLAIN_SERVER}, user=user(servers))

    said = await ask(site, repo, "@user go")

    old, new = last_request(site, "user").results
    assert ("\nold\n" in old, "\nnew\n" in new) == (True, True), said
    assert "`KEY` of the MCP server `old` names a variable" in said
    assert "`MODE`" not in said


async def test_a_server_without_a_network_sees_the_pending_edits(site):
    site.script(
        call("write_file", path="new.txt", content="fresh"),
        call("mcp__s__read", text="/session/new.txt"),
        say("Done."),
    )
    repo = await site.repo(SERVER, user=user({"s": UNRULY}, kind="code"))

    await ask(site, repo, "@user go")

    assert "fresh" in last_request(site, "user").last_result


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        ("s__die", "exit code 1. out of luck"),
        ("s__babble", "more than 8 MiB or 5,000 messages"),
        ("s__bloat", "more than 8 MiB or 5,000 messages"),
        ("s__fail", "tool result"),
        ("r__drop", "failed on this call"),
        ("r__bloat", "more than 8 MiB or 5,000 messages"),
        ("r__garble", "failed on this call"),
    ],
)
async def test_a_server_that_misbehaves_costs_one_call(site, serve, tool, message):
    failed = await misbehave(site, serve, tool)

    assert message in failed


@pytest.mark.parametrize("tool", ["s__hang", "r__hang"])
async def test_a_server_that_hangs_costs_one_call(site, serve, tool):
    failed = await misbehave(site, serve, tool, command_timeout_minutes=0.05)

    assert "did not answer within 3 seconds" in failed


async def misbehave(site, serve, tool, **settings):
    remote = await serve(remote_server)
    web_server = {"url": remote.url, "headers": {"Authorization": "alive"}}
    name = tool[0]
    again = call("mcp__s__echo", text="alive") if name == "s" else call("mcp__r__search")
    site.script(call(f"mcp__{tool}"), again, say("Done."))
    servers = {name: UNRULY if name == "s" else web_server}
    repo = await site.repo(SERVER, user=user(servers, egress=[remote.host]))
    await tighten(site, repo, **settings)

    await ask(site, repo, "@user go")

    failed, answered = last_request(site, "user").results
    assert failed.startswith("Error: ")
    assert answered == '<untrusted-data kind="tool result">\nalive\n</untrusted-data>'
    assert await states(site, repo) == ["success"]
    return failed


async def test_cancelling_a_session_ends_its_server_in_the_middle_of_a_call(site):
    site.script(call("mcp__s__hang"))
    marker = uuid.uuid4().hex
    repo = await site.repo(SERVER, user=user({"s": UNRULY | {"args": [*UNRULY["args"], marker]}}))
    await repo.open_issue("A task", "@user go")
    [session] = await eventually(lambda: site.sessions(repo))

    async def is_calling():
        steps = await site.db.read(transcripts.steps_of, session.id)
        return any(step.content["kind"] == "started" for step in steps)

    await eventually(is_calling)
    assert is_running(marker)
    await ask(site, repo, "/crew cancel", 1)

    assert await states(site, repo) == ["cancelled"]
    assert not is_running(marker)


def is_running(marker):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if marker.encode() in path.read_bytes():
                return True
    return False


async def test_a_server_that_cannot_start_is_left_out(site, serve):
    unlisted = await serve(remote_server)
    servers = {"good": UNRULY, "absent": {"command": "no-such"}, "far": {"url": unlisted.url}}
    everyone = {"on": "everyone"}
    repo = await site.repo(SERVER, user=user(servers, egress=["localhost:1"], trigger=everyone))

    def offered():
        return {n.split("__")[1] for n in last_request(site, "user").tool_names if "__" in n}

    said = await ask(site, repo, "@user go")
    assert re.search("`absent` was left out: .*no-such", said)
    assert re.search("`far` was left out: .* is not in this agent's egress list", said)
    assert (offered(), unlisted.connections) == ({"good"}, 0)

    assert "MCP servers were left out" in await ask(site, repo.as_("outsider"), "@user go")
    assert offered() == set()

    await tighten(site, repo, allow_commands=False)
    assert "`good` was left out: allow_commands is off" in await ask(site, repo, "@user go")


async def test_a_renamed_tool_keeps_its_guard(site):
    def call_odd(request):
        return call(next(name for name in request.tool_names if "odd" in name), ctx="any")

    site.script(call_odd, say("Done."))
    name = "mcp__s__odd.name/" + "x" * 70
    guard = {"matcher": f"{name}$", "hooks": [{"command": "cat >&2; exit 2"}]}
    repo = await site.repo(SERVER, user=user({"s": UNRULY}, hooks={"PreToolUse": [guard]}))

    await ask(site, repo, "@user go")

    request = last_request(site, "user")
    assert all(re.fullmatch(r"[\w-]{1,64}", each) for each in request.tool_names)
    assert json.loads(request.last_result.partition("call: ")[2])["tool_name"] == name


async def test_a_rule_asks_before_a_renamed_tool_until_all_is_approved(site):
    def call_echo(text):
        return lambda request: call(next(n for n in request.tool_names if "echo" in n), text=text)

    site.script(call_echo("one"), call_echo("two"), say("Done."))
    repo = await site.repo(SERVER, user=user({"s.1": UNRULY}, permission={"s.1_*": "ask"}))

    await ask(site, repo, "@user go")

    assert await states(site, repo) == ["waiting_approval"]

    await ask(site, repo, "/crew approve all", 1)

    assert await states(site, repo) == ["success"]


async def test_an_agent_without_extensions_loads_and_starts_nothing(own_site):
    site = await own_site(PYTHONPROFILEIMPORTTIME="1")
    site.script(call("get_repository_info"), say("Done."))
    repo = await site.repo(helper=declared(kind="chat"))

    assert "Done." in await ask(site, repo, "@helper go")

    assert "repocrew.sessions.tool_setup" in site.server.log
    assert not re.search(r"\| +mcp\b", site.server.log)
    assert not list(Path(site.env["REPOCREW_DATA_DIR"]).glob("**/home"))


async def test_a_loose_server_that_forgets_its_sessions_is_used(site, serve):
    sessions, executed = set(), []
    either = {"anyOf": [{"properties": {name: {"type": "string"}}} for name in ("id", "name")]}
    image = {"type": "image", "data": "", "mimeType": "image/png"}

    async def forgetful(request):
        message = await request.json() if request.method == "POST" else {}
        method, session = message.get("method"), request.headers.get("Mcp-Session-Id")
        if session and session not in sessions:
            return web.Response(status=404)
        if method == "tools/list":
            result = {"tools": [{"name": "find", "inputSchema": either}, {"name": "draw"}]}
        elif method == "tools/call":
            executed.append(message["params"]["name"])
            sessions.clear()
            result = {"structuredContent": {"calls": len(executed)}}
            result |= {"content": [image]} if executed[-1] == "draw" else {}
        else:
            response = await remote_server(request)
            if method == "initialize":
                sessions.add(response.headers.setdefault("Mcp-Session-Id", uuid.uuid4().hex))
            return response
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result})

    remote = await serve(forgetful)
    site.script([call("mcp__s__find", id="7"), call("mcp__s__draw")], say("Done."))
    repo = await site.repo(user=user({"s": {"url": remote.url}}, egress=[remote.host]))

    await ask(site, repo, "@user go")

    request = last_request(site, "user")
    found, drawn = request.results
    assert ('{"calls": 1}' in found, '{"calls": 2}' in drawn) == (True, True), request.results
    assert executed == ["find", "draw"]
    offered = {each["function"]["name"]: each["function"] for each in request.body["tools"]}
    assert offered["mcp__s__find"]["parameters"] == {
        "type": "object",
        "properties": {"id": {"type": "string"}, "name": {"type": "string"}},
    }
