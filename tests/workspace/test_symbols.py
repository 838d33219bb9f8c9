"""Finding definitions and references, with git and the parser."""

import pytest

from repocrew.workspace import symbols
from repocrew.workspace.errors import WorkspaceError

FILES = {
    "cart.py": "class Cart:\n    def total(self):\n        return 1\n",
    "bill.py": "def total(cart):\n    # total\n    subtotal = 'total'\n    return cart.total()\n",
    "Bill.kt": "fun total() = 1\n",
    "README.md": "Call total.\n",
}


async def test_a_definition_comes_with_its_code_and_its_owners_come_first(workspace_of):
    async with workspace_of(FILES).tree() as tree:
        found = await symbols.find_definition(tree, "Cart.total()")
        missing = await symbols.find_definition(tree, "subtotal")

    assert found.startswith(
        "cart.py:2-3\n2\t    def total(self):\n3\t        return 1\n\nbill.py:1-4"
    )
    assert found.endswith("Bill.kt:1: fun total() = 1")
    assert missing.startswith("No definition of subtotal")


async def test_references_are_uses_in_code_and_see_pending_edits(workspace_of):
    workspace = workspace_of(FILES)
    await workspace.write("new.go", "package a\n\nvar x = total()\n")

    async with workspace.tree() as tree:
        assert (await symbols.find_references(tree, "total")).split("\n") == [
            "bill.py:4: return cart.total()  [in total]",
            "new.go:3: var x = total()",
            "Bill.kt:1: fun total() = 1",
            "README.md:1: Call total.",
        ]
        assert await symbols.find_references(tree, "Cart") == "Nothing uses Cart."
        for bad in ("", "--all", "a b", "a.*"):
            with pytest.raises(WorkspaceError, match="Give one name"):
                await symbols.find_references(tree, bad)


async def test_a_read_can_end_at_a_line(workspace_of):
    workspace = workspace_of({"f": "a\nb\nc\nd\n"})

    assert (await workspace.read("f", 2, 3)).startswith("2\tb\n3\tc\n[Lines 2-3 of 4.")
    assert await workspace.read("f", 4, 99) == "4\td"
    with pytest.raises(WorkspaceError, match="before start_line"):
        await workspace.read("f", 3, 2)
