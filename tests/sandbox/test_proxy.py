import asyncio
import base64
import gzip
import hashlib
import json
import subprocess

import pytest
from aiohttp import web

from repocrew.sandbox import BoundSecret, Egress
from tests.support.programs import program

VALUE = "real-value-0123456789"


@pytest.fixture(autouse=True)
def _curl():
    program("curl", "/usr/bin")


def reaching(*servers, **options):
    return Egress([server.host for server in servers], allow_private=True, **options)


def with_token(bound, *others):
    return reaching(bound, *others, secrets=[BoundSecret("TOKEN", VALUE, [bound.host])])


async def test_curl_and_urllib_reach_a_listed_host(sh, serve):
    server = await serve()
    fetch = f"import urllib.request as r; print(r.urlopen('{server.url}').read())"
    script = f"curl -sS '{server.url}/a%2Fb/?q=%20+' {server.url}; python -c \"{fetch}\""
    assert (await sh(script, egress=reaching(server))).output == "hellohellob'hello'\n"
    assert server.requests[0].target == "/a%2Fb/?q=%20+"


async def test_git_clones(sh, serve, tmp_path):
    setup = (
        "git init -q origin && cd origin && echo cloned >file && git add file && "
        "git -c user.name=a -c user.email=a@b commit -qm first && git update-server-info"
    )
    subprocess.run(setup, shell=True, check=True, cwd=tmp_path)

    async def files(request):
        return web.FileResponse(tmp_path / request.path.lstrip("/"))

    server = await serve(files)
    script = f"git clone -q {server.url}/origin/.git copy && cat copy/file"
    assert (await sh(script, egress=reaching(server))).output == "cloned\n"


async def test_npm_reaches_its_registry_with_a_token(sh, serve):
    program("npm", "/usr/bin:/usr/local/bin")

    async def registry(request):
        return web.json_response({"username": "maintainer"})

    server = await serve(registry)
    script = (
        f"echo //{server.host}/:_authToken=$TOKEN >~/.npmrc; npm whoami --registry {server.url}"
    )
    assert (await sh(script, egress=with_token(server))).output == "maintainer\n"
    assert server.requests[0].headers["Authorization"] == f"Bearer {VALUE}"


@pytest.mark.parametrize("framing", ["", "-H 'Transfer-Encoding: chunked'"])
@pytest.mark.parametrize("policy", [reaching, with_token])
async def test_large_bodies_pass_unchanged(sh, serve, policy, framing):
    async def echo(request):
        return web.Response(body=await request.read())

    server = await serve(echo)
    data = hashlib.shake_128().digest(3_000_000)
    script = f"curl -sS {framing} --data-binary @- {server.url}"
    outcome = await sh(script, stdin=data, max_stdout=len(data), egress=policy(server))
    assert outcome.stdout == data


async def test_an_unlisted_host_and_a_redirect_to_one_are_refused(sh, serve):
    unlisted = await serve()

    async def redirect(_):
        raise web.HTTPFound(unlisted.url)

    listed = await serve(redirect)
    for url in (unlisted.url, listed.url):
        outcome = await sh(f"curl -sSL {url}", egress=reaching(listed))
        assert not outcome.ok
        assert outcome.refusals == (f"{unlisted.host} is not in this agent's egress list",)
    assert unlisted.connections == 0


async def test_plain_http_is_refused(sh, serve):
    server = await serve()
    outcome = await sh(f"curl -sS --noproxy '' http://{server.host}/", egress=Egress([server.host]))
    assert outcome.output.startswith("repocrew: only HTTPS is allowed")


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1"])
async def test_private_addresses_are_refused(sh, serve, name):
    server = await serve()
    url = server.url.replace("localhost", name)
    outcome = await sh(f"curl -sS --noproxy '' {url}", egress=Egress(any_host=True))
    assert "allow_private_networks is off" in outcome.output
    assert (server.connections, server.requests) == (0, [])


@pytest.mark.parametrize("allow_private", [False, True])
async def test_a_server_inside_is_reached_directly(sh, allow_private):
    script = (
        "echo inside >page; python -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 & "
        "until curl -s http://localhost:8000/page; do sleep 0.05; done"
    )
    assert (await sh(script, egress=Egress(allow_private=allow_private))).output == "inside\n"


async def test_an_untrusted_certificate_gets_no_request(sh, serve, monkeypatch):
    server = await serve()
    monkeypatch.delenv("SSL_CERT_FILE")
    outcome = await sh(f"curl -sSk {server.url}", egress=with_token(server))
    assert f"the certificate of {server.host} is not trusted" in outcome.output
    assert not server.requests


async def test_another_host_header_is_refused(sh, serve):
    server, other = await serve(), await serve()
    script = f"curl -sS -H 'Host: {other.host}' {server.url}"
    assert (
        "the Host header must name" in (await sh(script, egress=with_token(server, other))).output
    )
    assert not server.requests


