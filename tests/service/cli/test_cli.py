import json
import subprocess
import sys

import onnxruntime
import pytest
from papers import generate_synthetic_papers, write_papers
from processes import run_keyphrase

from keyphrase.service.cli.main import expand_file_lists


@pytest.fixture
def papers(tmp_path):
    return write_papers(tmp_path / "papers.jsonl", generate_synthetic_papers(300, seed=10))


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_generate_writes_one_line_per_paper_in_order(papers, tmp_path):
    run_keyphrase("generate", papers, papers, "-o", tmp_path / "out.jsonl")
    lines = parse_json_lines((tmp_path / "out.jsonl").read_text())
    assert [(record["id"], record["title"]) for record in lines] == [
        (record["id"], record["title"]) for record in parse_json_lines(papers.read_text())
    ] * 2
    assert all(line["present"] for line in lines)


def test_an_invalid_record_gets_an_error_line_and_processing_continues():
    text = '{"id": "a"}\nnot json\n{"id": 7, "title": "Graph cuts \\ud800"}\n'
    process = run_keyphrase("generate", "-", input=text, check=False)
    empty, malformed, valid = parse_json_lines(process.stdout)
    assert (empty["id"], empty["error"]["code"]) == ("a", "empty_input")
    assert "line 2: not valid JSON" in malformed["error"]["message"]
    assert (valid["id"], valid["title"], "present" in valid) == (7, "Graph cuts \ud800", True)
    assert process.returncode == 1
    assert "2 of 3 records have errors" in process.stderr


def test_generate_never_overwrites_its_input(papers):
    before = papers.read_bytes()
    assert "is an input" in run_keyphrase("generate", papers, "-o", papers, check=False).stderr
    assert papers.read_bytes() == before


def test_evaluating_a_model_equals_evaluating_its_output(papers, tiny_bundle, tmp_path):
    run_keyphrase("generate", papers, "--model", tiny_bundle, "-o", tmp_path / "out.jsonl")
    direct, from_file = (
        json.loads(run_keyphrase("evaluate", papers, *arguments, "--json").stdout)
        for arguments in (("--model", tiny_bundle), ("--predictions", tmp_path / "out.jsonl"))
    )
    assert (direct["set"], direct["documents"]) == ("papers", 300)
    assert direct["present_F1@M"] == from_file["present_F1@M"] > 80
    assert direct["absent_F1@M"] == from_file["absent_F1@M"] > 80
    assert direct["present_default_F1@5"] == from_file["present_F1@5"]


def test_serving_and_evaluating_load_no_torch(papers):
    script = (
        "import sys, keyphrase.service.http.server, keyphrase.service.cli.main as cli;"
        f"cli.app(['evaluate', {str(papers)!r}], standalone_mode=False);"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split()[-1] == b"False"


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="GPU build"
)
def test_cuda_is_rejected_with_the_reason():
    process = run_keyphrase("serve", "--device", "cuda", check=False)
    assert process.returncode == 1
    assert "no CUDA provider" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["generate"], "give either files"),
        (["generate", "--title", " "], "both missing or empty"),
        (["generate", "--title", "a", "--min-score", "2"], "between 0 and 1"),
        (["generate", "--title", "a", "--model", "nowhere"], "not a model bundle"),
        (
            ["generate", "--title", "a", "--only-empty", "--format", "csv"],
            "--only-empty needs --into",
        ),
        (["evaluate", "nowhere.jsonl"], "cannot read nowhere.jsonl"),
    ],
)
def test_a_usage_error_prints_one_line_with_its_cause(arguments, cause):
    process = run_keyphrase(*arguments, check=False)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert cause in process.stderr


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train r --train a b c --out o", "train r --train a --train b --train c --out o"),
        ("train --out o --train a r", "train --out o --train a r"),
    ],
)
def test_a_wildcard_can_follow_train(command, expected):
    assert expand_file_lists(command.split()) == expected.split()
