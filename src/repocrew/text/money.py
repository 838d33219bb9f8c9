"""Costs as people read them."""


def dollars(cents: float | None) -> str:
    if cents is None:
        return "unknown"
    return "<$0.01" if 0 < cents < 0.5 else f"${cents / 100:,.2f}"
