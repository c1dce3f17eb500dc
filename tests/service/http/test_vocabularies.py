"""Subjects over HTTP, by our routes and by Annif's."""

import pytest
from annif_client import AnnifClient
from processes import get_status_and_code, read_metric, run_keyphrase, start_server
from thesaurus import ABSTRACT, BASE, GERMAN, TITLE, write_vocabulary

PAPER = {"title": TITLE, "abstract": ABSTRACT}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    (directory / "drugs.txt").write_text("Aspirin\nHeparin\n")
    run_keyphrase("vocabulary", "build", directory / "drugs.txt", "--out", directory / "drugs")
    vocabularies = f"health={write_vocabulary(directory)}", f"drugs={directory / 'drugs'}"
    options = "--device", "cpu", "--max-characters", "1000"
    with start_server(
        *options, "--vocabulary", vocabularies[0], "--vocabulary", vocabularies[1]
    ) as client:
        client.directory = directory
        yield client


@pytest.fixture
def annif(service, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return AnnifClient(str(service.base_url.join("/v1/")))


def test_the_vocabularies_are_listed(service):
    health, drugs = service.get("/vocabularies").json()["vocabularies"]
    assert health == {
        "name": "health",
        "concepts": 8,
        "languages": ["en", "de"],
        "label_language": "en",
        "records": 0,
        "source_code": "local",
        "quality": {},
    }
    assert (drugs["name"], drugs["concepts"], drugs["languages"]) == ("drugs", 2, [])


def test_a_request_and_a_batch_get_the_same_subjects(service):
    options = {"vocabulary": "health", "top_k": 3}
    subjects = service.post("/keyphrases", json=PAPER | options).json()["subjects"]
    spans = [{"field": "title", "start": 0, "end": 7}, {"field": "abstract", "start": 8, "end": 15}]
    assert {"id": BASE + "5", "label": "Aspirin", "score": None, "spans": spans} in subjects
    batch = service.post("/keyphrases/batch", json={"documents": [PAPER, {}]} | options).json()
    assert batch["results"][0]["subjects"] == subjects
    assert batch["results"][1]["error"]["code"] == "empty_input"
    assert service.post("/keyphrases", json=PAPER).json()["subjects"] is None


def test_the_texts_language_and_the_labels_can_be_chosen(service):
    body = {"title": GERMAN[0], "vocabulary": "health", "language": "de", "label_language": "de"}
    subjects = service.post("/keyphrases", json=body | {"top_k": 2}).json()["subjects"]
    assert {subject["label"] for subject in subjects} == {"Herzinfarkt", "Krankenhaus"}
    response = service.post("/keyphrases", json=body | {"language": "German"})
    assert (
        get_status_and_code(response) == (422, "invalid_request") and "ISO 639-1" in response.text
    )


def test_a_request_cannot_name_a_path(service):
    response = service.post(
        "/keyphrases", json=PAPER | {"vocabulary": str(service.directory / "drugs")}
    )
    assert get_status_and_code(response) == (422, "invalid_request")
    assert "this service has health, drugs" in response.text


def test_annifs_client_lists_projects_and_gets_suggestions(service, annif):
    assert annif.api_info["title"] == "keyphrase-service"
    assert [project["project_id"] for project in annif.projects] == ["health", "drugs"]
    assert annif.get_project("health")["vocab"]["size"] == 8
    native_response = service.post(
        "/keyphrases", json=PAPER | {"vocabulary": "health", "top_k": 10, "scores": True}
    )
    expected = [
        {
            "uri": subject["id"],
            "label": subject["label"],
            "notation": None,
            "score": subject["score"],
        }
        for subject in native_response.json()["subjects"]
    ]
    text = f"{TITLE}\n{ABSTRACT}"
    assert annif.suggest("health", text) == expected
    assert annif.suggest("health", text, limit=1) == expected[:1]
    assert annif.suggest("health", text, threshold=expected[1]["score"]) == expected[:2]
    assert annif.suggest("health", text, limit=0) == annif.suggest("health", " ") == []
    documents = [{"text": text, "document_id": "a"}, {"text": ""}]
    assert annif.suggest_batch("health", documents, limit=2) == [
        {"document_id": "a", "results": expected[:2]},
        {"document_id": None, "results": []},
    ]
    assert (
        read_metric(
            service, "keyphrase_request_duration_seconds_count", route="/v1/projects/health/suggest"
        )
        == 5
    )
    with pytest.raises(ValueError, match="no such project"):
        annif.suggest("law", text)


@pytest.mark.parametrize(
    ("form", "status"),
    [
        ({}, 400),
        ({"text": "a", "limit": "-1"}, 400),
        ({"text": "a", "language": "fi"}, 400),
        ({"text": "a" * 1001}, 413),
    ],
)
def test_annifs_routes_reject_what_annif_rejects(service, form, status):
    response = service.post("/v1/projects/health/suggest", data=form)
    assert response.status_code == status
    assert status == 413 or response.json()["detail"]


@pytest.mark.parametrize(
    ("argument", "message"), [("terms.ttl", "NAME=PATH"), ("a=nowhere", "no vocabulary at")]
)
def test_an_invalid_vocabulary_stops_start_up(argument, message):
    completed = run_keyphrase(
        "serve", "--port", 0, "--threads", 1, "--vocabulary", argument, check=False
    )
    assert completed.returncode == 1 and message in completed.stderr
