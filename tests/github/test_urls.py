from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from repocrew.github import NotFound, Urls
from repocrew.github.urls import segment
from tests.support.github_stub import REPO, reply

PUBLIC = Urls("https://api.github.com", "https://api.github.com/graphql", "https://github.com")
RESIDENT = Urls("https://api.a.ghe.com", "https://api.a.ghe.com/graphql", "https://a.ghe.com")
SERVER = Urls("https://git.test/api/v3", "https://git.test/api/graphql", "https://git.test")


@pytest.mark.parametrize(
    ("api_url", "expected"),
    [
        ("https://api.github.com", PUBLIC),
        ("https://API.github.com/", PUBLIC),
        ("https://github.com", PUBLIC),
        ("https://api.a.ghe.com/", RESIDENT),
        ("https://a.ghe.com/api/v3", RESIDENT),
        ("https://git.test", SERVER),
        ("https://git.test/", SERVER),
        ("https://git.test/api/v3", SERVER),
        (" https://git.test:443/api/v3/\n", SERVER),
    ],
)
def test_every_spelling_leads_to_the_same_services(api_url, expected):
    assert Urls.from_api_url(api_url) == expected


@pytest.mark.parametrize("api_url", ["", "api.github.com", "ftp://git.test", "https://"])
def test_what_is_no_url_names_the_setting(api_url):
    with pytest.raises(ValueError, match="GITHUB_API_URL"):
        Urls.from_api_url(api_url)


@pytest.mark.parametrize(
    "address",
    [
        "https://api.github.com.example/x",
        "https://api.github.com:8443/x",
        "https://api.github.com@example.test/x",
        "http://api.github.com/x",
    ],
)
def test_lookalikes_are_not_the_api(address):
    assert not PUBLIC.is_api(URL(address))


@given(st.text(min_size=1).filter(lambda name: name not in (".", "..")))
def test_any_name_stays_one_segment(name):
    url = URL(f"https://git.test/labels/{segment(name)}")
    assert [unquote(part) for part in url.raw_parts] == ["/", "labels", name]


async def test_a_branch_keeps_its_slashes_and_nothing_else(repo, stub):
    stub.on("GET", f"{REPO}/commits/heads/fix/%2312%3F%25%C3%A9", reply(b"abc"))
    assert await repo.git.head("fix/#12?%é") == "abc"


@pytest.mark.parametrize("name", ["../../other/repo", "a/../b", "a//b", ".", ""])
async def test_a_name_cannot_climb_out_of_the_repository(repo, stub, name):
    with pytest.raises(NotFound):
        await repo.git.branch(name)
    assert await repo.git.head(name) is None
    assert stub.seen == []
