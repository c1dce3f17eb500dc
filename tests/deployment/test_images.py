"""The Dockerfile's images, built and run by buildah in a chroot, which needs root but no engine.

A minimal Debian with conda-forge's Python replaces the base image, so no registry is needed.
The build uses the host's CA certificates and PIP_* variables.
"""

import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
from papers import generate_synthetic_papers, write_papers
from processes import KEYPHRASE, ROOT, find_free_port, is_responding, run_in_background, wait_until

pytestmark = pytest.mark.images
DOCKERFILE = ROOT / "docker" / "Dockerfile"
PIP_VARIABLES = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
CERTIFICATES_PATH = "/etc/host-certificates.pem"
PROJECT_OWNER_ID = 1000  # the default of RUN_AS in docker-compose.yml


class Buildah:
    def __init__(self, directory):
        storage = "--root", directory / "images", "--runroot", directory / "run"
        storage += "--storage-driver", "vfs"
        self.command = "env", "BUILDAH_ISOLATION=chroot", "buildah", *map(str, storage)

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *map(str, arguments)], text=True).strip()

    @contextmanager
    def create_container(self, tag, target, *options):
        """Build the Dockerfile's `target` as `tag`, and yield a container of that image."""
        options += "--format=docker", "--pull-never", f"--target={target}", f"--tag={tag}"
        self("build", *options, "--file", DOCKERFILE, ROOT)
        name = self("from", "--pull-never", tag)
        try:
            yield Container(self, name)
        finally:
            self("rm", name)
            self("rmi", tag)


class Container:
    def __init__(self, buildah, name):
        self._run_prefix, self._name = (*buildah.command, "run"), name
        self.config = json.loads(buildah("inspect", name))["Docker"]["config"]

    def build_command(self, arguments, *options):
        return [*self._run_prefix, *options, self._name, "--", *map(str, arguments)]

    def run_command(self, arguments, *options):
        command = self.build_command(arguments, *options)
        return subprocess.run(command, capture_output=True, text=True)


