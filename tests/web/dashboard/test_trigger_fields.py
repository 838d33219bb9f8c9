"""The agent form shows `workflow_failure`'s options as fields of their own."""

from repocrew.agents.definition import AgentDefinition
from repocrew.web.dashboard import agent_form
from repocrew.web.dashboard.changes import FormChanges
from repocrew.web.dashboard.forms import fields_of, texts_of
from repocrew.web.operations.records import RecordView

TRIGGERS = {
    "workflow_failure": {"on": ["default_branch"], "workflows": ["CI"]},
    "schedule": ["0 9,17 * * 1"],
    "timezone": "Asia/Tokyo",
}
AGENT = AgentDefinition.from_spec({"handle": "night", "triggers": TRIGGERS})


def saved(typed):
    editor, record = agent_form.AgentEditor(), RecordView.model_construct(spec=AGENT.to_spec())
    shown = editor.form_values(record)
    sent = texts_of(fields_of(agent_form.GROUPS), shown) | typed
    spec = editor.to_spec(FormChanges(agent_form.GROUPS, sent, shown).applied(), record)
    return AgentDefinition.from_spec(spec).triggers


def test_saving_another_field_keeps_the_triggers():
    assert saved({"description": ["New"]}) == AGENT.triggers


def test_each_field_changes_its_trigger():
    assert saved({"triggers.failures_on": ["own"]}).failures.on == ("own",)
    assert saved({"triggers.failures_on": [], "triggers.workflows": []}).workflow_failure is True
    assert saved({"triggers.workflow_failure": []}).workflow_failure is False
    assert saved({"triggers.schedule": ["daily\n0 1 * * *"]}).schedule == ("daily", "0 1 * * *")
