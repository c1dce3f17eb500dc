"""Spark and `keyphrase generate` on the same two cores: parity, fault tolerance and throughput.

Spark has two executors on the loopback address, and reads and writes Parquet. `generate` reads and
writes JSON Lines. Start-up is the time of a small warm-up job, which fills the word caches and
warms the JVM. `generate` restarts for the full job, so the time and the paper count of the warm-up
job are subtracted from it.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import click
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from pyspark.sql import SparkSession

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_FILE
from benchmarks.support.datasets import write_jsonl
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import CPU_CORES, KEYPHRASE_EXECUTABLE, run_pinned
from keyphrase.model import Model
from keyphrase.service.files.records import read_records

type Predictions = list[tuple[int, list[str], list[str]]]  # (id, present, absent) per record
_TWO_CORES = CPU_CORES[:2]
_PARTITION_COUNT = 6


def write_dataset(rows: list[dict[str, Any]], dataset: Path) -> None:
    """Write `rows` as Parquet files in the new directory `dataset`, and to `dataset`.jsonl."""
    dataset.mkdir()
    for index in range(_PARTITION_COUNT):
        table = pa.Table.from_pylist(rows[index::_PARTITION_COUNT])
        pq.write_table(table, dataset / f"{index}.parquet")
    write_jsonl(rows, dataset.with_suffix(".jsonl"))


def run_generate(dataset: Path) -> tuple[float, Predictions]:
    """Run `keyphrase generate` on `dataset`, and return the wall time and the predictions."""
    input_path, output_path = dataset.with_suffix(".jsonl"), dataset.with_suffix(".out.jsonl")
    command = KEYPHRASE_EXECUTABLE, "generate", input_path, "--device", "cpu", "-o", output_path
    seconds = run_pinned(command, _TWO_CORES).seconds
    with output_path.open("rb") as lines:
        return seconds, [
            (
                int(row["id"]),
                [phrase["text"] for phrase in row["present"]],
                [phrase["text"] for phrase in row["absent"]],
            )
            for row in map(json.loads, lines)
        ]


def start_spark(directory: Path) -> SparkSession:
    """Start a local cluster of two executors under `directory`, and return its session."""
    # Executors create their working directories in SPARK_HOME, so it is a temporary one.
    (spark_home := directory / "spark").mkdir()
    for name in ("bin", "jars", "python"):
        (spark_home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    os.environ.update(
        SPARK_HOME=str(spark_home),
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_SCALA_VERSION="2.13",
        PYSPARK_PYTHON=sys.executable,
    )
    settings: dict[str, Any] = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "FATAL",
        "spark.cores.max": 2,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.sql.files.minPartitionNum": _PARTITION_COUNT,
    }
    return SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()


def run_spark_job(spark: SparkSession, dataset: Path) -> tuple[float, Predictions]:
    """Tag `dataset` in `spark`, and return the wall time and the predictions, sorted by id."""
    start_time, output = time.perf_counter(), dataset.with_suffix(".tagged")
    tagged = Model(device="cpu").tag(spark.read.parquet(str(dataset)))
    tagged.write.parquet(str(output), mode="overwrite")
    seconds = time.perf_counter() - start_time
    rows = pq.read_table(output, columns=["id", "present", "absent"]).sort_by("id").to_pylist()
    return seconds, [(row["id"], row["present"], row["absent"]) for row in rows]


def kill_busy_worker(spark: SparkSession, job: Future[Any]) -> None:
    """Kill a busy Python worker of `spark`, chosen among this process's descendants.

    A worker that is killed between tasks fails none, so this repeats until a task has failed or
    `job` is done.
    """
    while not job.done() and not count_failed_tasks(spark):
        if worker := next(filter(is_busy_worker, psutil.Process().children(recursive=True)), None):
            worker.kill()
            wait([job], timeout=3)


def count_failed_tasks(spark: SparkSession) -> int:
    """Return the number of tasks that have failed in all jobs of `spark`."""
    tracker = spark.sparkContext.statusTracker()
    jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup()))
    stages = filter(None, (tracker.getStageInfo(id) for job in jobs for id in job.stageIds))
    return sum(stage.numFailedTasks for stage in stages)


def is_busy_worker(process: psutil.Process) -> bool:
    """Return True if `process` was forked by `pyspark.daemon` and uses over 10% of a core."""
    try:
        is_worker = all("pyspark.daemon" in p.cmdline() for p in (process, *process.parents()[:1]))
        return is_worker and process.cpu_percent(0.2) > 10
    except psutil.NoSuchProcess:
        return False


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--papers", "paper_count", default=50_000, help="Papers to tag; FILES are repeated.")
def main(files: Sequence[Path], paper_count: int) -> None:
    """Compare Spark with `keyphrase generate` on the papers in FILES.

    The exit status is 1 if the predictions differ, or if killing a worker failed no task.
    """
    os.sched_setaffinity(0, _TWO_CORES)
    warm_up_count = paper_count // 10
    valid_papers = (record.paper for record in read_records(files) if not record.error)
    papers = islice(cycle(valid_papers), paper_count + warm_up_count)
    rows = [{"id": id, "title": p.title, "abstract": p.abstract} for id, p in enumerate(papers)]
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(1) as executor:
        warm_up_dataset, dataset = Path(directory, "warm-up"), Path(directory, "full")
        write_dataset(rows[paper_count:], warm_up_dataset)
        write_dataset(rows[:paper_count], dataset)
        cli_startup, _ = run_generate(warm_up_dataset)
        seconds, expected = run_generate(dataset)
        cli_rate = (paper_count - warm_up_count) / (seconds - cli_startup)

        start_time = time.perf_counter()
        with start_spark(Path(directory)) as spark:
            run_spark_job(spark, warm_up_dataset)
            spark_startup = time.perf_counter() - start_time
            seconds, actual = run_spark_job(spark, dataset)
            interrupted_job = executor.submit(run_spark_job, spark, dataset)
            time.sleep(seconds / _PARTITION_COUNT)  # halfway through the first two tasks
            kill_busy_worker(spark, interrupted_job)
            _, actual_after_kill = interrupted_job.result()
            failure_count = count_failed_tasks(spark)
    spark_rate = paper_count / seconds
    core_hours = 1e8 / spark_rate * len(_TWO_CORES) / 3600
    print_header("Measure", "Result")
    print_row("Papers", f"{paper_count:,}")
    print_row("Spark gives `generate`'s results", actual == expected)
    print_row("Tasks that the killed worker failed", failure_count)
    print_row("With it killed, the same results, each record once", actual_after_kill == expected)
    print_row("`generate`: start-up, papers a second", f"{cli_startup:.1f} s, {cli_rate:.0f}")
    print_row("Spark: start-up, papers a second", f"{spark_startup:.1f} s, {spark_rate:.0f}")
    print_row("Spark's rate against `generate`'s", f"{spark_rate / cli_rate:.2f}")
    print_row("Core-hours for 100 million abstracts, estimated", f"{core_hours:.0f}")
    if not (actual == actual_after_kill == expected and failure_count):
        sys.exit(1)


if __name__ == "__main__":
    main()
