import io
import json

import pytest

from keyphrase.model import Result
from keyphrase.model.schema import AbsentPhrase, PresentPhrase
from keyphrase.model.text.matching import compute_phrase_key
from keyphrase.service.files.readers.source import ReadOptions, Source
from keyphrase.service.files.records import read_source
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.report.collection import Collection


@pytest.fixture
def make_results():
    """Build results from each record's fields `present`, `absent` and `language`, with no model."""

    def make_results(content, name="papers.jsonl"):
        if not isinstance(content, str):
            titled = (
                {"title": f"Paper {n}", "abstract": ""} | record for n, record in enumerate(content)
            )
            content = "\n".join(map(json.dumps, titled))
        for record in read_source(Source(name, io.BytesIO(content.encode()), ReadOptions(), True)):
            fields = record.entry.fields
            present = [
                PresentPhrase(text, compute_phrase_key(text), [], 0.5)
                for text in fields.get("present", ())
            ]
            absent = [
                AbsentPhrase(text, compute_phrase_key(text), score)
                for text, score in fields.get("absent", {}).items()
            ]
            language = fields.get("language", "en")
            yield RecordResult(record, Result(present, absent, None, [], "model", language))

    return make_results


@pytest.fixture
def build_collection(make_results):
    def build_collection(*files):
        collection = Collection(min_absent_score=0.2)
        for file in files:
            collection.add(make_results(*file) if isinstance(file, tuple) else make_results(file))
        return collection

    return build_collection
