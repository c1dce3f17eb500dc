"""Installation by the Makefile, by uv and by the Dockerfile's commands, from a package index."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from processes import KEYPHRASE, ROOT, build_environment, start_server

UV = KEYPHRASE.with_name("uv")
TITLE = "Graph cuts for image segmentation"
DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text().replace("\\\n", "")


@pytest.fixture(autouse=True)
def isolated_imports(monkeypatch):
    """Keep subprocesses from importing the working tree in place of the installed package."""
    monkeypatch.delenv("PYTHONPATH", raising=False)


def list_files(directory):
    """Return the paths of the packages' files, relative to `directory`, without bytecode."""
    return {
        path.relative_to(directory)
        for package in ("model", "service", "training")
        for path in (directory / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def assert_finds_the_phrase(result):
    assert "image segmentation" in [phrase["text"] for phrase in result["present"]]


def test_the_lock_file_refers_only_to_pypi():
    lock_text = (ROOT / "uv.lock").read_text()
    origins = set(re.findall(r'\b(?:registry|url|path|git) = "((?:\w+://)?[^/"]*)', lock_text))
    assert origins == {"https://pypi.org", "https://files.pythonhosted.org"}


@pytest.mark.system
def test_make_installs_with_only_the_system_python(checkout):
    """The system's directories have no uv, and Debian 12's python3 is 3.11."""
    (bin_directory := checkout / "bin").mkdir()
    (bin_directory / "micromamba").symlink_to(shutil.which("micromamba"))
    variables = build_environment(PATH=f"/usr/bin:/bin:{bin_directory}")
    subprocess.run(["make", ".venv/installed"], cwd=checkout, env=variables, check=True)
    with start_server("--threads", 1, command=checkout / ".venv" / "bin" / "keyphrase") as client:
        assert_finds_the_phrase(client.post("/keyphrases", json={"title": TITLE}).json())


@pytest.mark.system
def test_make_explains_a_missing_python_in_one_line(checkout):
    (checkout / ".python-version").write_text("3.99\n")
    variables = build_environment(PATH="/usr/bin:/bin", UV_OFFLINE="1")
    completed = subprocess.run(
        ["make", f"UV={UV}", "serve"], cwd=checkout, env=variables, capture_output=True, text=True
    )
    [message] = [line for line in completed.stderr.splitlines() if not line.startswith("make")]
    assert completed.returncode != 0
    assert message.startswith("Python 3.99 was not found")


@pytest.mark.system
@pytest.mark.parametrize("source_type", ["wheel", "git"])
def test_a_hard_linked_uv_installation_generates(checkout, tmp_path, source_type):
    if source_type == "wheel":
        subprocess.run([UV, "build", "--quiet", "--python", sys.executable, checkout], check=True)
        [source] = (checkout / "dist").glob("*.whl")
    else:
        git = "git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.org"
        for arguments in (["init"], ["add", "."], ["commit", "--quiet", "--message=test"]):
            subprocess.run([*git, *arguments], check=True)
        source = f"git+{checkout.as_uri()}"
    # uv can hard-link only within one file system, so its cache is beside the tool directory.
    variables = build_environment(
        UV_CACHE_DIR=str(tmp_path / "cache"),
        UV_TOOL_DIR=str(tmp_path / "tools"),
        UV_TOOL_BIN_DIR=str(tmp_path / "bin"),
        UV_LINK_MODE="hardlink",
    )
    options = {"cwd": tmp_path, "env": variables}
    subprocess.run([UV, "tool", "install", "-p", sys.executable, source], check=True, **options)
    [package] = tmp_path.glob("tools/*/lib/*/site-packages/keyphrase")
    assert list_files(package) == list_files(checkout)
    assert (package / "model" / "shipped" / "weights-0.safetensors").stat().st_nlink > 1
    shutil.rmtree(checkout)
    command = tmp_path / "bin" / "keyphrase", "generate", "--title", TITLE, "--format", "jsonl"
    assert_finds_the_phrase(json.loads(subprocess.check_output(command, **options)))


@pytest.mark.system
def test_the_dockerfile_commands_install_a_server_without_torch(tmp_path):
    source, bin_directory = tmp_path / "source", tmp_path / "venv" / "bin"
    source.mkdir()
    for line in DOCKERFILE.splitlines():
        for name in line.split()[1:-1] if line.startswith("COPY") else ():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    stage = DOCKERFILE.partition("AS serve")[2]
    variables = build_environment(
        PATH=f"{bin_directory}:{UV.parent}:{os.environ['PATH']}",
        RUNTIME="onnxruntime",
        UV_PROJECT_ENVIRONMENT=str(bin_directory.parent),
    )
    [install_command] = re.findall(r"(?m)^RUN (.*)", stage)
    subprocess.run(install_command, shell=True, cwd=source, env=variables, check=True)
    health_check, [command, *arguments] = map(json.loads, re.findall(r"CMD (\[.*\])", stage))
    assert arguments == ["serve"]
    [package] = bin_directory.parent.glob("lib/*/site-packages/keyphrase")
    assert list_files(package) == list_files(source)
    shutil.rmtree(source)

    assert not any((package.parent / name).exists() for name in ("torch", "pyspark", "pyarrow"))
    with start_server(command=bin_directory / command, cwd=tmp_path) as client:
        variables["KEYPHRASE_PORT"] = str(client.base_url.port)
        assert subprocess.run(health_check, env=variables).returncode == 0
        assert_finds_the_phrase(client.post("/keyphrases", json={"title": TITLE}).json())
    export = subprocess.run([bin_directory / command, "export", ".", "b"], capture_output=True)
    assert b"Install the train extra" in export.stderr
