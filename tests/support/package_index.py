"""A Python package index of tiny packages, to be served with `tls_server`."""

import base64
import hashlib
import io
import tarfile
import zipfile
from dataclasses import dataclass

from aiohttp import web


@dataclass(frozen=True)
class Distribution:
    name: str
    filename: str
    content: bytes

    @property
    def sha256(self):
        return hashlib.sha256(self.content).hexdigest()


def _metadata(name, version):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"


def wheel(name, source="ANSWER = 42\n", version="1.0"):
    """Build a wheel that holds one module, named after the package."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    files = {
        f"{module}.py": source,
        f"{info}/METADATA": _metadata(name, version),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return Distribution(name, f"{module}-{version}-py3-none-any.whl", content.getvalue())


def source_only(name, version="1.0"):
    stem = f"{name.replace('-', '_')}-{version}"
    files = {
        "PKG-INFO": _metadata(name, version),
        "setup.py": f"from setuptools import setup\nsetup(name={name!r}, version={version!r})\n",
    }
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{stem}/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return Distribution(name, f"{stem}.tar.gz", content.getvalue())


def _credentials(request):
    scheme, _, rest = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(rest).decode().split(":", 1) if scheme == "Basic" else [rest]


def package_index(*distributions, token=None):
    """Serve an index at /simple/. The token may come as a bearer token, user or password."""

    async def handle(request):
        if token and token not in _credentials(request):
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="index"'})
        for each in distributions:
            if request.path == f"/files/{each.filename}":
                return web.Response(body=each.content)
        links = [
            f'<a href="/files/{each.filename}#sha256={each.sha256}">{each.filename}</a>'
            for each in distributions
            if request.path == f"/simple/{each.name}/"
        ]
        if not links:
            return web.Response(status=404)
        return web.Response(text="<!DOCTYPE html>" + "".join(links), content_type="text/html")

    return handle
