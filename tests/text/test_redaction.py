import json
from typing import Annotated

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import BaseModel

from repocrew.sessions.transcripts.steps import STEP, Asked
from repocrew.text.redaction import Redactor, Verbatim


@pytest.fixture(scope="module")
def pem():
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


@pytest.mark.parametrize(
    "token",
    [
        "ghp_" + "a1" * 18,
        "ghs_" + "a1" * 18,
        "ghs_12345_eyJ" + "a" * 30 + "." + "b-_" * 60 + "." + "c" * 80,
        "github_pat_" + "a1_" * 27,
        "sk-proj-" + "a1-_" * 20,
        "sk-" + "0f" * 16,
        "sk-x7-Qa_b3k-9zzT_m1c-4d",
    ],
)
def test_tokens_are_found_by_their_shape(token):
    assert Redactor()(f"Use {token}. Then stop.") == "Use [redacted]. Then stop."


@pytest.mark.parametrize(
    "text",
    [
        "highs_and_lows_of_a_long_variable_name",
        "task-1234567890-1234567890-abc",
        "sk-folding-cube-container-wide",
        ".sk-folding-cube-animation-delay2 { }",
        "sk-circle-fade-dot12-foldCube",
        'START, END = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"',
    ],
)
def test_lookalikes_are_kept(text):
    assert Redactor()(text) == text


def test_private_keys_are_found_however_they_are_shown(pem):
    body = pem.splitlines()[1]
    in_diff = "".join(f"{n} -{line}\n" for n, line in enumerate(pem.splitlines()))
    assert Redactor()(pem) == "[redacted]\n"
    for shown in (json.dumps(pem), in_diff, pem[:150], pem.replace("\n", "\r\n")):
        assert body not in Redactor()(shown)


def test_one_line_of_a_known_key_is_found(pem):
    assert Redactor([pem])(f"saw {pem.splitlines()[2]}") == "saw [redacted]"


def test_known_values_are_found_in_their_usual_spellings():
    redact = Redactor(['pass"word/1\n', "prefix-1", "prefix-1-longer", "short", ""])
    text = 'pass"word/1 pass\\"word/1 pass%22word%2F1 prefix-1-longer short'
    assert redact(text) == "[redacted] " * 4 + "short"


def test_nested_values_are_copied_redacted():
    value = {"a": [{"the-secret": "the-secret!"}, 1, None, True]}
    assert Redactor(["the-secret"])(value) == {"a": [{"[redacted]": "[redacted]!"}, 1, None, True]}
    assert "the-secret" in value["a"][0]


def test_what_is_hidden_in_one_place_stays_there_and_uncovers_nothing():
    everywhere = Redactor()
    everywhere.within("here").add("first half")
    everywhere.add("first half, second half")
    text = "first half; first half, second half"

    assert everywhere.within("here")(text) == "[redacted]; [redacted]"
    assert everywhere.within("there")(text) == everywhere(text) == "first half; [redacted]"


def test_a_model_keeps_its_names_and_fixed_words():
    step = Asked(call_id="1", approval_id="2", name="commit", preview="Needs approval.")

    stored = Redactor(["approval"])(step).model_dump(mode="json")

    assert STEP.validate_python(stored) == step.model_copy(update={"preview": "Needs [redacted]."})


def test_our_secrets_are_told_from_lookalikes_even_in_a_tokens_shape():
    stored, minted, fixture = "ghp_" + "a1" * 18, "ghs_" + "b2" * 18, "ghs_" + "c3" * 18
    redact = Redactor()
    redact.add(stored, "the secret DEPLOY")
    redact.add_installation_token(minted)
    here = redact.within("here")

    assert here.secrets_only([stored, minted, fixture]) == ["[redacted]", "[redacted]", fixture]
    assert [
        here.secret_in({"content": [f"x = {each};"]}) for each in (stored, minted, fixture)
    ] == [
        "the secret DEPLOY",
        "the App's GitHub token",
        None,
    ]


def test_a_verbatim_field_is_never_changed():
    class Reasoning(BaseModel):
        text: str
        signature: Annotated[dict, Verbatim]

    redacted = Redactor(["the-secret"])(Reasoning(text="the-secret", signature={"a": "the-secret"}))

    assert redacted == Reasoning(text="[redacted]", signature={"a": "the-secret"})


@pytest.mark.parametrize("around", ["{}_old", "{}.backup-copy", "{}abc", "ghp_" + "b" * 20 + "{}"])
def test_the_apps_token_is_found_whatever_touches_it(around):
    redact, token = Redactor(), "ghs_" + "b2" * 18
    redact.add_installation_token(token)

    assert redact.secret_in(around.format(token)) == "the App's GitHub token"
    assert redact.secrets_only(around.format(token)) == around.format("[redacted]")
