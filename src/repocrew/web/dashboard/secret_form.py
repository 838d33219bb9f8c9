"""The form for a secret."""

from repocrew.web.dashboard.editor import Editor
from repocrew.web.dashboard.forms import COMMAS, Field, Group
from repocrew.web.operations.secrets import StoredSecrets


class SecretEditor(Editor):
    records = StoredSecrets
    about = "An agent sees only a placeholder. The value is put into requests to its hosts."
    common_groups = (
        Group(
            "Secret",
            "Encrypted, and never shown again.",
            [
                Field("name", "Name", hint="The variable in the sandbox.", required=True),
                Field("value", "Value", "password", "Blank keeps what is stored.", sent_to="hosts"),
            ],
        ),
        Group(
            "Reach",
            "An org or system secret serves no repository until you list some.",
            [
                Field("hosts", "Hosts", "line", "With commas between.", COMMAS, required=True),
                Field("repositories", "Repositories", "line", "Globs such as `OWNER/*`.", COMMAS),
            ],
        ),
    )
