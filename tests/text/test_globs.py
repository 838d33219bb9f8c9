import pytest

from repocrew.text.globs import PathFilter, expand_braces, matches_branch, matches_path


@pytest.mark.parametrize(
    ("pattern", "expanded"),
    [
        ("a.{ts,tsx}", ["a.ts", "a.tsx"]),
        ("{a,b}{1,}", ["a1", "a", "b1", "b"]),
        ("{a,{b,c}d}", ["a", "bd", "cd"]),
        ("{{name}}/{a,b", ["{{name}}/{a,b"]),
        (r"\{a,b}", [r"\{a,b}"]),
    ],
)
def test_braces(pattern, expanded):
    assert expand_braces(pattern) == expanded


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [("{a,b}" * 40, "over 256"), ("a" * 2000, "1024 characters"), ("*a" * 20, "wildcards")],
)
def test_a_costly_pattern_is_refused(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        PathFilter([pattern])


@pytest.mark.parametrize(
    ("patterns", "path", "matches"),
    [
        (["src/**/*.{ts,tsx}"], "src/a.tsx", True),
        (["src/**/*.{ts,tsx}"], "lib/src/a.ts", False),
        (["*.md"], "docs/a.md", True),
        (["docs/"], "docs/a/b.png", True),
        (["./src"], "src/a.py", True),
        (["./src"], "lib/src/a.py", False),
        (["*.py", "!test_*.{py,pyi}"], "test_a.py", False),
        ([], "a", False),
    ],
)
def test_paths(patterns, path, matches):
    assert matches_path(patterns, path) is matches


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [
        ("main", "main", True),
        ("main", "feature/main", False),
        ("main", "main/next", False),
        ("release/*", "release/1.0", True),
        ("release/*", "release/1.0/fix", False),
        ("release/**", "release/1.0/fix", True),
        ("**/fix", "fix", True),
        ("**/fix", "a/b/fix", True),
        ("**/fix", "a/prefix", False),
        ("{main,v?.x}", "v2.x", True),
        ("v1.0+", "v1x00", False),
        ("*a" * 50 + "b", "a" * 250, False),
    ],
)
def test_branches(pattern, name, matches):
    assert matches_branch([pattern], name) is matches
