"""Text on its way to a model, which must see no more than a person reading the page does."""

import html
import re

from repocrew.text.layout import layout_of, mask, runs

_INVISIBLE = (
    r"\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0"
    r"\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_VISIBLE_NON_ASCII = rf"[^\x00-\x7f{_INVISIBLE}]"
# England, Scotland and Wales: the only emoji that are spelt with tag characters.
_FLAGS = "|".join(
    "\N{WAVING BLACK FLAG}" + "".join(chr(0xE0000 + ord(c)) for c in region) + "\N{CANCEL TAG}"
    for region in ("gbeng", "gbsct", "gbwls")
)
# A single joiner or selector is kept, since emoji, Persian and Indic scripts need them.
_HIDDEN = re.compile(
    rf"{_FLAGS}"
    rf"|(?<={_VISIBLE_NON_ASCII})[\ufe0e\ufe0f]?[\u200c\u200d](?={_VISIBLE_NON_ASCII})"
    rf"|(?<={_VISIBLE_NON_ASCII})[\ufe0e\ufe0f]"
    r"|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    rf"|(?P<hidden>[{_INVISIBLE}])"
)
_ANY_INVISIBLE = re.compile(f"[{_INVISIBLE}]")
_TAG_CHARACTER = re.compile(rf"{_FLAGS}|([\U000e0000-\U000e007f])")

DATA_TAG = "untrusted-data"
_FORGED_TAG = re.compile(rf"<(?=[\s/{_INVISIBLE}]*+{DATA_TAG})", re.IGNORECASE)
_CODE, _UNSEEN = 1, 2


def visible_prose(text: str) -> str:
    """Markdown without what its page would hide. In code, invisible characters become escapes."""
    layout = layout_of(text)
    marks = mask(len(text), layout.code)
    for start, end in (*layout.comments, *layout.hidden, *layout.unread):
        marks[start:end] = bytes([_UNSEEN]) * (end - start)
    seen = "".join(
        visible_code(part) if mark == _CODE else _without_invisible(part)
        for part, mark in runs(text, marks)
        if mark != _UNSEEN
    )
    return f"{seen}\n[Markdown too intricate to read was left out.]" if layout.unread else seen


def visible_code(text: str) -> str:
    r"""Shows each invisible character as an escape such as `\u{200B}`."""
    if not _ANY_INVISIBLE.search(text):
        return text
    return _HIDDEN.sub(lambda m: f"\\u{{{ord(m[0]):04X}}}" if m["hidden"] else m[0], text)


def has_hidden_tags(text: str) -> bool:
    """Whether it holds Unicode tag characters, which models read and people cannot see."""
    return any(found[1] for found in _TAG_CHARACTER.finditer(text))


def as_data(label: str, text: str, /, **attributes: object) -> str:
    """Marks text as data. Attributes that are None are left out.

    Every label shares one tag name, so escaping that name alone stops the text from ending its own
    wrapper or posing as another, and any other markup in it stays exact.
    """
    shown = " ".join(
        f'{name}="{html.escape(" ".join(visible_code(str(value)).split()))}"'
        for name, value in [("kind", label), *attributes.items()]
        if value is not None
    )
    return f"<{DATA_TAG} {shown}>\n{without_data_tags(text)}\n</{DATA_TAG}>"


def without_data_tags(text: str) -> str:
    return _FORGED_TAG.sub("&lt;", text)


def _without_invisible(text: str) -> str:
    if not _ANY_INVISIBLE.search(text):
        return text
    return _HIDDEN.sub(lambda found: "" if found["hidden"] else found[0], text)
