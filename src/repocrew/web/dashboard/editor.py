"""What differs between the pages for stored agents, connectors and secrets."""

from collections.abc import Sequence
from typing import Any, ClassVar

from repocrew.web.dashboard.forms import Group, Spec
from repocrew.web.operations.records import Records, RecordView
from repocrew.web.operations.viewer import Viewer


class Editor:
    records: ClassVar[type[Records[Any]]]
    about: ClassVar[str]
    common_groups: ClassVar[Sequence[Group]]

    def groups(self, record: RecordView | None) -> Sequence[Group]:
        return self.common_groups

    def form_values(self, record: RecordView | None) -> Spec:
        """Returns the values of the form's fields, for a stored record or a new one."""
        return record.spec if record else {}

    def to_spec(self, typed: Spec, record: RecordView | None) -> Spec:
        """Returns the spec to store for the values that were typed."""
        return typed

    async def problems(self, viewer: Viewer, records: Sequence[RecordView]) -> dict[str, list[str]]:
        """Returns what is wrong with each of the records, by id."""
        return {}

    async def removal_warning(self, viewer: Viewer, record: RecordView) -> str:
        """Says what deleting or renaming the record does to others."""
        return ""

    def deletion_warning(self, record: RecordView) -> str:
        """Says what only deleting the record does."""
        return ""