async def test_a_request_of_two_lengths_is_refused(sh, serve):
    server = await serve()
    script = f"curl -sS -H 'Content-Length: 99' -H 'Transfer-Encoding: chunked' -da {server.url}"
    assert "cannot have both" in (await sh(script, egress=reaching(server))).output
    assert not server.requests


async def test_an_upload_is_never_sent_again_without_its_body(sh, serve):
    async def hang_up_once(request):
        if len(server.requests) == 2:
            request.transport.abort()
        return web.Response()

    server = await serve(hang_up_once)
    upload = f"curl -sS -XPUT -H 'Transfer-Encoding: chunked' -d whole {server.url}"
    await sh(f"{upload}; {upload}", egress=reaching(server))
    assert {request.body for request in server.requests} == {b"whole"}


async def test_read_only_allows_get_and_head(sh, serve):
    server = await serve()
    script = f"for how in -G -I -da -XDELETE; do curl -sS $how {server.url}; done"
    outcome = await sh(script, egress=reaching(server, read_only=True))
    assert [request.method for request in server.requests] == ["GET", "HEAD"]
    assert "read-only: POST is refused" in outcome.output


async def test_a_secret_goes_only_into_headers_for_its_host(sh, serve):
    bound, other = await serve(), await serve()
    egress = with_token(bound, other)
    placeholder = egress.placeholders["TOKEN"]
    send = 'curl -sS -H "X-Key: $TOKEN" -u "user:$TOKEN" -d "$TOKEN"'
    script = f"env; cat /proc/*/environ; {send} {bound.url}/$TOKEN {other.url}/$TOKEN"
    outcome = await sh(script, egress=egress)
    assert f"TOKEN={placeholder}" in outcome.output
    assert VALUE not in outcome.output
    for server, expected in ((bound, VALUE), (other, placeholder)):
        [request] = server.requests
        credentials = base64.b64decode(request.headers["Authorization"].split()[1]).decode()
        assert (request.headers["X-Key"], credentials) == (expected, f"user:{expected}")
        assert (request.target, request.body) == (f"/{placeholder}", placeholder.encode())


async def test_echoes_are_scrubbed_however_they_are_cut(sh, serve):
    async def echo(request):
        key = request.headers["X-Key"]
        response = web.StreamResponse(reason=key, headers={"X-Echo": key, key: "name"})
        await response.prepare(request)
        for byte in json.dumps([key, request.headers["Authorization"]]).encode():
            await response.write(bytes([byte]))
            await asyncio.sleep(0.001)
        return response

    server = await serve(echo)
    egress = with_token(server)
    script = f'curl -sSi -H "X-Key: $TOKEN" -u "user:$TOKEN" {server.url}'
    output = (await sh(script, egress=egress)).output
    assert output.count(egress.placeholders["TOKEN"]) == 4
    assert VALUE not in output
    assert server.requests[0].headers["Authorization"][-20:-4] not in output


@pytest.mark.parametrize(("coding", "expected"), [("gzip", "secret-"), ("other", "could hide")])
async def test_compression_and_ranges_hide_no_secret(sh, serve, coding, expected):
    async def compressed(_):
        body = gzip.compress(VALUE.encode())
        return web.Response(body=body, headers={"Content-Encoding": coding})

    server = await serve(compressed)
    outcome = await sh(f"curl -sS --compressed -r 0-5 {server.url}", egress=with_token(server))
    assert expected in outcome.output
    assert server.requests[0].headers["Accept-Encoding"] == "identity"
    assert "Range" not in server.requests[0].headers


async def test_a_broken_reply_looks_broken_and_gives_no_half_secret(sh, serve):
    async def broken(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(f"start {VALUE[:-1]}".encode())
        await asyncio.sleep(0.1)
        request.transport.abort()
        return response

    server = await serve(broken)
    outcome = await sh(f"curl -s {server.url}", egress=with_token(server))
    assert (outcome.ok, outcome.output) == (False, "start ")


@pytest.mark.parametrize(
    "message", [b"\x16\x03\x01 nonsense\r\n\r\n", b"CONNECT [:x HTTP/1.1\r\nHost: x\r\n\r\n"]
)
async def test_nonsense_does_not_stop_the_proxy(sh, serve, message):
    server = await serve()
    send = (
        "import os, socket, sys; port = int(os.environ['HTTPS_PROXY'].split(':')[2]);"
        "s = socket.create_connection(('127.0.0.1', port));"
        "s.send(sys.stdin.buffer.read()); s.recv(9)"
    )
    script = f'python -c "{send}" && curl -sS {server.url}'
    assert (await sh(script, stdin=message, egress=reaching(server))).output == "hello"
