"""Real Spark, with two executors in separate processes, all on the loopback address."""

import gzip
import json
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from papers import generate_synthetic_papers
from processes import KEYPHRASE, ROOT, build_environment
from thesaurus import write_vocabulary

from keyphrase.model import Options
from keyphrase.model.bundle.manifest import SHIPPED

pytestmark = pytest.mark.system
MANUAL_PAGE = (ROOT / "docs" / "spark.md").read_text()
PAPERS = generate_synthetic_papers(200, seed=6)
TABLE = pa.table(
    {
        "id": pa.array(range(201), pa.int32()),
        "title": [*(paper.title for paper in PAPERS), None],
        "abstract": [*(paper.abstract for paper in PAPERS), None],
        "open.access": [{"fee": Decimal("1.50"), "years": [2020]}] * 201,
    }
)


@pytest.fixture
def cluster(tmp_path):
    """The variables for `spark-submit`, and a directory `papers` of four Parquet files."""
    (tmp_path / "papers").mkdir()
    for start in range(0, len(TABLE), 51):
        pq.write_table(TABLE.slice(start, 51), tmp_path / "papers" / f"{start}.parquet")
    (tmp_path / "spark-defaults.conf").write_text(
        "spark.driver.bindAddress 127.0.0.1\nspark.driver.host 127.0.0.1\nspark.ui.enabled false\n"
        "spark.scheduler.minRegisteredResourcesRatio 1\nspark.cores.max 2\n"
    )
    # The executors' work directories are created in SPARK_HOME, so use a temporary one.
    (spark_directory := tmp_path / "spark").mkdir()
    for name in ("bin", "jars", "python"):
        (spark_directory / name).symlink_to(Path(pyspark.__file__).with_name(name))
    return build_environment(
        PATH=f"{KEYPHRASE.parent}:{spark_directory / 'bin'}:{build_environment()['PATH']}",
        MASTER="local-cluster[2,1,1024]",
        SPARK_HOME=str(spark_directory),
        SPARK_CONF_DIR=str(tmp_path),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_DIRS=str(tmp_path),
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
    )


def run_shell(command, directory, variables):
    options = {"cwd": directory, "env": variables, "capture_output": True, "text": True}
    completed = subprocess.run(["bash", "-ec", command], **options, timeout=900)
    assert completed.returncode == 0, completed.stdout[-5000:] + completed.stderr[-5000:]
    return completed.stdout


def write_openalex(directory):
    for number, part in enumerate((PAPERS[:100], PAPERS[100:])):
        (day := directory / f"updated_date=2024-01-0{number + 1}").mkdir(parents=True)
        with gzip.open(day / "part_000.gz", "wt") as file:
            for offset, paper in enumerate(part):
                index = {}
                for position, word in enumerate(paper.abstract.split()):
                    index.setdefault(word, []).append(position)
                work = {"id": f"W{100 * number + offset:03}", "title": paper.title, "topics": []}
                print(json.dumps(work | {"abstract_inverted_index": index}), file=file)
    (directory / "manifest").write_text('{\n"entries": []\n}')


