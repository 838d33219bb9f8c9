from datetime import date
from typing import Literal

import pytest

from repocrew.sdk import ForgeError
from repocrew.sdk._functions import Function


async def count(words: list[str], unit: Literal["word"], most: "int | None" = None):
    """Counts words."""
    return {unit: len(words[:most])}


async def test_a_signature_gives_the_schema_and_checks_the_arguments():
    function = Function(count)
    assert (function.name, function.description) == ("count", "Counts words.")
    assert function.parameters == {
        "type": "object",
        "properties": {
            "words": {"type": "array", "items": {"type": "string"}},
            "unit": {"type": "string", "enum": ["word"]},
            "most": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        },
        "required": ["words", "unit"],
    }
    assert await function(words=["a", "b"], unit="word") == '{"word": 2}'
    with pytest.raises(ForgeError, match=r"\$.colour is not allowed"):
        await function(words=[], unit="word", colour="red")


async def test_a_result_may_hold_what_json_cannot():
    assert await Function(lambda: {"day": date(2024, 2, 29)})() == '{"day": "2024-02-29"}'


def test_a_parameter_that_a_model_cannot_give_is_refused():
    def on_a_day(day: date): ...

    for function in (on_a_day, lambda *words: None):
        with pytest.raises(TypeError, match="A model cannot give"):
            Function(function)
