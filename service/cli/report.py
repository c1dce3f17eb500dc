"""`keyphrase report`"""

import gc
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from keyphrase.model import KeyphraseError, Options, load
from keyphrase.model.atomic import check_writable
from keyphrase.model.encoding import get_format_suffix
from keyphrase.model.schema import Device
from keyphrase.service.cli import options as shared
from keyphrase.service.cli import process
from keyphrase.service.cli.output import format_flag
from keyphrase.service.files.records import list_input_files, read_records
from keyphrase.service.files.writers.destination import check_output_path, open_output
from keyphrase.service.jobs.generation import GenerationRun, stream_results

_EXAMPLE_OUTPUTS = "report.html, topics.csv, thesaurus.txt or network.json"


@click.command()
@click.argument("files", nargs=-1, required=True, type=shared.INPUT_PATH)
@click.option(
    "--output",
    "-o",
    "outputs",
    type=shared.FILE,
    multiple=True,
    required=True,
    help=f"Such as {_EXAMPLE_OUTPUTS}; may be repeated.",
)
@click.option("--thesaurus", type=shared.EXISTING_FILE, help="Corrections to the merged names.")
@shared.language
@shared.label_column
@shared.input_options
@shared.engine_options
def report(
    files: tuple[Path, ...],
    outputs: tuple[Path, ...],
    thesaurus: Path | None,
    language: str | None,
    model: Path | None,
    device: Device,
    threads: int | None,
    gpu_memory: int,
    **input_options: Any,
) -> None:
    """Write a collection's topics, their trends and their map.

    FILES are files or directories; - is standard input.
    """
    # These are slow to import, and no other command needs them.
    from keyphrase.service.jobs.build_report import RENDERER_BY_SUFFIX, ReportJob
    from keyphrase.service.report.names.thesaurus import Thesaurus

    inputs = [file for path in files for file in list_input_files(path)]
    for output in outputs:
        if get_format_suffix(output) not in RENDERER_BY_SUFFIX:
            raise KeyphraseError(
                f"{output}: unknown suffix; expected a name such as {_EXAMPLE_OUTPUTS}"
            )
        check_output_path(output, [*inputs, *filter(None, [thesaurus])])
        check_writable(output)
    options, read_options = Options(language=language), shared.create_read_options(**input_options)
    corrections = Thesaurus.read(thesaurus, read_options) if thesaurus else None
    process.install_sigterm_handler()
    with load(model, device, threads, gpu_memory) as loaded_model:
        process.reduce_gc_frequency()
        run = GenerationRun(partial(stream_results, loaded_model), format_flag, sys.stderr.isatty())
        job = ReportJob(loaded_model.thresholds.min_merged_absent_score, corrections)
        job.add_records(run, read_records(files, read_options), options)
    gc.disable()  # rendering allocates many objects, and no reference cycles
    if run.error_count < run.record_count or not run.error_count:
        for output in outputs:
            content = job.render_report(get_format_suffix(output))
            with open_output(output) as out:
                out.write(content)
    if run.error_count:
        summary = f"{run.error_count:,} of {run.record_count:,} records have errors"
        raise KeyphraseError(f"{summary}, and are omitted; the first is at {run.first_error}")
