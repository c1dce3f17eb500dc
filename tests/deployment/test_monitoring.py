"""The committed configuration, rules and dashboard, in a real Prometheus."""

import json
import math
import re
import shutil
import subprocess

import httpx
import pytest
from processes import ROOT, find_free_port, is_responding, run_in_background, wait_until

pytestmark = pytest.mark.system
DOCKER = ROOT / "docker"


@pytest.fixture(scope="module")
def prometheus(client, tmp_path_factory):
    directory, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{find_free_port()}"
    config = (DOCKER / "prometheus.yml").read_text()
    target = f"127.0.0.1:{client.base_url.port}"
    (directory / "prometheus.yml").write_text(config.replace("keyphrase:8000", target))
    shutil.copy(DOCKER / "alerts.yml", directory)
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    with (
        run_in_background(["prometheus", *flags, f"--web.listen-address={address}"], cwd=directory),
        httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False) as api,
    ):
        wait_until(lambda: is_responding(f"http://{address}/-/ready"))
        yield api


def has_finite_value(prometheus, client, query):
    client.post("/keyphrases", json={"title": "Graph cuts"})  # rates need traffic
    body = prometheus.get("/query", params={"query": query}).raise_for_status().json()
    return any(math.isfinite(float(series["value"][1])) for series in body["data"]["result"])


def test_the_documented_query_gives_the_99th_percentile(prometheus, client):
    [query] = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.S)
    wait_until(lambda: has_finite_value(prometheus, client, f"0 < {query} < 60"))


def test_every_query_of_the_dashboard_has_finite_value(prometheus, client):
    panels = json.loads((DOCKER / "grafana" / "keyphrase.json").read_text())["panels"]
    source = (DOCKER / "grafana" / "datasource.yml").read_text()
    assert all(f"uid: {panel['datasource']['uid']}\n" in source for panel in panels)
    for target in (target for panel in panels for target in panel["targets"]):
        query = target["expr"].replace("$__rate_interval", "1m")
        wait_until(lambda query=query: has_finite_value(prometheus, client, query))


def test_the_rules_are_loaded_and_read_series_that_exist(prometheus, client):
    [group] = prometheus.get("/rules").json()["data"]["groups"]
    assert len(group["rules"]) == 5
    for rule in group["rules"]:
        for name in re.findall(r"keyphrase_\w+", rule["query"]):
            wait_until(lambda name=name: has_finite_value(prometheus, client, name))


def test_alerts_fire_only_under_their_conditions():
    subprocess.run(
        ["promtool", "test", "rules", ROOT / "tests" / "deployment" / "alerts_test.yml"], check=True
    )
