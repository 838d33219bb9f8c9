"""Picks from uv.lock the wheels that this interpreter needs, without the development groups."""

import tomllib
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.tags import Tag, sys_tags
from packaging.utils import parse_wheel_filename
from pydantic import BaseModel, Field, ValidationError

from repocrew.extensions.base import Stopped
from repocrew.extensions.python.requirements import WHEELS_ONLY, PipInput, decode_file

_Word = Annotated[str, Field(pattern=r"^\S+$")]


class _Dependency(BaseModel):
    name: str
    # This is set if the lock holds several packages with one name.
    version: str | None = None
    source: dict[str, str] | None = None
    marker: str | None = None
    extra: list[str] = []


class _Wheel(BaseModel):
    url: _Word = ""
    hash: _Word | None = None


class _Package(BaseModel):
    name: _Word
    version: str | None = None
    source: dict[str, str] = {}
    dependencies: list[_Dependency] = []
    extras: dict[str, list[_Dependency]] = Field(default={}, alias="optional-dependencies")
    wheels: list[_Wheel] = []

    @property
    def folder(self) -> str | None:
        """The package's path, if it lies in the repository."""
        places = (self.source.get(kind) for kind in ("editable", "virtual", "directory"))
        return next(filter(None, places), None)


class _Lock(BaseModel):
    package: list[_Package] = []


def from_lock(path: str, data: bytes) -> PipInput:
    ranks = {tag: rank for rank, tag in enumerate(sys_tags())}
    try:
        packages = _Lock.model_validate(tomllib.loads(decode_file(path, data))).package
        lines = [_requirement(each, ranks) for each in _needed(packages) if not each.folder]
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise Stopped("failure", f"{path}: {where} is not as uv writes it.") from error
    except (ValueError, RecursionError) as error:
        raise Stopped("failure", f"{path}: {error}") from error
    return PipInput(requirements=sorted(lines), locked=True)


def _needed(packages: list[_Package]) -> Iterator[_Package]:
    own = [each for each in packages if each.folder]
    roots = [each for each in own if each.folder == "."] or own or packages
    by_name: dict[str, list[_Package]] = {}
    for package in packages:
        by_name.setdefault(package.name, []).append(package)
    pending = [(root, "") for root in roots]
    seen = set()
    while pending:
        package, extra = pending.pop()
        if (id(package), extra) in seen:
            continue
        seen.add((id(package), extra))
        if not extra:
            yield package
        for wanted in package.extras.get(extra, []) if extra else package.dependencies:
            if not wanted.marker or Marker(wanted.marker).evaluate():
                found = _locked(wanted, by_name.get(wanted.name, []))
                pending += [(found, each) for each in ("", *wanted.extra)]


def _locked(wanted: _Dependency, candidates: list[_Package]) -> _Package:
    for each in candidates:
        if wanted.version in (None, each.version) and wanted.source in (None, each.source):
            return each
    raise ValueError(f"`{wanted.name}` is needed and not locked. Run `uv lock`.")


def _requirement(package: _Package, ranks: dict[Tag, int]) -> str:
    fitting = [
        (ranks[tag], wheel)
        for wheel in package.wheels
        if wheel.url.startswith("https://")
        for tag in parse_wheel_filename(unquote(urlsplit(wheel.url).path).rpartition("/")[2])[3]
        if tag in ranks
    ]
    if not fitting:
        raise ValueError(f"`{package.name}` has no wheel for {next(iter(ranks))}. {WHEELS_ONLY}")
    _, best = min(fitting, key=lambda pair: pair[0])
    # pip checks a hash in the URL's fragment without demanding one for every other package.
    return f"{package.name} @ {best.url}" + (f"#{best.hash.replace(':', '=')}" if best.hash else "")
