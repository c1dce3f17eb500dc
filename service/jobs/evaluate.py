"""Score a model, a vocabulary's subjects or a file of predictions against labelled papers."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from keyphrase.model import KeyphraseError, Model, Options, Paper
from keyphrase.model.errors import Option
from keyphrase.model.schema import check_language
from keyphrase.service.files.readers.predictions import read_predictions
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.files.records import read_labelled_papers
from keyphrase.training.evaluation.metrics import evaluate_model, evaluate_predictions


def evaluate_file(
    gold: Path,
    read_options: ReadOptions,
    load_model: Callable[[], Model],
    predictions: Path | None = None,
    vocabulary: Path | None = None,
    language: str | None = None,
) -> dict[str, object]:
    """Return the names of the system and the data set, and the metrics on the papers in `gold`.

    The system is the file `predictions`, the subjects of `vocabulary`, or else the model that
    `load_model` returns. `language` is that of the papers; by default it is detected.
    """
    columns = replace(read_options.columns, labels_are_subjects=bool(vocabulary))
    papers = list(read_labelled_papers([gold], replace(read_options, columns=columns)))
    check_language(language)
    if vocabulary and predictions:
        raise KeyphraseError(
            t"{Option('predictions')} are keyphrases, and cannot be used with "
            t"{Option('vocabulary')}"
        )
    if predictions:
        phrase_lists, system = read_predictions(predictions, len(papers)), str(predictions)
        metrics = evaluate_predictions(papers, phrase_lists, language=language)
    else:
        with load_model() as model:
            if vocabulary:
                metrics = _evaluate_vocabulary(
                    papers, model, vocabulary, language, read_options.notify
                )
            else:
                metrics = evaluate_model(papers, model.generate_many, language)
        system = str(vocabulary or model.manifest.name)
    return {"system": system, "set": gold.name.partition(".")[0], **metrics}


def _evaluate_vocabulary(
    papers: list[Paper],
    model: Model,
    vocabulary: Path,
    language: str | None,
    notify: Callable[[str], None],
) -> dict[str, float]:
    """Return the metrics of the subjects from `vocabulary`, on the `papers` that have subjects."""
    # These are slow to import, and the other evaluations do not need them.
    from keyphrase.model.subjects.loader import open_vocabulary
    from keyphrase.service.jobs.subject_labels import resolve_subject_labels
    from keyphrase.training.evaluation.subjects import evaluate_subjects

    concepts = open_vocabulary(vocabulary).list_concepts()
    records, skipped_count, _ = resolve_subject_labels(papers, concepts, notify)
    gold_ids = [{concepts[index].id for index in indices} for _, indices in records]
    options = Options(language=language, vocabulary=vocabulary, subjects_only=True)
    metrics = evaluate_subjects(
        [paper for paper, _ in records], gold_ids, model.generate_many, options
    )
    return {"documents": len(records), "skipped": skipped_count, **metrics}
