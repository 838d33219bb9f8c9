"""What starts an agent (`triggers`), and who may (`trigger`)."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from repocrew.agents.cron import Timetable, valid_line, valid_timezone
from repocrew.agents.fields import (
    CommaSeparated,
    ConfigModel,
    Globs,
    Names,
    PathGlobs,
    any_spelling,
    key_error,
)
from repocrew.agents.spelling import as_flag, as_list, fold, quoted, split_if_text

PullAction = Literal["opened", "synchronize", "ready_for_review", "reopened", "closed", "merged"]
FailurePlace = Literal["own", "pull_requests", "default_branch"]
Role = Literal["read", "triage", "write", "maintain", "admin"]
AccessRule = Literal["off", "everyone", "role", "label"]

ANY_LABEL = "*"
MAX_CRON_LINES = 10
# What `pull_request: true` means. The other actions fire only when they are listed.
USUAL_PULL_ACTIONS = ("opened", "synchronize", "ready_for_review")
SWITCHES = (
    "issue_opened",
    "issue_closed",
    "review_requested",
    "issue_assigned",
    "mention",
    "review_feedback",
    "workflow_failure",
    "release_published",
)
FILTERS = ("base_branches", "paths", "paths_ignore", "include_drafts", "respond_to_bots")
_FLAG = TypeAdapter(bool)


def _all_or_some(everything: tuple[str, ...]) -> BeforeValidator:
    def read(value: object) -> object:
        if (flag := as_flag(value)) is not None:
            return everything if flag else ()
        return split_if_text(value)

    return BeforeValidator(read, json_schema_input_type=bool | list[str] | str)


def _flag_or_names(value: object) -> object:
    flag = as_flag(value)
    return value if flag is None else flag


def _pairs(written: Any) -> Iterator[tuple[str, Any]]:
    """Yields the entries of a map, or of a list of names and maps. A bare name means true."""
    for item in as_list(split_if_text(written)):
        if isinstance(item, str):
            yield item, True
        elif isinstance(item, dict):
            yield from ((str(key), value) for key, value in item.items())
        else:
            raise ValueError("List the triggers by name, such as `mention`.")


def _unnested(written: Any) -> Iterator[tuple[str, Any]]:
    """As `_pairs`, but lifts the filters out of `pull_request` and the zone out of `schedule`."""
    for key, value in _pairs(written):
        if fold(key) == "pullrequest" and isinstance(value, dict):
            nested = {
                key if fold(str(inner)) in ("types", "actions") else str(inner): setting
                for inner, setting in value.items()
            }
            yield from ({key: True} | nested).items()
        elif fold(key) == "schedule":
            yield from _schedule_keys(key, value)
        else:
            yield key, value


def _schedule_keys(key: str, written: Any) -> Iterator[tuple[str, Any]]:
    """Reads a line, a list of lines, or maps of `cron` and `timezone` as GitHub Actions has."""
    lines, zones = [], []
    for entry in [] if as_flag(written) is False else as_list(written):
        values = {fold(str(k)): v for k, v in entry.items()} if isinstance(entry, dict) else None
        if values is not None and not {"cron"} <= values.keys() <= {"cron", "timezone"}:
            raise key_error(key, "A schedule's map takes `cron`, and may take `timezone`.")
        lines += as_list(values["cron"] if values else entry)
        zones.append(values.get("timezone") if values else None)
    if any(line is None or line is True for line in lines):
        raise key_error(key, "`schedule` is empty. Give a cron line, or hourly, daily or weekly.")
    if any(zone != zones[0] for zone in zones):
        raise key_error(key, "All of an agent's cron lines must have the same `timezone`.")
    yield key, lines
    if any(zones):
        yield "timezone", zones[0]


class WorkflowFailure(ConfigModel):
    """Which failed runs of GitHub Actions start an agent."""

    on: Annotated[
        tuple[Annotated[FailurePlace, any_spelling(FailurePlace)], ...],
        Field(min_length=1, fail_fast=True),
        CommaSeparated,
    ] = ("own",)
    """Any of `own` (pull requests that it opened), `pull_requests` and `default_branch`."""
    workflows: Names = ()
    """The workflows' names, or the names of their files. Empty is all."""

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        return written if isinstance(written, dict) else {"on": written}


def _flag_or_failures(value: object) -> object:
    """Validating here keeps the union from adding an error for each of its members."""
    try:
        return _FLAG.validate_python(_flag_or_names(value))
    except ValidationError:
        return WorkflowFailure.model_validate(value)


