"""Reading requirements.txt and uv.lock."""

import pytest

from repocrew.extensions.base import Stopped
from repocrew.extensions.python.lock import from_lock
from repocrew.extensions.python.requirements import PipInput, from_requirements


async def needs(data, **others):
    async def read(path):
        return others.get(path)

    return await from_requirements("requirements.txt", data, read)


async def test_requirements_are_read_as_people_save_them():
    data = (
        b"\xef\xbb\xbf# Pinned\r\n-i https://${TOKEN}@index.example/simple\r\n-e .\r\n"
        b"one==1.0 ; python_version > '3' \\\r\n  --hash=sha256:00  # via us\r\n"
        b"--no-binary :all:\r\n-r more\r\n--constraint=pins\r\n"
    )
    more = b"two @ https://index.example/two-1-py3-none-any.whl#sha256=00\n-r requirements.txt"
    assert await needs(data, more=more, pins=b"three<2") == PipInput(
        [
            "one==1.0 ; python_version > '3'   --hash=sha256:00",
            "two @ https://index.example/two-1-py3-none-any.whl#sha256=00",
        ],
        ["three<2"],
        ["-i https://${TOKEN}@index.example/simple"],
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"one @ git+https://git.example/one", "`one @ git"),
        (b"one @ https://index.example/one-1.tar.gz", "only wheels"),
        (b"one-1.tar.gz", "only wheels"),
        (b"-e ./library", "only wheels"),
        (b"-i https://index.example --no-binary :all:", "only wheels"),
        (b"-r absent", "absent is no file"),
        (b"\xff", "not UTF-8"),
    ],
)
async def test_what_is_not_a_wheel_is_refused_with_its_line(line, cause):
    with pytest.raises(Stopped, match=rf"requirements.txt:2: .*{cause}"):
        await needs(b"fine\n" + line)


async def test_a_file_of_too_many_entries_is_refused():
    with pytest.raises(Stopped, match=r"requirements.txt:2001: .* 2,000 entries"):
        await needs(b"one\n" * 100_000)


def package(name, more="", tags=("py3-none-any",)):
    wheels = ", ".join(
        f'{{url = "https://index.example/{name}-1-{tag}.whl", hash = "sha256:00"}}' for tag in tags
    )
    return f'[[package]]\nname = "{name}"\nversion = "1"\nwheels = [{wheels}]\n{more}\n'


PROJECT = """
[[package]]
name = "project"
source = { editable = "." }
dependencies = [
    { name = "one", extra = ["fast"] },
    { name = "windows", marker = "sys_platform == 'win32'" },
]
[package.dev-dependencies]
dev = [{ name = "linter" }]
"""
ONE = package("one", '[package.optional-dependencies]\nfast = [{ name = "two" }]')


def test_a_lock_gives_the_fitting_wheel_of_each_package_that_is_needed_here():
    two = package("two", 'dependencies = [{name = "one"}]', ("py3-none-win32", "py2.py3-none-any"))
    lock = PROJECT + ONE + two + package("windows", tags=()) + package("linter", tags=())
    assert from_lock("uv.lock", lock.encode()).requirements == [
        "one @ https://index.example/one-1-py3-none-any.whl#sha256=00",
        "two @ https://index.example/two-1-py2.py3-none-any.whl#sha256=00",
    ]


@pytest.mark.parametrize(
    ("lock", "cause"),
    [
        (PROJECT + ONE + package("two", tags=()), "`two` has no wheel"),
        (PROJECT + ONE, "`two` is needed and not locked"),
        ("\n<<<<<<< HEAD", "line 2"),
        ("package = 1", "not as uv writes it"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_lock_that_cannot_be_installed_says_why(lock, cause):
    with pytest.raises(Stopped, match=f"uv.lock: .*{cause}"):
        from_lock("uv.lock", lock.encode())
