"""Registers an App from a manifest. This is the only request made without credentials."""

from pydantic import Field

from repocrew.github.client import ApiClient
from repocrew.github.http import ApiRequest, Caller, HttpClient
from repocrew.github.models import ApiModel, Owner, Text
from repocrew.github.pacing import RetryPolicy
from repocrew.github.urls import Urls, segment


class Registration(ApiModel):
    id: int
    slug: str
    html_url: str
    owner: Owner = ""
    client_id: str
    client_secret: str = Field(repr=False)
    webhook_secret: Text = Field(repr=False)
    pem: str = Field(repr=False)


async def convert_manifest(api_url: str, code: str) -> Registration:
    """Trades the code that GitHub redirected with for the new App's credentials. It works once."""
    http = HttpClient(Urls.from_api_url(api_url), RetryPolicy())
    try:
        api = ApiClient(http, Caller())
        url = api.url(f"/app-manifests/{segment(code)}/conversions")
        return (await api.send(ApiRequest("POST", url, repeatable=False))).parse(Registration)
    finally:
        await http.close()
