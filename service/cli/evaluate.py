"""`keyphrase evaluate`"""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from keyphrase.model import load
from keyphrase.model.schema import Device
from keyphrase.service.cli import options as shared
from keyphrase.service.cli.output import format_metrics


@click.command()
@click.argument("gold", type=shared.PATH)
@click.option(
    "--predictions",
    type=shared.PATH,
    help="Score this file instead of a model: one line per paper, with ; between phrases.",
)
@shared.vocabulary
@shared.language
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@shared.label_column
@shared.input_options
@shared.engine_options
def evaluate(
    gold: Path,
    predictions: Path | None,
    vocabulary: Path | None,
    language: str | None,
    as_json: bool,
    model: Path | None,
    device: Device,
    threads: int | None,
    gpu_memory: int,
    **input_options: Any,
) -> None:
    """Score a model or a file of predictions under the published protocol, or score subjects.

    GOLD contains labelled papers, in any format that generate reads.
    """
    from keyphrase.service.jobs.evaluate import evaluate_file  # slow to import

    read_options = shared.create_read_options(**input_options)
    load_model = partial(load, model, device, threads, gpu_memory)
    metrics = evaluate_file(gold, read_options, load_model, predictions, vocabulary, language)
    print(json.dumps(metrics) if as_json else format_metrics(metrics))
