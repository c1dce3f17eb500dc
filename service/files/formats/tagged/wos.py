"""Web of Science plain text. It has no note tag, and other readers reject unknown tags."""

import re
from collections.abc import Iterable
from typing import IO

from keyphrase.service.files.formats.tagged.dialect import Dialect
from keyphrase.service.files.formats.tagged.grouping import Tags
from keyphrase.service.files.writers.results import RecordResult, WriteOptions
from keyphrase.service.files.writers.text_output import TextOutput

_WOS = Dialect(
    signature=r"(?:.*\n){0,10}?(?:FN .*\n\s*VR \d|PT \w *\n)",
    tags=Tags(re.compile(r"([A-Z][A-Z0-9])(?=\s|$)"), "PT", "ER", ("TI",), ("FN", "VR", "EF")),
    template="{} {}",
    keyword_tag="DE",
    note_tag=None,
    prose_tags=("TI", "AB"),
    list_tags=("AU", "AF", "BA", "BF", "BE", "CA", "GP", "C1", "CR"),
    has_one_keyword_line=True,
)
_FILE_LINE = re.compile(r"(?<![^\r\n])(?:FN .*|VR .*|EF[ \r]*)(?:\n|\Z)")
matches_format, read = _WOS.matches_format, _WOS.read


def write(results: Iterable[RecordResult], output_file: IO[bytes], options: WriteOptions) -> None:
    """Write `results` to `output_file`, adding keywords according to `options`.

    Several inputs share one header and one EF footer, because other readers stop at the first.
    """
    output, footer = TextOutput(output_file, options.format), ""
    for record_result in results:
        output.begin_entry(entry := record_result.record.entry)
        before = _FILE_LINE.sub("", entry.before) if footer else entry.before
        output.write(before + _WOS.insert_keywords(record_result, output, options))
        if entry.source.is_only_input:
            output.write(entry.after)
        else:
            output.write(_FILE_LINE.sub("", entry.after))
            footer = entry.source.newline + "EF" + entry.source.newline
    output.write(footer)
