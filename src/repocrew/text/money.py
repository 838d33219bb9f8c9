"""Costs as people read them."""


def dollars(cents: float | None) -> str:
    if cents is None:
        return "unknown"
    return "<$0.01" if 0 < cents < 0.5 else f"${cents / 100:,.2f}"


def total_cost(cents: float, is_partial: bool) -> str:
    """Marks a sum that leaves out models without a price, so that nobody takes it as complete."""
    if not is_partial:
        return dollars(cents)
    return f"{dollars(cents)} + unknown" if cents else "unknown"
