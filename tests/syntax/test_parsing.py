"""Definitions and uses in each language, from the real parser process."""

import asyncio

import pytest

from repocrew.syntax import parsing
from repocrew.syntax.parsing import MAX_SOURCE_BYTES, outline_of, stops_parsing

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
        assert await stops_parsing(path, saved, saved + "((")


async def test_uses_are_in_code_and_not_in_comments_or_strings():
    source = "LIMIT = 1\ndef f():\n    # LIMIT\n    local = 'LIMIT'\n    return LIMIT + LIMITS\n"

    found = await outline_of("a.py", source, "LIMIT")

    assert found.uses == [1, 5]
    assert [each.name for each in found.definitions] == ["LIMIT", "f"]
    assert [each.name for each in found.around(4)] == ["f"]


@pytest.mark.parametrize(
    ("path", "before", "after", "stops"),
    [
        ("a.py", "def f():\n    a\n    b\n", "def f():\n    a\n      b\n", True),
        ("a.py", "def f(:\n", "def g(:\n", False),
        ("a.json", "[1]", "[1,]", True),
        ("a.toml", "a = 1", "a = ", True),
        ("a.yml", "a: 1\n---\nb: !Ref c", "a: [", True),
        ("a.yml", "a: 1", "a: 2", False),
        ("a.txt", "", "((", False),
    ],
)
async def test_an_edit_can_make_a_file_stop_parsing(path, before, after, stops):
    assert await stops_parsing(path, before, after) == stops


async def test_unknown_and_huge_files():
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
    parsing._parser._process.kill()
    parsing._parser._process.wait()

    assert (await outline_of("a.py", "def f(): pass\n")).definitions
