import asyncio

import pytest

from repocrew.github import GitHub, RetryPolicy, Unavailable


@pytest.mark.parametrize("no_proxy", ["", "127.0.0.1"])
async def test_https_proxy_is_used_unless_no_proxy_names_the_host(
    monkeypatch, private_key, no_proxy
):
    """One listener plays both parts, and tells them apart by how it is greeted."""
    greetings = []

    async def listen(reader, writer):
        greetings.append(await reader.read(8))
        writer.close()

    async with await asyncio.start_server(listen, "127.0.0.1") as listener:
        address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        for name, value in {"HTTPS_PROXY": f"http://{address}", "NO_PROXY": no_proxy}.items():
            monkeypatch.delenv(name.lower(), raising=False)
            monkeypatch.setenv(name, value)
        async with GitHub(
            f"https://{address}", 1, private_key, retry_policy=RetryPolicy(1)
        ) as github:
            with pytest.raises(Unavailable):
                await github.identity()

    assert (greetings[0] == b"CONNECT ") == (not no_proxy)