def test_the_manuals_job_runs_as_written_on_executors_with_nothing_installed(
    cluster, tmp_path, shipped
):
    (tmp_path / "tag.py").write_text(re.search(r"```python\n(.*?)```", MANUAL_PAGE, re.S)[1])
    for name in ("model", "service", "training"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("pyproject.toml", "uv.lock", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    cluster["PYSPARK_PYTHON"] = str(tmp_path / "bare" / "bin" / "python")
    commands = re.search(r"```sh\n(.*?)```", MANUAL_PAGE, re.S)[1]
    run_shell(commands, tmp_path, cluster)
    expected = shipped.tag(TABLE, details=True)
    tagged = pq.read_table(tmp_path / "tagged").sort_by("id")
    assert tagged.schema.types == expected.schema.types
    assert tagged.to_pylist() == expected.to_pylist()

    write_openalex(tmp_path / "works")
    submit = commands[commands.index("PYTHONPATH=packages spark-submit") :]
    run_shell(
        submit.replace("parquet papers tagged", "openalex works from-openalex"), tmp_path, cluster
    )
    works = pq.read_table(tmp_path / "from-openalex").sort_by("id")
    assert works["present_keys"].to_pylist() == expected["present_keys"].to_pylist()[:200]


JOB = """
import json, os, shutil, signal, sys
import psutil, pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import SparkSession
from keyphrase.model import InputError, Options, load

spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 10)
papers = spark.read.parquet("papers").repartition(8)
model = load("mine", device="cpu", threads=2)
schema = model.tag(papers, Options(scores=True)).schema
shutil.rmtree("mine")  # so the executors can have only the copy that was sent

def tag_and_report(batches):
    from keyphrase.model.workers import launch

    task = TaskContext.get()
    for batch in batches:
        model.tag(batch)
        [worker] = launch._SHARED_WORKERS.values()
        seen = {
            "pid": os.getpid(),
            "engine": id(worker),
            "children": len(psutil.Process().children()),
            "gpu": [os.environ["CUDA_VISIBLE_DEVICES"], *task.resources()["gpu"].addresses],
        }
        yield pa.record_batch({"seen": [json.dumps(seen)]})

def die_once(batches):
    for number, batch in enumerate(batches):
        task = TaskContext.get()
        if (task.partitionId(), task.attemptNumber(), number) == (3, 0, 2):
            open(KILLED, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        yield batch

KILLED = os.path.abspath("killed")
seen = papers.select("title").mapInArrow(tag_and_report, "seen string").collect()
tagged = model.tag(papers, Options(scores=True)).drop("open.access")
tagged.mapInArrow(die_once, tagged.schema).write.parquet("tagged")
try:
    model.tag(papers.select("id"))
except InputError as error:
    refusal = str(error)
report = {"seen": [json.loads(row.seen) for row in seen], "refusal": refusal}
json.dump(report | {"schema": schema.simpleString()}, open("report.json", "w"))
spark.stop()
"""


def test_a_users_bundle_loads_once_per_worker_and_a_killed_worker_loses_no_row(
    cluster, tmp_path, shipped
):
    (tmp_path / "job.py").write_text(JOB)
    shutil.copytree(SHIPPED, tmp_path / "mine")
    (discovery_script := tmp_path / "gpus.sh").write_text("""#!/bin/sh
echo '{"name": "gpu", "addresses": ["7"]}'""")
    discovery_script.chmod(0o755)
    gpus = " ".join(
        f"--conf spark.{setting}"
        for setting in (
            f"worker.resource.gpu.discoveryScript={discovery_script}",
            *(f"{part}.resource.gpu.amount=1" for part in ("worker", "executor", "task")),
        )
    )
    cluster.pop("CUDA_VISIBLE_DEVICES", None)
    run_shell(f'spark-submit --master "$MASTER" {gpus} job.py', tmp_path, cluster)
    report = json.loads((tmp_path / "report.json").read_text())

    observations = report["seen"]
    assert len(observations) > 8
    assert (
        len({observation["pid"] for observation in observations})
        == len({(observation["pid"], observation["engine"]) for observation in observations})
        == 2
    )
    assert all(
        (observation["children"], observation["gpu"]) == (0, ["7", "7"])
        for observation in observations
    )
    assert report["refusal"].startswith("no column is named title or abstract")
    assert report["schema"].endswith(
        "open.access:struct<fee:decimal(3,2),years:array<bigint>>,present:array<string>,"
        "absent:array<string>,error:string,present_scores:array<double>,absent_scores:array<double>>"
    )
    assert (tmp_path / "killed").exists()
    tagged = pq.read_table(tmp_path / "tagged").sort_by("id")
    expected = shipped.tag(TABLE.drop_columns("open.access"), Options(scores=True))
    assert tagged.to_pylist() == expected.to_pylist()


WITH_VOCABULARY = """
import os
from pyspark.sql import SparkSession
from keyphrase.model import Model, Options

spark = SparkSession.builder.getOrCreate()
papers = spark.createDataFrame([("Aspirin after a heart attack",)], ["title"])
tagged = Model().tag(papers, Options(top_k=2, vocabulary="health.ttl"))
os.remove("health.ttl")
print("subjects:", sorted(tagged.first().subject_labels))
"""


def test_a_vocabulary_is_sent_to_the_executors(cluster, tmp_path):
    write_vocabulary(tmp_path)
    (tmp_path / "job.py").write_text(WITH_VOCABULARY)
    printed = run_shell('spark-submit --master "$MASTER" job.py', tmp_path, cluster)
    assert "subjects: ['Aspirin', 'Myocardial Infarction']" in printed
