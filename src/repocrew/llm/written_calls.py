"""Tool calls that a model wrote as text, because its server did not turn them into calls."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from repocrew.llm.messages import Json

_MAX_LEAD_IN = 300
_JSON_CALL_KEYS = {"name", "arguments", "parameters", "id", "type"}
# DeepSeek writes its special tokens with several kinds of bar, and prefixes tags with `DSML`.
_BAR = r"[|\uff5c\u2016]"
_DSML = rf"(?:[ ]?{_BAR}{{1,2}}[ ]?DSML[ ]?{_BAR}{{1,2}}[ ]?)"
_TOKEN = rf"<{_BAR}tool[\u2581_]calls?[\u2581_](?:section_)?(?:begin|end){_BAR}>"
_SEPARATOR = rf"<{_BAR}tool[\u2581_](?:sep|call_argument_begin){_BAR}>"
# The start of a call in any syntax. A tag that a sentence merely names does not match.
_MARKUP = re.compile(
    r"<tool_call>\s*+(?:[{\[<]|[\w.-]++\s*+[{(<])|<tool_call>[\w.-]*+\Z|<function=[\w.-]"
    rf"|{_TOKEN}|<{_DSML}|<(?:function_calls>\s*+<)?invoke name=|\[TOOL_CALLS\]\s*+[\w\[]"
)
_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)|`[^`\n]*+`", re.DOTALL)
_WRAPPING = re.compile(
    rf"(?:[\s,;]|</?{_DSML}?(?:tool_|function_)?calls?>|{_TOKEN}|```+(?:json|tool_call|xml)?"
    r"|\[TOOL_CALLS\])*+",
    re.IGNORECASE,
)
_START_OF_JSON_CALL = re.compile(r'\[?\s*+\{\s*+"name"\s*+:\s*+"([^"]++)"')
# DeepSeek V3, Kimi and Mistral write the name, a separator, and the arguments as JSON.
_NAME_BEFORE_JSON = re.compile(
    rf"(?:function{_SEPARATOR}|functions\.)?([\w.-]++)(?::\d++)?\s*+"
    rf"(?:{_SEPARATOR}|\[ARGS\]|```json)?\s*+(?=\{{)"
)
# Each syntax of tags: how a call starts, one argument, and how the call ends.
_TAGGED = [
    tuple(re.compile(rf"\s*+{part}", re.DOTALL) for part in parts)
    for parts in (
        # Qwen
        (r"<function=([\w.-]++)>", r"<parameter=([\w.-]++)>\n?(.*?)\n?</parameter>", "</function>"),
        # DeepSeek from V3.2
        (
            rf'<{_DSML}?invoke name="([\w.-]++)">',
            rf'<{_DSML}?parameter name="([\w.-]++)"[^>]*+>(.*?)</{_DSML}?parameter>',
            rf"</{_DSML}?invoke>",
        ),
        # GLM
        (
            r"([\w.-]++)(?=\s*+(?:<arg_key>|</tool_call>))",
            r"<arg_key>([\w.-]++)</arg_key>\s*+<arg_value>(.*?)</arg_value>",
            "</tool_call>",
        ),
    )
]


def holds_call_markup(text: str) -> bool:
    """Whether the model tried to call a tool in its text. Quoting a call as code does not count."""
    return bool(_MARKUP.search(text) and _MARKUP.search(_CODE.sub("", text)))


def written_calls(text: str, offered: Mapping[str, Json]) -> list[Json]:
    """The calls in the usual form, or none unless the text is just calls of offered tools.

    An answer that explains or quotes a call must not run it. So a short introduction is allowed
    only before a call in a model's own markup, not before bare JSON. `offered` holds the schemas.
    """
    markup = _MARKUP.search(text)
    lead_in = text[: markup.start()] if markup else ""
    starts_afresh = re.search(r"(?:\n[ \t]*|\.)\Z", lead_in[-_MAX_LEAD_IN:])
    is_introduced = (
        starts_afresh and len(lead_in) < _MAX_LEAD_IN and not re.search("```|~~~", lead_in)
    )
    try:
        functions = list(_functions(text, len(lead_in) if is_introduced else 0, offered))
    except (ValueError, RecursionError):
        return []
    if all(isinstance(f.get("name"), str) and f["name"] in offered for f in functions):
        return [{"function": function} for function in functions]
    return []


def _functions(text: str, position: int, offered: Mapping[str, Json]) -> Iterator[Json]:
    """Raises ValueError at anything that is not a call."""
    decoder = json.JSONDecoder(strict=False)
    markup = _MARKUP.search(text)
    while (position := _after_wrapping(text, position)) < len(text):
        # A bare name followed by JSON could be an answer, so it needs markup before it.
        has_markup = markup and markup.end() <= position + 80
        named = _NAME_BEFORE_JSON.match(text, position) if has_markup else None
        if tagged := _tagged_call(text, position, offered):
            function, position = tagged
            yield function
        elif named:
            arguments, position = decoder.raw_decode(text, named.end())
            yield {"name": named[1], "arguments": arguments}
        else:
            try:
                value, position = decoder.raw_decode(text, position)
            except ValueError:
                if not (broken := _START_OF_JSON_CALL.match(text, position)):
                    raise
                # Still a call, so that the model is told and the fragment is not posted.
                yield {"name": broken[1], "arguments": text[position:]}
                return
            yield from map(_json_call, value if isinstance(value, list) else [value])


def _after_wrapping(text: str, position: int) -> int:
    wrapping = _WRAPPING.match(text, position)
    return wrapping.end() if wrapping else position


def _tagged_call(text: str, position: int, offered: Mapping[str, Json]) -> tuple[Json, int] | None:
    """The call at this position, and where it ends."""
    for start, argument, end in _TAGGED:
        if opened := start.match(text, position):
            schemas = offered.get(opened[1], {}).get("properties", {})
            arguments, position = {}, opened.end()
            while found := argument.match(text, position):
                arguments[found[1]] = _typed(found[2], schemas.get(found[1]))
                position = found.end()
            if not (closed := end.match(text, position)):
                raise ValueError("the call does not end")
            return {"name": opened[1], "arguments": arguments}, closed.end()
    return None


def _typed(value: str, schema: Any) -> Any:
    """Tags do not say whether `12` is a number or text, but the tool's schema does."""
    options = [schema, *schema.get("anyOf", ())] if isinstance(schema, dict) else []
    if not any(isinstance(each, dict) and "string" in each.get("type", ()) for each in options):
        with suppress(ValueError):
            return json.loads(value.lower() if value in ("True", "False") else value, strict=False)
    return value


def _json_call(value: Any) -> Json:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not value.keys() <= _JSON_CALL_KEYS:
        raise ValueError("the value is not a call")
    return {"name": value.get("name"), "arguments": value.get("arguments", value.get("parameters"))}
