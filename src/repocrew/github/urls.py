"""The addresses of GitHub's services, and quoting names for paths."""

from dataclasses import dataclass
from urllib.parse import quote

from yarl import URL

from repocrew.github.errors import NotFound


@dataclass(frozen=True)
class Urls:
    """No address ends in a slash. Git is served from `web`."""

    rest: str
    graphql: str
    web: str

    @classmethod
    def from_api_url(cls, api_url: str) -> "Urls":
        url = URL(api_url.strip())
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("GITHUB_API_URL must be a URL such as https://api.github.com")
        host = url.host.removeprefix("api.")
        if host == "github.com" or host.endswith(".ghe.com"):
            api = url.origin().with_host(f"api.{host}")
            return cls(str(api), f"{api}/graphql", str(api.with_host(host)))
        root = str(url.origin()) + url.raw_path.rstrip("/").removesuffix("/api/v3")
        return cls(f"{root}/api/v3", f"{root}/api/graphql", root)

    def is_api(self, url: URL) -> bool:
        """Tokens are sent only to these addresses."""
        address = str(url)
        return address.startswith(f"{self.rest}/") or address == self.graphql

    def clone(self, full_name: str) -> str:
        return f"{self.web}/{repository_path(full_name)}.git"


def segment(name: str) -> str:
    """Quotes a name as exactly one segment of a path."""
    # Servers resolve dots even when they are escaped, so these cannot be asked for at all.
    if name in ("", ".", ".."):
        raise NotFound(404, f"Nothing on GitHub is named {name!r}")
    return quote(name, safe="", errors="replace")


def segments(name: str) -> str:
    """Quotes a name that keeps its slashes, such as a branch's."""
    return "/".join(map(segment, name.split("/")))


def repository_path(full_name: str) -> str:
    owner, _, name = full_name.partition("/")
    return f"{segment(owner)}/{segment(name)}"
