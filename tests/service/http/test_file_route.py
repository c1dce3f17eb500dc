"""POST /keyphrases/file, on a real server."""

import gzip
import json
import time
from base64 import b64decode

import psutil
import pytest
from foreign import GERMAN
from literature import generate_ecology_csv, parse_table
from processes import get_status_and_code, read_metric, run_keyphrase, start_server, wait_until
from samples import PAPERS, RIS, SERIALISERS, format_delimited
from thesaurus import ABSTRACT, TITLE, write_vocabulary

PATH, EVENTS = "/keyphrases/file", {"Accept": "application/x-ndjson"}


def generate_long_csv(paper_count):
    return "title,abstract\n" + f"Owls,{'Barn owls hunt voles at night. ' * 100}\n" * paper_count


@pytest.fixture(scope="module")
def limited_client(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    limits = "--max-records", 5000, "--max-unpacked-bytes", 16_000_000, "--max-characters", 5000
    arguments = "--threads", 1, "--max-files", 1, *limits
    with start_server(*arguments, KEYPHRASE_API_KEY="sesame", TMPDIR=str(scratch)) as client:
        client.headers["Authorization"], client.scratch = "Bearer sesame", scratch
        yield client


def is_cleaned_up(client):
    is_clean = not any(client.scratch.glob("keyphrase-*"))
    return is_clean and not psutil.Process(client.process.pid).children()


def test_the_response_equals_the_output_of_generate(client, tmp_path):
    (source := tmp_path / "in.ris").write_text(RIS)
    run_keyphrase("generate", source, "-o", tmp_path / "out.ris", "--top-k", 2, "--threads", 1)
    raw = client.post(PATH, params={"top_k": 2}, content=RIS)
    files = {"file": ("../é x.ris.gz", gzip.compress(RIS.encode()))}
    form = client.post(PATH, data={"top_k": "2"}, files=files)
    assert raw.content == form.content == (tmp_path / "out.ris").read_bytes() != RIS.encode()
    assert form.headers["Content-Disposition"].endswith("''%C3%A9%20x-keyphrases.ris")
    assert form.headers["X-Keyphrase-Records"] == "2"


@pytest.mark.system
@pytest.mark.parametrize("kind", SERIALISERS)
def test_every_format_is_returned_with_keyphrases(client, kind):
    response = client.post(PATH, content=SERIALISERS[kind](PAPERS)).raise_for_status()
    assert response.headers["X-Keyphrase-Errors"] == "0"
    again = client.post(PATH, params={"format": "csv"}, content=response.content)
    assert b"Graph cuts" in again.raise_for_status().content


def test_events_give_progress_and_then_the_file_and_its_report(client):
    files = [
        ("file", ("a.csv", generate_ecology_csv())),
        ("file", ("b.csv", generate_long_csv(150))),
    ]
    files.append(("thesaurus", ("t.txt", "label\treplace by\nred fox\tVulpes vulpes\n")))
    *steps, last = map(json.loads, client.post(PATH, files=files, headers=EVENTS).iter_lines())
    assert steps[-1] == {"done": 232, "records": 232}
    assert len(parse_table(b64decode(last["file"]))) == last["records"] == 232
    assert "<li>Vulpes vulpes: 20</li>" in last["report"]


def test_an_invalid_record_gets_an_error_and_the_others_succeed(limited_client):
    response = limited_client.post(
        PATH, content=f"title,abstract\nOwls,They hunt.\nLong,{'a ' * 3000}\n"
    )
    valid, invalid = parse_table(response.content)
    assert valid["keyphrase_model"] and "--max-characters" in invalid["keyphrase_note"]
    assert response.headers["X-Keyphrase-Errors"] == "1"


@pytest.mark.parametrize(
    ("content", "query", "expected", "cause"),
    [
        (b"", {}, (422, "empty_input"), "send a file"),
        (b"\x89PNG" + bytes(99), {}, (422, "invalid_request"), "export the records"),
        (gzip.compress(b"title\nOwls\n")[:-9], {}, (422, "invalid_request"), "cannot read"),
        (RIS, {"encoding": "idna"}, (422, "invalid_request"), "cannot read"),
        (RIS, {"colour": "red"}, (422, "invalid_request"), "unknown field"),
        ("title,abstract\na,b", {"only_empty": 1}, (422, "invalid_request"), "needs `into`"),
        ("title,abstract\n" + "a,b\n" * 5001, {}, (413, "too_large"), "--max-records"),
        (gzip.compress(bytes(17_000_000), 1), {}, (413, "too_large"), "--max-unpacked-bytes"),
    ],
    ids=range(8),
)
def test_a_rejection_names_its_cause(limited_client, content, query, expected, cause):
    response = limited_client.post(PATH, params=query, content=content, headers=EVENTS)
    assert get_status_and_code(response) == expected
    assert cause in response.json()["error"]["message"]
    assert is_cleaned_up(limited_client)


def test_a_vocabulary_is_selected_by_name_and_never_by_path(limited_client, tmp_path):
    query = {"vocabulary": str(write_vocabulary(tmp_path))}
    response = limited_client.post(PATH, params=query, content=RIS, headers=EVENTS)
    assert get_status_and_code(response) == (422, "invalid_request")
    assert "vocabulary" in response.json()["error"]["message"]
    assert is_cleaned_up(limited_client)


def test_options_are_parameters_in_record_errors_and_input_text_is_unchanged(client):
    content = "title,abstract\nCafé,Müller's crème brûlée.\n".encode() + b"Owls,Jos\xe9\n"
    query = {"name": "a--into.csv", "encoding": "utf-8", "format": "jsonl"}
    response = client.post(PATH, params=query, content=content)
    message = json.loads(response.content.splitlines()[1])["error"]["message"]
    assert message.startswith("a--into.csv, line 3") and message.endswith("`encoding`")
    assert json.loads(response.headers["X-Keyphrase-Notices"]) == [message]


def test_an_error_from_a_writer_names_the_parameter_and_its_value(client):
    response = client.post(PATH, params={"into": "TY"}, content=RIS)
    assert get_status_and_code(response) == (422, "invalid_request")
    assert response.json()["error"]["message"].startswith("`into=TY` cannot name a field")


def test_json_in_events_has_no_scores_unless_requested(client):
    query = {"format": "jsonl"}
    *_, last = client.post(PATH, params=query, content=RIS, headers=EVENTS).iter_lines()
    expected = client.post(PATH, params=query, content=RIS).content
    assert b64decode(json.loads(last)["file"]) == expected and b'"score":null' in expected


def test_retagging_uses_the_requests_language_and_vocabulary(tmp_path):
    rows = [("title", "abstract"), (TITLE, ABSTRACT), (GERMAN.title, GERMAN.abstract)]
    vocabulary, query = write_vocabulary(tmp_path), {"language": "en", "vocabulary": "health"}
    with start_server("--threads", 1, "--vocabulary", f"health={vocabulary}") as client:
        tagged = client.post(PATH, params=query | {"top_k": 9}, content=format_delimited(rows, ","))
        edited = tagged.content.replace(b"Aspirin; ", b"Aspirin; typed; ", 1)
        retagged = client.post(PATH, params=query | {"top_k": 1}, content=edited).content
    english, german = (row["keyphrase_note"] for row in parse_table(retagged))
    assert english.endswith(": typed") and english.count("Was in") == 1
    assert "Was in" not in german
    (source := tmp_path / "in.csv").write_bytes(edited)
    arguments = "--language", "en", "--vocabulary", vocabulary, "--top-k", 1, "--threads", 1
    run_keyphrase("generate", source, "-o", tmp_path / "out.csv", *arguments)
    assert retagged == (tmp_path / "out.csv").read_bytes()


def test_the_route_requires_the_api_key(limited_client):
    response = limited_client.post(PATH, content=RIS, headers={"Authorization": ""})
    assert get_status_and_code(response) == (401, "unauthorized")


def test_a_job_shares_the_queue_and_stops_when_its_client_disconnects(limited_client):
    before = read_metric(limited_client, "keyphrase_documents_total")
    with limited_client.stream(
        "POST", PATH, content=generate_long_csv(4000), headers=EVENTS
    ) as response:
        lines = response.iter_lines()
        assert json.loads(next(lines))["records"] == 4000
        assert read_metric(limited_client, "keyphrase_queue_characters", size="large") > 0
        assert get_status_and_code(limited_client.post(PATH, content=RIS)) == (429, "overloaded")
        assert limited_client.post("/keyphrases", json={"title": "Graph cuts"}).is_success
        lines.close()
    wait_until(
        lambda: read_metric(limited_client, "keyphrase_refusals_total", reason="client_left")
    )
    assert (
        is_cleaned_up(limited_client)
        and read_metric(limited_client, "keyphrase_queue_characters") == 0
    )
    assert read_metric(limited_client, "keyphrase_documents_total") - before < 2000
    assert "voles" not in limited_client.log.read_text()


@pytest.mark.system
def test_progress_renews_the_deadline_and_shutdown_ends_the_events_with_an_error():
    with start_server("--threads", 1, "--timeout", 4, "--shutdown-timeout", 0) as client:
        with client.stream(
            "POST", PATH, content=generate_long_csv(5000), headers=EVENTS
        ) as response:
            lines = map(json.loads, response.iter_lines())
            deadline = time.monotonic() + 4
            assert next(line for line in lines if time.monotonic() > deadline)["done"]
            client.process.terminate()
            *_, last = lines
        assert last["error"]["code"] == "shutting_down"
