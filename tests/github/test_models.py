"""The models ask for no more than GitHub's own specifications promise, and misspell no field."""

import json

import pytest
from pydantic import AliasChoices, AliasPath

from repocrew import github
from tests.support.programs import node_package

REST = {
    "issue": github.Issue,
    "issue-search-result-item": github.Issue,
    "issue-comment": github.Comment,
    "pull-request": github.PullRequest,
    "pull-request-review": github.Review,
    "pull-request-review-comment": github.ReviewComment,
    "check-run": github.CheckRun,
    "workflow-run": github.ActionsRun,
    "job": github.Job,
    "full-repository": github.RepositoryInfo,
    "repository": github.RepositoryInfo,
    "label": github.Label,
    "branch-with-protection": github.Branch,
    "git-tree": github.GitTree,
    "git-commit": github.Commit,
    "commit": github.CommitSummary,
    "commit-comparison": github.Comparison,
    "diff-entry": github.DiffEntry,
    "installation": github.Installation,
    "hook-delivery-item": github.DeliveryAttempt,
}
WEBHOOKS = [
    ("issues-opened", "issue", github.Issue),
    ("issues-opened", "repository", github.RepositoryInfo),
    ("issues-labeled", "issue", github.Issue),
    ("issues-assigned", "issue", github.Issue),
    ("issue-comment-created", "issue", github.Issue),
    ("issue-comment-created", "comment", github.Comment),
    ("pull-request-opened", "pull_request", github.PullRequest),
    ("pull-request-synchronize", "pull_request", github.PullRequest),
    ("pull-request-labeled", "pull_request", github.PullRequest),
    ("pull-request-review-submitted", "pull_request", github.PullRequest),
    ("pull-request-review-submitted", "review", github.Review),
    ("pull-request-review-comment-created", "comment", github.ReviewComment),
    ("check-run-requested-action", "check_run", github.CheckRun),
    ("workflow-run-completed", "workflow_run", github.ActionsRun),
]
SAMPLES = {"integer": 1, "number": 1, "boolean": False, "string": "2026-01-01T00:00:00Z"}


def load(package):
    path = node_package(f"@octokit/{package}") / "generated" / "api.github.com.json"
    return json.loads(path.read_bytes())["components"]["schemas"]


@pytest.fixture(scope="module")
def rest():
    return load("openapi")


@pytest.fixture(scope="module")
def webhooks():
    return load("openapi-webhooks")


def resolve(schemas, schema):
    if "$ref" in schema:
        return resolve(schemas, schemas[schema["$ref"].rpartition("/")[2]])
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        choices = [resolve(schemas, choice) for choice in choices]
        nullable = schema.get("nullable") or {"type": "null"} in choices
        return next(c for c in choices if c != {"type": "null"}) | {"nullable": nullable}
    if "allOf" in schema:
        parts = [resolve(schemas, part) for part in reversed(schema["allOf"])]
        return {
            "type": "object",
            "required": [name for part in parts for name in part.get("required", [])],
            "properties": {k: v for part in parts for k, v in part.get("properties", {}).items()},
        }
    return schema


def example(schemas, schema, optional):
    """An instance with null wherever it is allowed, with or without the optional fields."""
    schema = resolve(schemas, schema)
    kinds = schema.get("type", "string")
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if schema.get("nullable") or "null" in kinds:
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if "array" in kinds:
        return [example(schemas, schema["items"], optional)]
    if "object" in kinds:
        return {
            name: example(schemas, field, optional)
            for name, field in schema.get("properties", {}).items()
            if optional or name in schema.get("required", [])
        }
    return SAMPLES[kinds[0]]


@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.parametrize(("name", "model"), REST.items())
def test_the_sparsest_answer_is_understood(rest, name, model, optional):
    instance = example(rest, rest[name], optional)
    if model is github.GitTree:
        instance["tree"][0]["type"] = "blob"
    assert model.model_validate(instance).model_fields_set


@pytest.mark.parametrize(("event", "key", "model"), WEBHOOKS)
def test_the_sparsest_delivery_is_understood(webhooks, event, key, model):
    schema = webhooks[f"webhook-{event}"]["properties"][key]
    assert model.model_validate(example(webhooks, schema, optional=True)).model_fields_set


@pytest.mark.parametrize(("name", "model"), REST.items())
def test_every_field_is_one_that_github_sends(rest, name, model):
    for field_name, field in model.model_fields.items():
        alias = field.validation_alias or field_name
        alias = alias.choices[0] if isinstance(alias, AliasChoices) else alias
        schema = rest[name]
        for step in alias.path if isinstance(alias, AliasPath) else [alias]:
            properties = resolve(rest, schema)["properties"]
            assert step in properties
            schema = properties[step]


def test_a_deleted_author_is_ghost_and_a_null_body_is_empty(rest):
    issue = github.Issue.model_validate(example(rest, rest["issue"], optional=True))
    assert (issue.author.login, issue.body) == ("ghost", "")
