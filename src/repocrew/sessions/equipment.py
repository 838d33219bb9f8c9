"""The tools and extensions of one session."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from repocrew.extensions.base import Extension, Model
from repocrew.extensions.secrets import egress_of
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.tools.builtin import BUILT_IN, offered_names
from repocrew.tools.context import Context
from repocrew.tools.tool import Tool


async def equip(
    ctx: Context, model: Model, lifecycle: Lifecycle, stack: AsyncExitStack
) -> tuple[dict[str, Tool], Sequence[Extension]]:
    ctx.egress = await egress_of(ctx)
    names = offered_names(ctx)
    return {name: tool for name, tool in BUILT_IN.items() if name in names}, ()
