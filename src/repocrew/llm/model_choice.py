"""Which of a connector's models an agent's `model` means."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from repocrew.llm.connector import Connector
from repocrew.llm.errors import ModelError


async def fallback_chain(
    connector: Connector,
    candidates: Sequence[str],
    hint: bool,
    listed: Callable[[], Awaitable[list[str]]],
) -> list[str]:
    """The candidates that the connector can serve, best first. `listed` asks the endpoint.

    With `hint`, names that the connector does not know give way to its default. Without it, it is
    an error if every name is outside the connector's allowlist.
    """
    wanted = [name for name in candidates if name.lower() not in ("", "inherit")]
    default = connector.default_model or connector.deployment or next(iter(connector.models), "")
    chain = []
    for name in wanted:
        if alias := _spelling(name, connector.aliases):
            chain.append(connector.aliases[alias])
        elif allowed := _spelling(name, connector.models or [default]):
            chain.append(allowed)
        elif not connector.models and (known := _spelling(name, await listed()) if hint else name):
            chain.append(known)
    if chain:
        return list(dict.fromkeys(chain))
    if wanted and not hint:
        raise ModelError(
            f"The connector '{connector.name}' does not allow the model {' or '.join(wanted)}. "
            f"It allows: {', '.join(connector.models)}."
        )
    if default:
        return [connector.aliases.get(default, default)]
    if len(served := await listed()) == 1:
        return served
    error = ModelError(
        f"No model is chosen for the connector '{connector.name}'. "
        "Set its default_model, or REPOCREW_MODEL for the one from the environment."
    )
    error.fields = ("default_model", "base_url")
    raise error


def _spelling(name: str, known: Iterable[str]) -> str | None:
    """How the name is written among the known ones, whatever its case."""
    same = [other for other in known if other.lower() == name.lower()]
    return name if name in same else next(iter(same), None)
