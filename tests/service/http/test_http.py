import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
from papers import SEGMENTATION, generate_synthetic_papers
from processes import read_metric, run_keyphrase, start_server, wait_until

from keyphrase.model import Options
from keyphrase.model.bundle.manifest import FORMAT_VERSION


def request_keyphrases(client, paper, **options):
    body = {"title": paper.title, "abstract": paper.abstract, **options}
    return client.post("/keyphrases", json=body).raise_for_status().json()


def test_http_the_command_line_and_python_agree(client, shipped):
    options = {"top_k": 4, "min_score": 0.01, "scores": True, "exclude": ["graph cut"]}
    result = request_keyphrases(client, SEGMENTATION, **options)
    assert list(result) == [
        "present",
        "absent",
        "sequence_score",
        "warnings",
        "model",
        "language",
        "subjects",
    ]
    assert list(result["present"][0]) == ["text", "key", "spans", "score"]
    assert list(result["absent"][0]) == ["text", "key", "score"]
    assert result == asdict(shipped.generate(SEGMENTATION, Options(**options)))
    flags = "--top-k", 4, "--min-score", 0.01, "--scores", "--exclude", "graph cut"
    paper = "--title", SEGMENTATION.title, "--abstract", SEGMENTATION.abstract
    line = json.loads(run_keyphrase("generate", *paper, *flags, "--device", "cpu").stdout)
    assert line == {"id": None, "title": SEGMENTATION.title, **result}


