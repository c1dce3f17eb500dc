"""`keyphrase generate`"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from keyphrase.model import KeyphraseError, Model, Options
from keyphrase.model.schema import Device
from keyphrase.service.cli import options as shared
from keyphrase.service.cli import process
from keyphrase.service.cli.output import format_flag, print_notice
from keyphrase.service.files.formats.registry import FORMATS, WRITABLE_FORMATS, select_output_format
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.files.records import list_input_files, make_inline_record, read_records
from keyphrase.service.files.writers.destination import check_output_path, open_output
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.jobs.generation import GenerationRun, stream_results
from keyphrase.service.jobs.tag_records import TagJob, TagRequest


@click.command()
@click.argument("files", nargs=-1, type=shared.INPUT_PATH)
@click.option("--output", "-o", type=shared.FILE)
@shared.define_format_option("--format", WRITABLE_FORMATS, "By default, from the output's suffix.")
@click.option("--title", help="One paper's title, instead of files.")
@click.option("--abstract", help="One paper's abstract.")
@click.option("--top-k", type=click.IntRange(1), help="The maximum number of phrases of each kind.")
@click.option("--min-score", type=float, help="Omit phrases with a lower score.")
@shared.define_flag("--scores", "Include scores.")
@click.option("--exclude", multiple=True, help="A phrase never to return; may be repeated.")
@shared.language
@shared.vocabulary
@shared.label_language
@shared.source_code
@shared.define_flag("--subjects-only", "Omit the phrases, which is faster.")
@shared.define_flag("--no-absent", "Omit absent phrases.")
@click.option("--into", metavar="COLUMN", help="Add the phrases to this column.")
@shared.define_flag("--only-empty", "Add phrases only to records that have no keywords.")
@shared.define_flag("--all-absent", "Also add absent phrases with low scores.")
@shared.define_flag("--merge-names", "Give a topic one name across all the papers.")
@click.option("--thesaurus", type=shared.EXISTING_FILE, help="Merge names, with these corrections.")
@shared.id_column
@shared.input_options
@shared.engine_options
def generate(
    files: tuple[Path, ...],
    output: Path | None,
    format: str | None,
    title: str | None,
    abstract: str | None,
    top_k: int | None,
    min_score: float | None,
    scores: bool,
    exclude: tuple[str, ...],
    language: str | None,
    vocabulary: Path | None,
    label_language: str | None,
    source_code: str | None,
    subjects_only: bool,
    no_absent: bool,
    into: str | None,
    only_empty: bool,
    all_absent: bool,
    merge_names: bool,
    thesaurus: Path | None,
    model: Path | None,
    device: Device,
    threads: int | None,
    gpu_memory: int,
    **input_options: Any,
) -> None:
    """Write each paper's keyphrases, in order, and with a vocabulary its subjects.

    FILES are files or directories; - is standard input.
    """
    if bool(files) == (title is not None or abstract is not None):
        raise KeyphraseError("give either files, or --title and --abstract")
    output = None if str(output) == "-" else output
    subject_options = vocabulary, label_language, subjects_only
    options = Options(top_k, min_score, scores, exclude, language, *subject_options)
    inputs = [file for path in files for file in list_input_files(path)]
    check_output_path(output, inputs + (list_input_files(vocabulary) if vocabulary else []))
    check_output_path(output, [thesaurus] if thesaurus else [])
    read_options = shared.create_read_options(**input_options)
    merge = _create_name_merger(thesaurus, read_options) if merge_names or thesaurus else None
    argument_records = [] if files else [make_inline_record(title or "", abstract or "")]
    records = chain(argument_records, read_records(files, read_options))
    process.install_sigterm_handler()
    with Model(model, device, threads if files else 1, gpu_memory) as loaded_model:
        loaded_model.launch_workers()
        # Reading one record rejects an invalid input early, and its format may set the output's.
        head = list(islice(records, 1))
        source, records = head[0].entry.source if head else None, chain(head, records)
        file_format = FORMATS[format] if format else select_output_format(output, source)
        source_code, checksum = _identify_vocabulary(vocabulary, source_code)
        shows_progress = sys.stderr.isatty() and (bool(output) or not sys.stdout.isatty())
        run = GenerationRun(partial(stream_results, loaded_model), format_flag, shows_progress)
        request = TagRequest(
            file_format, options, source_code, into, only_empty, all_absent, no_absent
        )
        job = TagJob(run, request, loaded_model.thresholds.min_merged_absent_score)
        loaded_model.start()
        process.reduce_gc_frequency()
        if output and file_format.name == "jsonl" and not merge and _can_resume(inputs, output):
            input_settings = read_options.columns, read_options.encoding, read_options.format
            fingerprint = loaded_model.name, checksum, options, no_absent, input_settings
            job.write_resumably(records, output, inputs, fingerprint, print_notice)
        else:
            with open_output(output) as out:
                results = job.generate_results(records)
                job.write_results(merge(results) if merge else results, out)
    if run.error_count:
        summary = (
            f"{run.error_count:,} of {run.record_count:,} records have errors; the first is at "
        )
        raise KeyphraseError(summary * (run.record_count > 1) + run.first_error)


def _can_resume(inputs: list[Path], output: Path) -> bool:
    """Return True if `inputs` and `output` are regular files, not pipes or devices."""
    is_output_regular = output.is_file() or not output.exists()
    return bool(inputs) and all(path.is_file() for path in inputs) and is_output_regular


def _identify_vocabulary(path: Path | None, source_code: str | None) -> tuple[str | None, str]:
    """Return the source code (by default its manifest's) and checksum of the vocabulary `path`."""
    if path is None:
        if source_code:
            raise KeyphraseError("--source-code needs --vocabulary")
        return None, ""
    from keyphrase.model.subjects.loader import open_vocabulary  # slow to import

    manifest = open_vocabulary(path).manifest
    return source_code or manifest.source_code, manifest.checksum


def _create_name_merger(
    thesaurus_path: Path | None, read_options: ReadOptions
) -> Callable[[Iterator[RecordResult]], Iterator[RecordResult]]:
    """Return a function that gives a topic one name in all results, as the thesaurus corrects."""
    # These are slow to import, and most runs do not need them.
    from keyphrase.service.report.names.thesaurus import Thesaurus
    from keyphrase.service.report.renaming import apply_topic_names

    thesaurus = Thesaurus.read(thesaurus_path, read_options) if thesaurus_path else None
    return partial(apply_topic_names, thesaurus=thesaurus)
