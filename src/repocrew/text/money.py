"""Costs as people read them."""


def dollars(cents: float | None) -> str:
    if cents is None:
        return "unknown"
    return "<$0.01" if 0 < cents < 0.5 else f"${cents / 100:,.2f}"


def total_cost(cents: float, is_partial: bool) -> str:
    """A sum that leaves out the models without a price must not pass for the whole."""
    if not is_partial:
        return dollars(cents)
    return f"{dollars(cents)} + unknown" if cents else "unknown"
