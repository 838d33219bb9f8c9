"""The parts that GitHub's objects have in common. Each model names only the fields in use."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from repocrew.github.markers import marker_of


class ApiModel(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, defer_build=True)


class User(ApiModel):
    login: str
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot"


GHOST = User(login="ghost")


def _label_name(label: Any) -> Any:
    return label.get("name", "") if isinstance(label, dict) else label


Text = Annotated[str, BeforeValidator(lambda text: text or "")]
Account = Annotated[User, BeforeValidator(lambda user: user or GHOST)]
"""GitHub sends null for a deleted account."""
LabelName = Annotated[str, BeforeValidator(_label_name)]


class AuthoredText(ApiModel):
    """A comment, review, issue or pull request."""

    id: int
    node_id: str
    author: Account = Field(GHOST, validation_alias="user")
    body: Text = ""
    html_url: str

    def marker(self, bot_login: str) -> str | None:
        """Returns the hidden marker if the App wrote this. Anyone else's marker is ignored."""
        return marker_of(self.body) if self.author.login == bot_login else None


class RepositoryInfo(ApiModel):
    id: int
    full_name: str
    default_branch: str
    private: bool
    description: Text = ""
    html_url: str


def _owner_name(owner: dict[str, Any] | None) -> Any:
    return (owner.get("login") or owner.get("slug", "")) if owner else ""


Owner = Annotated[str, BeforeValidator(_owner_name)]
"""The name of the account or enterprise that owns an App."""


class Identity(ApiModel):
    """The App as it is registered."""

    id: int
    slug: str
    name: str
    html_url: str
    permissions: dict[str, str]
    events: tuple[str, ...]
    owner: Owner = ""

    @property
    def bot_login(self) -> str:
        return f"{self.slug}[bot]"
