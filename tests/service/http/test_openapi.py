"""Every response conforms to the OpenAPI schema."""

import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema_rs import Draft202012Validator
from processes import KEYPHRASE
from strategies import messy_text

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance,negative_data_rejection"
)
any_text = st.one_of(messy_text, st.text(st.characters(), max_size=60))


@pytest.fixture(scope="module")
def schema(client):
    return client.get("/openapi.json").json()


def validate_json(schema, definition, value):
    # The validator reads UTF-8, which has no lone surrogate.
    value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    part = definition["content"]["application/json"]["schema"]
    Draft202012Validator(part | {"components": schema["components"]}).validate(value)


def test_schemathesis_reports_no_failure(client, tmp_path):
    url = str(client.base_url.join("/openapi.json"))
    options = "--checks", CHECKS, "--max-examples", "40", "--seed", "1"
    options += "--exclude-path", "/keyphrases/file"  # each call starts a process
    command = KEYPHRASE.with_name("schemathesis"), "run", url, *options
    completed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert completed.returncode == 0, completed.stdout


def test_every_field_has_a_description(schema):
    models = schema["components"]["schemas"]
    assert {"KeyphraseRequest", "Document", "Result", "Span", "Scores", "About"} <= models.keys()
    fields = {
        (model, name): field
        for model, definition in models.items()
        for name, field in definition["properties"].items()
    }
    assert [name for name, field in fields.items() if not field.get("description")] == []
    assert models["Result"]["required"] == list(models["Result"]["properties"])


def test_the_examples_make_requests_that_work(client, schema):
    posts = {
        path: methods["post"] for path, methods in schema["paths"].items() if "post" in methods
    }
    assert "multipart/form-data" in posts.pop("/keyphrases/file")["requestBody"]["content"]
    assert len(posts) == 3
    for path, operation in posts.items():
        reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        fields = schema["components"]["schemas"][reference.split("/")[-1]]["properties"]
        body = {name: field["examples"][0] for name, field in fields.items() if "examples" in field}
        validate_json(schema, operation["requestBody"], body)
        response = client.post(path, json=body).raise_for_status()
        validate_json(schema, operation["responses"]["200"], response.json())
        assert "error" not in response.text


@settings(max_examples=60)
@given(any_text, any_text, any_text)
def test_any_unicode_gets_a_response_that_matches_the_schema(
    client, schema, title, abstract, phrase
):
    paper = {"title": title, "abstract": abstract}
    unusual_document = {"title": f"data\U0010fffd\0\ud800mining {title}", "id": phrase}
    bodies = {
        "/keyphrases": paper | {"exclude": [phrase], "top_k": 9, "scores": True},
        "/keyphrases/batch": {"documents": [paper, unusual_document, {phrase: 1}]},
        "/keyphrases/score": paper | {"keyphrases": [phrase, title]},
    }
    for path, body in bodies.items():
        response = client.post(path, content=json.dumps(body))
        assert response.status_code in (200, 422)
        assert "internal_error" not in response.text
        definition = schema["paths"][path]["post"]["responses"][str(response.status_code)]
        validate_json(schema, definition, response.json())
