"""Replace the phrases in results with the names of their topics."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from keyphrase.model import Result
from keyphrase.model.bundle.languages import get_shipped_language
from keyphrase.model.schema import AbsentPhrase, PresentPhrase
from keyphrase.model.text.matching import compute_phrase_key
from keyphrase.service.files.spool import spool_items
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.report.collection import Collection, normalise_phrase_case
from keyphrase.service.report.names.thesaurus import Thesaurus


def apply_topic_names(
    results: Iterable[RecordResult], thesaurus: Thesaurus | None
) -> Iterator[RecordResult]:
    """Yield `results` with each phrase replaced by its topic's name, corrected by `thesaurus`.

    The results are spooled to disk first, since the last paper may change a name.
    """
    collection = Collection(min_absent_score=0)
    with spool_items(collection.iter_added(results)) as replayed:
        names, cached_key = collection.resolve_names(thesaurus), cache(compute_phrase_key)
        for record, result in replayed:
            if isinstance(result, Result):
                texts = (phrase.text for phrase in result.present + result.absent)
                phrase_names = {
                    text: names.get(normalise_phrase_case(text, record.paper)) for text in texts
                }
                make_key, seen = (
                    partial(cached_key, language=get_shipped_language(result.language)),
                    set[str](),
                )
                present = _rename_phrases(result.present, phrase_names, make_key, seen)
                result = replace(
                    result,
                    present=present,
                    absent=_rename_phrases(result.absent, phrase_names, make_key, seen),
                )
            yield RecordResult(record, result)


def _rename_phrases[Phrase: (PresentPhrase, AbsentPhrase)](
    phrases: list[Phrase],
    names: dict[str, str | None],
    make_key: Callable[[str], str],
    seen: set[str],
) -> list[Phrase]:
    """Return `phrases` renamed by `names`, with keys from `make_key`.

    A phrase is dropped if it has no name, or if its name is already in `seen`, which is updated.
    """
    renamed = []
    for phrase in phrases:
        if (name := names[phrase.text]) and name not in seen:
            seen.add(name)
            is_same = name.lower() == phrase.text.lower()
            renamed.append(
                replace(phrase, text=name, key=phrase.key if is_same else make_key(name))
            )
    return renamed
