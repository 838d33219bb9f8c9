"""Definitions and uses in each language, from the real parser process."""

import asyncio

import pytest

from repocrew.syntax import outline
from repocrew.syntax.outline import MAX_SOURCE_BYTES, outline_of

# Each defines the type `Cart` and the function `total`, which spans the given lines.
SOURCES = {
    "a.py": ("class Cart:\n    @cache\n    def total(self):\n        return 1\n", 2, 4),
    "a.js": ("class Cart {}\nexport const total = (a) => {\n  return a\n}\n", 2, 4),
    "a.ts": ("class Cart {\n  total(a: number): number {\n    return a\n  }\n}\n", 2, 4),
    "a.tsx": ("type Cart = {}\nfunction total() {\n  return <b>1</b>\n}\n", 2, 4),
    "a.go": ("package a\ntype Cart struct{}\nfunc (c *Cart) total() int {\n\treturn 1\n}\n", 3, 5),
    "a.rs": ("struct Cart;\nimpl Cart {\n    fn total(&self) -> u8 {\n        1\n    }\n}\n", 3, 5),
    "A.java": ("class Cart {\n  @Override\n  int total() {\n    return 1;\n  }\n}\n", 2, 5),
    "a.c": (
        "struct Cart { int a; };\nstatic int *total(struct Cart *c)\n{\n  return 0;\n}\n",
        2,
        5,
    ),
    "a.cpp": ("class Cart {};\ntemplate <class T>\nT &Cart::total() {\n  return x;\n}\n", 2, 5),
    "A.cs": ("class Cart {\n  int total() {\n    return 1;\n  }\n}\n", 2, 4),
    "a.rb": ("class Cart\n  def total\n    1\n  end\nend\n", 2, 4),
    "a.php": ("<?php\nclass Cart {\n  function total() {\n    return 1;\n  }\n}\n", 3, 5),
}


@pytest.mark.parametrize("path", SOURCES)
async def test_each_language_gives_its_definitions(path):
    source, start, end = SOURCES[path]
    for saved in (source, "\ufeff" + source.replace("\n", "\r\n")):
        found = await outline_of(path, saved)

        assert [(each.name, each.kind) for each in found.definitions] == [
            ("Cart", "type"),
            ("total", "function"),
        ]
        assert (found.definitions[1].start, found.definitions[1].end) == (start, end)
        assert not found.has_errors


async def test_uses_are_in_code_and_not_in_comments_or_strings():
    source = "LIMIT = 1\ndef f():\n    # LIMIT\n    local = 'LIMIT'\n    return LIMIT + LIMITS\n"

    found = await outline_of("a.py", source, "LIMIT")

    assert found.uses == [1, 5]
    assert [each.name for each in found.definitions] == ["LIMIT", "f"]
    assert [each.name for each in found.around(4)] == ["f"]


async def test_broken_unknown_and_huge_files():
    assert (await outline_of("a.py", "def f(:\n")).has_errors
    assert await outline_of("a.txt", "text") is None
    assert await outline_of("a.py", "#" * (MAX_SOURCE_BYTES + 1)) is None


@pytest.mark.slow
async def test_the_parser_gives_up_on_a_hostile_file_and_goes_on_with_the_next():
    hostile = asyncio.create_task(outline_of("a.cpp", "a<(b," * 200_000))
    ticks = 0
    while not hostile.done():
        ticks += await asyncio.sleep(0.01, 1)

    assert await hostile is None
    assert ticks > 10
    assert (await outline_of("a.py", "def f(): pass\n")).definitions


async def test_a_parser_that_has_died_is_started_again():
    await outline_of("a.py", "")
    outline._parser._process.kill()
    outline._parser._process.wait()

    assert (await outline_of("a.py", "def f(): pass\n")).definitions
