import pytest

from repocrew.workspace.edits import Edit
from repocrew.workspace.errors import WorkspaceError

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"
LFS = "*.svg filter=lfs diff=lfs merge=lfs -text\n"
RULES = {
    ".gitattributes": "* text=auto\n*.bat text eol=crlf\n*.sh eol=lf\n*.bin binary\n*.raw -text\n",
    "win dows/.gitattributes": "[attr]ignored text\n*.raw text\n*.txt !text\n",
}


async def test_line_endings_are_stored_as_git_stores_them(workspace_of, origin):
    workspace = workspace_of(RULES | {"old.txt": "was\r\n", "old.bat": "was\r\n"})
    paths = ["a.bat", "a.sh", "a.bin", "a.raw", "a.txt", "old.txt", "old.bat"]
    files = dict.fromkeys([*paths, "win dows/a.raw", "win dows/a.txt"], "one\r\ntwo\r\n")
    files |= {"lone.txt": "one\rtwo\r\n", "lone.bat": "one\rtwo\r\n"}

    said = {path: await workspace.write(path, content) for path, content in files.items()}

    (origin.folder / ".git/info/attributes").unlink()
    origin.commit(files)
    stored = origin.files()
    assert workspace.edits == {path: Edit(stored[path]) for path in files}
    assert (stored["a.bat"], stored["a.raw"]) == (b"one\ntwo\n", b"one\r\ntwo\r\n")
    assert "stored with LF" in said["a.bat"]
    assert said["a.raw"] == "Created a.raw."


async def test_a_file_that_needs_a_filter_is_refused(workspace_of):
    rules = LFS + "secrets/** filter=git-crypt\n*.ipynb filter=nbstripout\n"
    workspace = workspace_of({".gitattributes": rules, "logo.svg": POINTER, "a.txt": "a"})

    assert "Git LFS pointer. The file's 12,345 bytes" in await workspace.read("logo.svg")
    for path in ("logo.svg", "img/new.svg"):
        with pytest.raises(WorkspaceError, match="in Git LFS"):
            await workspace.write(path, "<svg/>")
    for path, new_path in (("a.txt", "a.svg"), ("logo.svg", "logo.xml")):
        with pytest.raises(WorkspaceError, match="in Git LFS"):
            await workspace.rename(path, new_path)
    with pytest.raises(WorkspaceError, match="encrypted by git-crypt"):
        await workspace.write("secrets/key", "plain")

    await workspace.rename("logo.svg", "img/logo.svg")
    await workspace.write("a.ipynb", "{}")
    assert sorted(workspace.edits) == ["a.ipynb", "img/logo.svg", "logo.svg"]


async def test_a_new_rule_applies_to_the_edits_before_it(workspace_of):
    workspace = workspace_of({"a": "1"})
    await workspace.write("a.svg", "<svg/>")
    await workspace.write("a.bat", "echo\r\n")

    with pytest.raises(WorkspaceError, match=r"keeps a\.svg in Git LFS"):
        await workspace.write(".gitattributes", LFS)
    await workspace.write(".gitattributes", "*.bat text eol=crlf\n")

    assert workspace.edits["a.bat"] == Edit(b"echo\n")
