import pytest

from repocrew.agents.files import TreeEntry, index_tree, needed_paths, parse_file, read_agents


@pytest.fixture(scope="session")
def parse():
    """Reads one file. `header` is short for a whole file with that header."""

    def run(header=None, *, text=None, path=".claude/agents/sample.md"):
        text = f"---\n{header}\n---\nDo the work.\n" if text is None else text
        (agent,) = parse_file(path, text if isinstance(text, bytes) else text.encode())
        return agent

    return run


@pytest.fixture(scope="session")
def read():
    """Reads a repository as the server does. A text that starts with `-> ` is a link."""

    def run(files, **options):
        blobs = {path: text.removeprefix("-> ").encode() for path, text in files.items()}
        modes = {path: "120000" if text[:3] == "-> " else "100644" for path, text in files.items()}
        tree = index_tree({path: TreeEntry(modes[path], len(blobs[path])) for path in files})
        contents = {}
        while paths := needed_paths(tree, contents, shared=options.get("shared", False)):
            contents |= {path: blobs[path] for path in paths}
        found = read_agents(tree, contents, **options)
        assert found.sources == contents.keys()
        return found

    return run
