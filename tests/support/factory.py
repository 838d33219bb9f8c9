"""Writes `factory.py` for tests, and runs it."""

import textwrap

FACTORY = ".github/agents/factory.py"
_REQUIRED = {
    "on": ["issue.opened"],
    "trigger": {"on": "everyone"},
    "budget": {"max_tokens": 50_000},
}


def factory(body, *, top="", **arguments):
    """Return the files of a Python agent, `coded`, whose body can use `tools` and `chat`."""
    given = ", ".join(f"{key}={value!r}" for key, value in (_REQUIRED | arguments).items())
    lines = [
        "import asyncio, os",
        "from repocrew.sdk import ForgeError, Rejected, agent",
        textwrap.dedent(top),
        f"@agent({given})",
        "async def coded(ctx):",
        "    tools, chat = ctx.forge.tools, ctx.forge.model().chat",
        textwrap.indent(textwrap.dedent(body), "    "),
    ]
    return {FACTORY: "\n".join(lines) + "\n"}


def marked_place(files):
    """Return the `path:line: ` prefix of the line that ends in `# here`."""
    lines = enumerate(files[FACTORY].splitlines(), 1)
    [number] = [number for number, line in lines if line.endswith("# here")]
    return f"{FACTORY}:{number}: "


async def session_on_new_issue(site, repo):
    await repo.open_issue("It crashes")
    await site.idle()
    return max(await site.sessions(repo), key=lambda session: session.id)


async def run(site, files):
    repo = await site.repo(files)
    return repo, await session_on_new_issue(site, repo)
