"""Reading the tree, and pending edits."""

from repocrew.context.arguments import Number
from repocrew.context.session import SessionContext
from repocrew.review.diff import mark_read
from repocrew.text.incoming import as_data
from repocrew.tools.tool import tool
from repocrew.workspace.paths import clean_path


@tool()
async def list_files(ctx: SessionContext, path: str = "") -> str:
    """List one folder, or the files that match a glob such as `src/**/*.py`."""
    return as_data("files", await ctx.workspace.list(path))


@tool()
async def read_file(
    ctx: SessionContext, path: str, start_line: Number = 1, end_line: Number | None = None
) -> str:
    """Read up to 1,000 numbered lines of a file, with your pending edits applied."""
    text = await ctx.workspace.read(path, start_line, end_line)
    if not ctx.workspace.views.is_partly_read(clean_path(path)):
        mark_read(ctx, [clean_path(path)])
    return as_data("file", text, path=path)


@tool()
async def search_code(ctx: SessionContext, pattern: str, path: str = "") -> str:
    """Search files for a regular expression. `path` narrows it to a folder, file or glob."""
    return as_data("matches", await ctx.workspace.search(pattern, path))


@tool()
async def write_file(ctx: SessionContext, path: str, content: str) -> str:
    """Create a file, or replace all of it. The edit is pending until you commit."""
    return await ctx.workspace.write(path, content)


@tool()
async def edit_file(ctx: SessionContext, path: str, old: str, new: str) -> str:
    """Replace `old`, which must occur exactly once in the file, with `new`."""
    return await ctx.workspace.edit(path, old, new)


@tool()
async def delete_file(ctx: SessionContext, path: str) -> str:
    """Delete a file."""
    return await ctx.workspace.delete(path)


@tool()
async def rename_file(ctx: SessionContext, path: str, new_path: str) -> str:
    """Move or rename a file."""
    return await ctx.workspace.rename(path, new_path)
