"""A request over a limit is rejected with a message that names the limit and its setting."""

import json

import pytest
from processes import get_status_and_code, start_server, wait_until

TITLE = {"title": "Graph cuts"}


@pytest.mark.parametrize(
    ("route", "body", "status", "limit", "setting"),
    [
        ("", b" " * (2**24 + 1), 413, "16,777,216", "MAX_BODY_BYTES"),
        ("", [b" " * 2**20] * 17, 413, "16,777,216", "MAX_BODY_BYTES"),
        ("", b"[" * 33, 413, "32", "MAX_DEPTH"),
        ("", b'{"a":' * 100_000, 413, "32", "MAX_DEPTH"),
        ("", b"[" * 2**24, 413, "32", "MAX_DEPTH"),
        ("", {"title": "a" * 1_000_001}, 413, "1,000,000", "MAX_CHARACTERS"),
        ("", TITLE | {"exclude": ["a" * 1_000_001]}, 413, "1,000,000", "MAX_CHARACTERS"),
        ("", TITLE | {"exclude": ["a"] * 10_001}, 413, "10,000", "MAX_EXCLUSIONS"),
        ("", TITLE | {"exclude": [""] * 1_000_000}, 413, "10,000", "MAX_EXCLUSIONS"),
        ("", TITLE | {"top_k": 1001}, 422, "1,000", "MAX_TOP_K"),
        ("/score", TITLE | {"keyphrases": ["a"] * 1001}, 413, "1,000", "MAX_PHRASES"),
        ("/batch", {"documents": [TITLE] * 1001}, 413, "1,000", "MAX_DOCUMENTS"),
        ("/batch", {"documents": [{}] * 1_000_000}, 413, "1,000", "MAX_DOCUMENTS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rejection_names_the_limit_and_its_setting(client, route, body, status, limit, setting):
    content = json.dumps(body) if isinstance(body, dict) else body  # a list is sent in chunks
    response = client.post(f"/keyphrases{route}", content=content)
    assert response.status_code == status
    assert limit in response.json()["error"]["message"]
    assert f"KEYPHRASE_{setting}" in response.json()["error"]["message"]


def test_brackets_and_quotes_in_a_text_are_not_structure(client):
    assert client.post("/keyphrases", json={"title": 'Graph \\" cuts' + '[{",' * 100}).is_success


def test_a_setting_changes_its_limit_and_an_unknown_variable_is_logged():
    variables = {"KEYPHRASE_MAX_DOCUMENTS": "2", "KEYPHRASE_APIKEY": "sesame"}
    with start_server("--threads", 1, **variables) as client:
        two, three = (
            client.post("/keyphrases/batch", json={"documents": [TITLE] * n}) for n in (2, 3)
        )
        assert two.is_success
        assert get_status_and_code(three) == (413, "too_large")
        wait_until(lambda: "KEYPHRASE_APIKEY is not a setting" in client.log.read_text())


@pytest.mark.parametrize("phrases", [["net"] * 1000, ["net " * n for n in range(1, 40)]])
def test_a_score_response_is_bounded_by_the_size_of_its_request(client, phrases):
    body = {"abstract": "net " * 2000}
    rejected = client.post("/keyphrases/score", json=body | {"keyphrases": phrases})
    assert get_status_and_code(rejected) == (413, "too_large")
    scores = client.post("/keyphrases/score", json=body | {"keyphrases": phrases[:2]}).json()
    assert len(scores["keyphrases"][0]["spans"]) == 2000