@pytest.mark.parametrize(
    ("body", "status", "code", "cause"),
    [
        (b"", 400, "invalid_json", "empty"),
        (b'{"title": ', 400, "invalid_json", "not valid JSON"),
        (b'{"title": "\xe9"}', 400, "invalid_json", "UTF-8"),
        (b'{"top_k": ' + b"9" * 5000 + b"}", 400, "invalid_json", "digits"),
        (b'{"title": "a", "min_score": NaN}', 400, "invalid_json", "NaN"),
        (b'["a"]', 422, "invalid_request", "JSON object"),
        (b"{}", 422, "empty_input", "title and abstract"),
        (b'{"title": null, "abstract": " \\n"}', 422, "empty_input", "title and abstract"),
        (b'{"title": 5}', 422, "invalid_request", "title"),
        (b'{"title": "a", "topk": 5}', 422, "invalid_request", "topk: unknown field"),
        (b'{"title": "a", "\\ud800": 5}', 422, "invalid_request", ""),
        (b'{"title": "a", "top_k": 0}', 422, "invalid_request", "top_k"),
        (b'{"title": "a", "top_k": true}', 422, "invalid_request", "top_k"),
        (b'{"title": "a", "min_score": 2}', 422, "invalid_request", "min_score"),
        (b'{"title": "a", "exclude": "b"}', 422, "invalid_request", "exclude"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_an_error_that_names_the_cause(client, body, status, code, cause):
    response = client.post("/keyphrases", content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert cause in response.json()["error"]["message"]


def test_wrong_routes_and_methods_use_the_error_shape(client):
    assert client.get("/nowhere").json()["error"]["code"] == "not_found"
    assert client.get("/keyphrases").json()["error"]["code"] == "method_not_allowed"


def test_concurrent_requests_share_batches_and_get_the_correct_results(client, shipped):
    papers = generate_synthetic_papers(128, seed=8)
    before = read_metric(client, "keyphrase_batch_size_count")
    with ThreadPoolExecutor(32) as clients:
        results = list(clients.map(lambda paper: request_keyphrases(client, paper), papers))
    assert results == [asdict(result) for result in shipped.generate_many(papers)]
    assert 0 < read_metric(client, "keyphrase_batch_size_count") - before < len(papers)


def test_the_service_describes_itself(client, shipped):
    assert client.get("/health").status_code == client.get("/ready").status_code == 200
    description = client.get("/model").json()
    assert (description["name"], description["device"]) == (shipped.manifest.name, "cpu")
    assert (description["format_version"], description["recipe"]["name"]) == (
        FORMAT_VERSION,
        "shipped",
    )
    assert description["quality"] == shipped.manifest.quality


def test_latency_is_recorded_by_route_and_never_by_a_clients_path(client):
    name, labels = (
        "keyphrase_request_duration_seconds_count",
        {"route": "/keyphrases", "status": "200"},
    )
    before = read_metric(client, name, **labels)
    request_keyphrases(client, SEGMENTATION)
    client.get("/my-secret-path")
    assert read_metric(client, name, **labels) == before + 1
    assert "secret" not in client.get("/metrics").text


def test_an_api_key_is_required_except_for_health_and_metrics():
    with start_server(KEYPHRASE_API_KEY="sesame") as client:
        paths = client.get("/openapi.json").json()["paths"]
        assert paths["/keyphrases"]["post"]["security"] == [{"key": []}]
        assert "security" not in paths["/health"]["get"]
        for header in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
            response = client.post("/keyphrases", json={"title": "Graph cuts"}, headers=header)
            assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized")
        for route in ("score", "batch"):
            assert client.post(f"/keyphrases/{route}", json={}).status_code == 401
        statuses = [client.get(path).status_code for path in ("/model", "/health", "/metrics")]
        assert statuses == [401, 200, 200]
        client.headers["Authorization"] = "Bearer sesame"
        assert request_keyphrases(client, SEGMENTATION)["present"]


def test_batch_results_are_in_order_and_an_invalid_document_fails_alone(client):
    paper = {"title": SEGMENTATION.title, "abstract": SEGMENTATION.abstract}
    documents = [
        {"id": "a\ud800", **paper},
        {"id": 2},
        {"id": 3, "titel": "Graph cuts"},
        {"id": 1.5, **paper},
        "Graph cuts",
        {"id": 2**70, "title": "x" * 1_000_001},
        paper,
    ]
    before = [
        read_metric(client, "keyphrase_documents_total", outcome=outcome)
        for outcome in ("result", "error")
    ]
    body = json.dumps({"documents": documents, "top_k": 2})
    results = client.post("/keyphrases/batch", content=body).raise_for_status().json()["results"]
    after = [
        read_metric(client, "keyphrase_documents_total", outcome=outcome)
        for outcome in ("result", "error")
    ]
    assert after == [before[0] + 2, before[1] + 5]
    assert [result.pop("id") for result in results] == ["a\ud800", 2, 3, None, None, 2**70, None]
    assert results[0] == results[-1] == request_keyphrases(client, SEGMENTATION, top_k=2)
    codes = ["empty_input", *["invalid_request"] * 3, "too_large"]
    assert [result["error"]["code"] for result in results[1:-1]] == codes
    assert client.post("/keyphrases/batch", json={"documents": []}).json() == {"results": []}


def test_totals_count_every_workers_batches(client):
    names = "batch_size_sum", "queue_duration_seconds_count", "documents_total"
    before = [read_metric(client, f"keyphrase_{name}") for name in names]
    documents = [
        {"title": paper.title, "abstract": paper.abstract}
        for paper in generate_synthetic_papers(1000, seed=2)
    ]
    client.post("/keyphrases/batch", json={"documents": documents}).raise_for_status()
    assert [read_metric(client, f"keyphrase_{name}") - 1000 for name in names] == before
    assert read_metric(client, "keyphrase_queue_characters") == 0


def test_a_request_has_an_id_in_its_response_and_in_the_log(client):
    invalid, valid = (
        client.get("/model", headers={"X-Request-ID": id}) for id in ('a "b', "mine-1")
    )
    assert re.fullmatch("[0-9a-f]{16}", invalid.headers["x-request-id"])
    assert valid.headers["x-request-id"] == "mine-1"
    wait_until(lambda: "mine-1" in client.log.read_text())
    [entry] = [json.loads(line) for line in client.log.read_text().splitlines() if "mine-1" in line]
    assert (entry["route"], entry["status"], entry["request_id"]) == ("/model", 200, "mine-1")


def test_the_reference_page_needs_no_internet(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and client.get(link).is_success for link in links)