def create_root_filesystem(root, python_version):
    """Install Debian in `root`, with `python` and `pip` in /usr/local/bin as in the base image."""
    micromamba = "micromamba", "create", "--yes", "--always-copy", "--channel=conda-forge"
    prefix = "--prefix", root / "opt" / "python", "--relocate-prefix", "/opt/python"
    for command in (
        ["debootstrap", "--variant=minbase", "bookworm", root],
        [*micromamba, *prefix, f"python={python_version}"],
        ["chroot", root, "/opt/python/bin/python", "-m", "venv", "/usr/local"],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    for unused_directory in ("var/cache/apt", "var/lib/apt/lists", "dev"):
        shutil.rmtree(root / unused_directory)
    certificates = PIP_VARIABLES.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
    shutil.copy(certificates, f"{root}{CERTIFICATES_PATH}")


@pytest.fixture(scope="module")
def buildah():
    assert os.geteuid() == 0, "debootstrap and chroot need root"
    base_tag, python_version = re.match(
        r"FROM (python:(\d+\.\d+)\S+)", DOCKERFILE.read_text()
    ).groups()
    with tempfile.TemporaryDirectory() as directory:
        buildah, root = Buildah(Path(directory)), Path(directory, "system")
        create_root_filesystem(root, python_version)
        variables = PIP_VARIABLES | dict.fromkeys(("PIP_CERT", "SSL_CERT_FILE"), CERTIFICATES_PATH)
        variables["PATH"] = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        base = buildah("from", "scratch")
        buildah("add", "--quiet", base, root, "/")
        buildah("config", *(f"--env={name}={value}" for name, value in variables.items()), base)
        buildah("commit", "--quiet", "--rm", "--format=docker", base, base_tag)
        yield buildah


@pytest.fixture(scope="module")
def cpu_image(buildah):
    with buildah.create_container("cpu", "serve", "--build-arg=RUNTIME=onnxruntime") as container:
        yield container


@contextmanager
def start_server(container, *options):
    """Yield a client, the buildah options that set the server's address, and its process."""
    port = find_free_port()
    address = "--env=KEYPHRASE_HOST=127.0.0.1", f"--env=KEYPHRASE_PORT={port}"
    command = container.build_command(container.config["Cmd"], *address, *options)
    with run_in_background(command) as (process, log):

        def is_ready():
            assert process.poll() is None, log.read_text()
            return is_responding(f"http://127.0.0.1:{port}/ready")

        wait_until(is_ready)
        descendants = psutil.Process(process.pid).children(recursive=True)
        [server] = [child for child in descendants if child.name() == "keyphrase"]
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
                yield client, address, server
        finally:
            server.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0, log.read_text()


def test_the_cpu_image_serves_as_a_non_root_user_and_passes_its_health_check(cpu_image):
    check_type, *health_check = cpu_image.config["Healthcheck"]["Test"]
    assert check_type == "CMD"
    assert "KEYPHRASE_HOST=0.0.0.0" in cpu_image.config["Env"]
    with start_server(cpu_image) as (client, address, server):
        assert set(server.uids()) == {65534}
        response = client.post("/keyphrases", json={"title": "Graph cuts for image segmentation"})
        assert "image segmentation" in [phrase["text"] for phrase in response.json()["present"]]
        assert cpu_image.run_command(health_check, *address).returncode == 0
    assert cpu_image.run_command(health_check, *address).returncode == 1


def test_the_training_image_trains_and_exports_a_bundle_that_the_serving_image_serves(
    buildah, cpu_image, tmp_path
):
    (project := tmp_path / "project").mkdir()
    bundles = shutil.copytree(ROOT / "bundles", project / "bundles", ignore=lambda _, names: names)
    write_papers(project / "train.jsonl", generate_synthetic_papers(1000, seed=1))
    write_papers(project / "valid.jsonl", generate_synthetic_papers(50, seed=3))
    for directory in (project, bundles):
        os.chown(directory, PROJECT_OWNER_ID, PROJECT_OWNER_ID)
    compose_options = (
        f"--user={PROJECT_OWNER_ID}:{PROJECT_OWNER_ID}",
        f"--volume={project}:/project",
        "--workingdir=/project",
    )
    with buildah.create_container("train", "train") as image:
        for command in (
            "train tiny --train train.jsonl --valid valid.jsonl --out runs/tiny --threads 1",
            "export runs/tiny bundles/mine",
        ):
            arguments = [*image.config["Entrypoint"], *command.split()]
            completed = image.run_command(arguments, *compose_options)
            assert completed.returncode == 0, completed.stderr
        # PyTorch calls this before it dispatches to Triton, which the image could not run.
        code = "from torch._native.triton_utils import check_native_jit_disabled as c; print(c())"
        assert image.run_command(["python", "-c", code]).stdout == "True\n"
    bundle_options = f"--volume={bundles}:/bundles:ro", "--env=KEYPHRASE_MODEL=/bundles/mine"
    with start_server(cpu_image, *bundle_options) as (client, _, _):
        assert client.get("/model").json()["recipe"]["name"] == "tiny"


def test_the_gpu_image_has_the_locked_libraries_and_rejects_cuda_without_a_driver(buildah):
    export_command = KEYPHRASE.with_name("uv"), "export", "--frozen", "--only-group=gpu"
    requirements = subprocess.check_output(export_command, cwd=ROOT, text=True)
    runtime_pattern = re.compile(r"(?m)^((?:nvidia-|onnxruntime)\S*)==(\S+)")
    locked = set(runtime_pattern.findall(requirements))  # for all platforms
    with buildah.create_container("gpu", "serve") as image:
        frozen = image.run_command(["uv", "pip", "freeze", "--python=/opt/keyphrase"]).stdout
        installed = dict(runtime_pattern.findall(frozen))
        assert installed.keys() == {name for name, _ in locked} >= {"onnxruntime-gpu"}
        assert installed.items() <= locked
        rejected = image.run_command(image.config["Cmd"], "--env=KEYPHRASE_DEVICE=cuda")
        buildah_message = r"(?m)^(subprocess exited with|Error: exit) status 1\n"
        lines = re.sub(buildah_message, "", rejected.stderr).splitlines()
        assert (rejected.returncode, rejected.stdout, len(lines)) == (1, "", 1), rejected.stderr
        assert lines[0].startswith("keyphrase: cannot use CUDA: there is no NVIDIA driver")
        with start_server(image) as (client, _, _):
            assert client.get("/model").json()["device"] == "cpu"
