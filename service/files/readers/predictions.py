"""Read another system's predictions: one line per paper, with `;` between phrases."""

from pathlib import Path

from keyphrase.model.encoding import open_bytes
from keyphrase.model.errors import KeyphraseError
from keyphrase.service.payloads import parse_json_object


def read_predictions(path: Path, paper_count: int) -> list[list[str]]:
    """Return a list of phrases per line of `path`, which must have `paper_count` lines.

    A blank line is a paper with no predictions. JSON lines from `keyphrase generate` are accepted.
    """
    with open_bytes(path) as file:
        lines, predictions = file.readlines(), []
    for line_number, line in enumerate(lines, start=1):
        try:
            text = line.decode("utf-8-sig").strip()
            predictions.append(
                _parse_result_line(line) if text.startswith('{"') else text.split(";")
            )
        except (ValueError, KeyError, TypeError) as error:
            message = f"{path}, line {line_number}: not a list of phrases ({error})"
            raise KeyphraseError(message) from error
    while len(predictions) > paper_count and predictions[-1] == [""]:
        predictions.pop()
    if len(predictions) != paper_count:
        raise KeyphraseError(
            f"{path} has {len(predictions):,} lines, but there are {paper_count:,} papers"
        )
    return predictions


def _parse_result_line(line: bytes) -> list[str]:
    """Return the present and absent phrases in a JSON `line` from `keyphrase generate`."""
    result = parse_json_object(line)
    phrases = [] if "error" in result else result["present"] + result["absent"]
    return [str(phrase["text"]) for phrase in phrases]
