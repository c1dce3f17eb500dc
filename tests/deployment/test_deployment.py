"""The Dockerfile's lint, compose and nginx, with the real programs but no Docker engine."""

import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import httpx
import pytest
from processes import (
    KEYPHRASE,
    ROOT,
    find_free_port,
    is_responding,
    read_metric,
    run_in_background,
    start_server,
    wait_until,
)

from keyphrase.service.http.settings import Settings

pytestmark = pytest.mark.system


def test_hadolint_passes():
    subprocess.run([KEYPHRASE.with_name("hadolint"), "docker/Dockerfile"], cwd=ROOT, check=True)


def load_services(*overrides):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    files = [f"--file={name}" for name in ("docker-compose.yml", *overrides)]
    options = "--env-file", os.devnull, "--profile", "train", "config", "--format", "json"
    return json.loads(subprocess.check_output([*compose, *files, *options], cwd=ROOT))["services"]


def test_compose_runs_on_cuda_read_only_and_on_loopback_only():
    services = load_services()
    for name in ("keyphrase", "train"):
        assert services[name]["environment"]["KEYPHRASE_DEVICE"] == "cuda"
        [device] = services[name]["deploy"]["resources"]["reservations"]["devices"]
        assert (device["driver"], device["capabilities"]) == ("nvidia", ["gpu"])
    assert all(service["read_only"] for service in services.values())
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3
    settings = {f"KEYPHRASE_{field.name.upper()}" for field in fields(Settings)}
    assert settings - set(services["keyphrase"]["environment"]) == {
        "KEYPHRASE_HOST",
        "KEYPHRASE_PORT",
    }
    for name in ("prometheus", "grafana"):
        volumes = services[name]["volumes"]
        bind_sources = [volume["source"] for volume in volumes if volume["type"] == "bind"]
        assert all(map(os.path.isfile, bind_sources))


def test_compose_passes_a_key_only_when_there_is_one(monkeypatch):
    monkeypatch.delenv("KEYPHRASE_API_KEY", raising=False)
    assert (
        load_services()["keyphrase"]["environment"]["KEYPHRASE_API_KEY"] is None
    )  # None leaves it unset
    monkeypatch.setenv("KEYPHRASE_API_KEY", "sesame")
    assert load_services()["keyphrase"]["environment"]["KEYPHRASE_API_KEY"] == "sesame"


def test_the_bundles_directory_is_tracked_and_compose_never_creates_it():
    [volume] = load_services()["keyphrase"]["volumes"]
    assert not volume["bind"].get("create_host_path", True)
    assert subprocess.check_output(["git", "ls-files", volume["source"]], cwd=ROOT)


def test_the_override_needs_no_gpu():
    service = load_services("docker-compose.cpu.yml")["keyphrase"]
    assert not service.get("deploy")
    assert service["environment"]["KEYPHRASE_DEVICE"] == "cpu"
    assert service["build"]["args"] == {"RUNTIME": "onnxruntime"}


def test_two_replicas_behind_nginx_lose_no_request_while_one_restarts(tmp_path):
    proxy_port, ports = find_free_port(), [find_free_port(), find_free_port()]
    site = (ROOT / "docker" / "nginx.conf").read_text()
    for configured_port, port in zip((8000, 8001, 8002), (proxy_port, *ports), strict=True):
        site = site.replace(f":{configured_port}", f":{port}")
    temp_paths = (
        f"{n}_temp_path {n};" for n in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; pid pid; events {{}} http {{ access_log off; {' '.join(temp_paths)} {site} }}"
    )
    nginx_path = shutil.which("nginx") or "/usr/sbin/nginx"
    url, stop = f"http://127.0.0.1:{proxy_port}", threading.Event()

    def send_until_stopped(client_index):
        body = {"title": "Graph cuts", "keyphrases": [f"client {client_index}"]}
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            while not stop.is_set():
                result = client.post("/keyphrases/score", json=body).raise_for_status().json()
                assert result["keyphrases"][0]["text"] == f"client {client_index}"

    with (
        run_in_background([nginx_path, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]),
        start_server("--threads", 1, "--port", ports[0]),
        ThreadPoolExecutor(16) as threads,
    ):
        wait_until(lambda: is_responding(f"{url}/ready"))
        clients = [threads.submit(send_until_stopped, client_index) for client_index in range(16)]
        try:
            for _ in range(3):
                with start_server("--threads", 1, "--port", ports[1]) as replica:
                    wait_until(lambda: read_metric(replica, "keyphrase_documents_total") > 100)
        finally:
            stop.set()
            for client in clients:
                client.result()