class Triggers(ConfigModel):
    """The events that start an agent, and the filters on them."""

    synonyms: ClassVar[Mapping[str, str]] = {"branches": "base_branches"}

    pull_request: Annotated[
        tuple[Annotated[PullAction, any_spelling(PullAction)], ...],
        Field(fail_fast=True),
        _all_or_some(USUAL_PULL_ACTIONS),
    ] = ()
    """`true` is `opened`, `synchronize` and `ready_for_review`. A list may also have `reopened`,
    `merged` and `closed`, which is closing without a merge."""
    issue_opened: bool = False
    issue_closed: bool = False
    review_requested: bool = False
    issue_assigned: bool = False
    labels: Annotated[tuple[str, ...], _all_or_some((ANY_LABEL,))] = ()
    """Labels whose adding starts the agent; `true` is any label."""
    mention: bool = False
    review_feedback: bool = False
    workflow_failure: Annotated[bool | WorkflowFailure, BeforeValidator(_flag_or_failures)] = False
    """`true` is any workflow, on the pull requests that the agent opened."""
    release_published: bool = False
    schedule: Annotated[
        tuple[Annotated[str, AfterValidator(valid_line)], ...],
        Field(max_length=MAX_CRON_LINES, fail_fast=True),
    ] = ()
    """Cron lines, or `hourly`, `daily` or `weekly`."""
    timezone: Annotated[str, Field(max_length=64), AfterValidator(valid_timezone)] | None = None
    """The time zone of `schedule`, such as `Europe/Berlin`. The default is UTC."""

    base_branches: Globs = ()
    paths: PathGlobs = ()
    paths_ignore: PathGlobs = ()
    include_drafts: bool = False
    respond_to_bots: Annotated[bool | Names, BeforeValidator(_flag_or_names)] = False
    """`true`, or the handles and logins of the bots whose events count."""

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        values: dict[str, Any] = {}
        for key, value in _unnested(written):
            if key in values:
                raise key_error(key, f"{quoted(key)} is given twice.")
            is_option = cls.spellings().get(fold(key)) in (*FILTERS, "timezone")
            is_bare = value in (None, "", {}) and not is_option
            if is_bare and fold(key) == "labels":
                raise key_error(key, "`labels` is empty. List some, or write `true` for any.")
            values[key] = True if is_bare else value
        return values

    def has_label(self, label: str) -> bool:
        """Whether adding this label starts the agent."""
        return any(own.casefold() in (ANY_LABEL, label.casefold()) for own in self.labels)

    @property
    def failures(self) -> WorkflowFailure | None:
        """`workflow_failure`, with `true` spelt out."""
        written = self.workflow_failure
        return WorkflowFailure() if written is True else written or None

    @property
    def checks_pulls(self) -> bool:
        """Whether it runs on pull requests while they are open."""
        return bool({*self.pull_request} - {"closed", "merged"})

    def timetable(self, repository: str, handle: str) -> Timetable:
        return Timetable.of(self.schedule, self.timezone, repository, handle)

    @property
    def events(self) -> tuple[str, ...]:
        """The triggers that are on, as lists show them."""
        return (
            *(f"pull_request:{action}" for action in self.pull_request),
            *(f"label:{label}" for label in self.labels),
            *(name for name in SWITCHES if getattr(self, name) is True),
            *(f"workflow_failure:{place}" for place in getattr(self.workflow_failure, "on", ())),
            *(f"schedule:{line}" for line in self.schedule),
        )


class Access(ConfigModel):
    """Who may start an agent, in place of the default rule."""

    on: Annotated[AccessRule, any_spelling(AccessRule, false="off")]
    min: Annotated[Role, any_spelling(Role)] | None = None
    """With `on: role`, the lowest role that may."""
    label: str | None = None
    """With `on: label`, the label that the item must have."""

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        if isinstance(written, str | bool):
            written = {"on": written}
        # A YAML 1.1 writer turns `off` into false.
        if isinstance(written, dict) and written.get("on") is False:
            return written | {"on": "off"}
        return written

    @model_validator(mode="after")
    def _check_required_keys(self) -> Self:
        for rule, key, value in (("role", "min", self.min), ("label", "label", self.label)):
            if self.on == rule and not value:
                raise key_error("on", f"`on: {rule}` needs `{key}`.")
            if self.on != rule and value:
                raise key_error(key, f"`{key}` applies only with `on: {rule}`.")
        return self
