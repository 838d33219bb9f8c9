"""What starts an agent (`triggers`), and who may (`trigger`)."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from repocrew.agents.fields import Globs, Names, Part, PathGlobs, any_spelling, key_error
from repocrew.agents.spelling import as_flag, fold, quoted, split_list

PullAction = Literal["opened", "synchronize", "ready_for_review"]
Role = Literal["read", "triage", "write", "maintain", "admin"]
Rule = Literal["off", "everyone", "role", "label"]

ANY_LABEL = "*"
SWITCHES = (
    "issue_opened",
    "review_requested",
    "issue_assigned",
    "mention",
    "review_feedback",
    "workflow_failure",
)
FILTERS = ("base_branches", "paths", "paths_ignore", "include_drafts", "respond_to_bots")


def _all_or_some(everything: tuple[str, ...]) -> BeforeValidator:
    def read(value: object) -> object:
        if (flag := as_flag(value)) is not None:
            return everything if flag else ()
        return split_list(value) if isinstance(value, str) else value

    return BeforeValidator(read, json_schema_input_type=bool | list[str] | str)


def _flag_or_names(value: object) -> object:
    flag = as_flag(value)
    return value if flag is None else flag


def _pairs(written: Any) -> Iterator[tuple[str, Any]]:
    """The keys of a map, or of a list that mixes names and maps."""
    for item in split_list(written) if isinstance(written, str) else _as_list(written):
        if isinstance(item, str):
            yield item, True
        elif isinstance(item, dict):
            yield from ((str(key), value) for key, value in item.items())
        else:
            raise ValueError("List the triggers by name, such as `mention`.")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _unnested(written: Any) -> Iterator[tuple[str, Any]]:
    """As `_pairs`, with the filters under `pull_request` lifted out of it."""
    for key, value in _pairs(written):
        if fold(key) == "pullrequest" and isinstance(value, dict):
            nested = {
                key if fold(str(inner)) in ("types", "actions") else str(inner): setting
                for inner, setting in value.items()
            }
            yield from ({key: True} | nested).items()
        else:
            yield key, value


class Triggers(Part):
    """The events that start an agent, and the filters on them."""

    synonyms: ClassVar[Mapping[str, str]] = {"branches": "base_branches"}

    pull_request: Annotated[
        tuple[Annotated[PullAction, any_spelling(PullAction)], ...],
        Field(fail_fast=True),
        _all_or_some(get_args(PullAction)),
    ] = ()
    """Any of `opened`, `synchronize` and `ready_for_review`; `true` is all three."""
    issue_opened: bool = False
    review_requested: bool = False
    issue_assigned: bool = False
    labels: Annotated[tuple[str, ...], _all_or_some((ANY_LABEL,))] = ()
    """Labels whose adding starts the agent; `true` is any label."""
    mention: bool = False
    review_feedback: bool = False
    workflow_failure: bool = False

    base_branches: Globs = ()
    paths: PathGlobs = ()
    paths_ignore: PathGlobs = ()
    include_drafts: bool = False
    respond_to_bots: Annotated[bool | Names, BeforeValidator(_flag_or_names)] = False
    """`true`, or the handles and logins of the bots whose events count."""

    @classmethod
    def _reshape(cls, written: Any) -> Any:
        values: dict[str, Any] = {}
        for key, value in _unnested(written):
            if key in values:
                raise key_error(key, f"{quoted(key)} is given twice.")
            bare = value in (None, "", {}) and cls.spellings().get(fold(key)) not in FILTERS
            if bare and fold(key) == "labels":
                raise key_error(key, "`labels` is empty. List some, or write `true` for any.")
            values[key] = True if bare else value
        return values

    def has_label(self, label: str) -> bool:
        """Whether adding this label starts the agent."""
        return any(own.casefold() in (ANY_LABEL, label.casefold()) for own in self.labels)

    @property
    def events(self) -> tuple[str, ...]:
        """The triggers that are on, as lists show them."""
        return (
            *(f"pull_request:{action}" for action in self.pull_request),
            *(f"label:{label}" for label in self.labels),
            *(name for name in SWITCHES if getattr(self, name)),
        )


class Access(Part):
    """Who may start an agent, in place of the default rule."""

    on: Annotated[Rule, any_spelling(Rule, false="off")]
    min: Annotated[Role, any_spelling(Role)] | None = None
    """With `on: role`, the lowest role that may."""
    label: str | None = None
    """With `on: label`, the label that the item must have."""

    @classmethod
    def _reshape(cls, written: Any) -> Any:
        if isinstance(written, str | bool):
            written = {"on": written}
        # A YAML 1.1 writer turns `off` into false.
        if isinstance(written, dict) and written.get("on") is False:
            return written | {"on": "off"}
        return written

    @model_validator(mode="after")
    def _fits_its_rule(self) -> Self:
        for rule, key, value in (("role", "min", self.min), ("label", "label", self.label)):
            if self.on == rule and not value:
                raise key_error("on", f"`on: {rule}` needs `{key}`.")
            if self.on != rule and value:
                raise key_error(key, f"`{key}` applies only with `on: {rule}`.")
        return self
