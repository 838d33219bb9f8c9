"""Following a name through the code."""

from repocrew.context.session import SessionContext
from repocrew.text.incoming import as_data
from repocrew.tools.tool import tool
from repocrew.workspace import symbols


@tool()
async def find_definition(ctx: SessionContext, name: str) -> str:
    """Where a function, method, type or constant is defined, with its code."""
    async with ctx.workspace.tree() as tree:
        return as_data("definitions", await symbols.find_definition(tree, name))


@tool()
async def find_references(ctx: SessionContext, name: str) -> str:
    """The lines that use a name, each with the function that it is in."""
    async with ctx.workspace.tree() as tree:
        return as_data("references", await symbols.find_references(tree, name))
