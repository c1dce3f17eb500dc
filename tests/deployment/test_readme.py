"""Every command and code sample in the README, as written.

pip and make run with `--dry-run`; `test_installation.py` tests their installations.
"""

import csv
import json
import os
import re
import subprocess
import sys

import pytest
from papers import generate_synthetic_papers
from processes import (
    KEYPHRASE,
    ROOT,
    build_environment,
    find_free_port,
    is_responding,
    run_in_background,
    wait_until,
)
from samples import BIBTEX

pytestmark = pytest.mark.system
README = (ROOT / "README.md").read_text()


def find_code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def test_the_commands_run(checkout, client):
    with (checkout / "scopus.csv").open("w", newline="") as file:
        rows = (
            [paper.title, paper.abstract, "", "; ".join(paper.keyphrases)]
            for paper in generate_synthetic_papers(40, 1)
        )
        csv.writer(file).writerows(
            [["Title", "Abstract", "Author Keywords", "Index Keywords"], *rows]
        )
    terms = {label for paper in generate_synthetic_papers(40, 1) for label in paper.keyphrases}
    (checkout / "terms.txt").write_text("\n".join(sorted(terms)))
    (checkout / "library.bib").write_text(BIBTEX, "utf-8")
    port, path = find_free_port(), f"{KEYPHRASE.parent}{os.pathsep}{os.environ['PATH']}"
    variables = build_environment(PATH=path, MAKEFLAGS="n", no_proxy="localhost")
    variables |= {"UV_TOOL_DIR": str(checkout / "tools"), "UV_TOOL_BIN_DIR": str(checkout / "bin")}
    options = {"cwd": checkout, "env": variables | {"KEYPHRASE_PORT": str(port)}}
    for command in re.findall(r"(?m)^\S.*(?:\n .*)*", "".join(find_code_blocks("sh"))):
        if command == "keyphrase serve":
            with run_in_background(command.split(), **options):
                wait_until(lambda: is_responding(f"http://127.0.0.1:{port}/ready"))
        else:
            command = command.replace(":8000/", f":{client.base_url.port}/")
            command = command.replace("pip install", "pip install --dry-run")
            output = subprocess.check_output(command, shell=True, text=True, **options)
            if command.startswith("curl"):
                response_text = json.dumps(json.loads(output))
                expected_fields = re.findall(
                    r'"(?:text|key|model)": "[^"]*"', find_code_blocks("json")[0]
                )
                assert all(field in response_text for field in expected_fields)
    assert {"results.xlsx", "filled.csv", "tagged.bib", "my-model", "subjects.csv", "my-terms"} <= {
        path.name for path in checkout.iterdir()
    }


def test_the_python_sample_runs():
    [code] = find_code_blocks("python")
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed in ("Graph cuts\n", "image segmentation\n")
