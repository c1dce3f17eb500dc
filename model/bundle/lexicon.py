"""The part of a model that is counted from the corpus, not learnt by gradient descent."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from keyphrase.model.arrays import Array
from keyphrase.model.bundle.languages import read_languages, write_languages
from keyphrase.model.bundle.manifest import PHRASE_TABLE_FILE, VOCABULARY_FILE
from keyphrase.model.bundle.phrase_table import NO_TOPIC, PhraseTable
from keyphrase.model.bundle.vocabulary import MAX_PHRASE_WORDS, TokenVocabulary
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.rules import Language
from keyphrase.model.text.splitting import Splitter

_JSON_FIELDS = ("topics", "max_phrase_words", "prune_spans", "classified_topics", "topic_languages")


@dataclass(frozen=True)
class Lexicon:
    vocabulary: TokenVocabulary
    table: PhraseTable
    topics: list[str]  # each topic's most frequent spelling; id 0 is the empty string
    max_phrase_words: int = MAX_PHRASE_WORDS
    prune_spans: bool = False
    # The topic model scores this many leading topics; None means all.
    classified_topics: int | None = None
    languages: tuple[Language, ...] = (ENGLISH,)
    # Each topic's space-separated language codes; None if all topics have the same language.
    topic_languages: list[str] | None = None

    @cached_property
    def splitters(self) -> dict[str, Splitter]:
        """A splitter per language code, whose token rows carry this vocabulary's ids and hashes."""
        return {
            language.code: Splitter(language, self.vocabulary.pack_id_and_hash)
            for language in self.languages
        }

    def find_language(self, code: str | None) -> Language | None:
        """Return the rules for the language `code`, or None if this lexicon does not support it."""
        return next((language for language in self.languages if language.code == code), None)

    def is_topic_in(self, topic: int, language: Language) -> bool:
        """Return True if the topic with id `topic` may be suggested for a text in `language`."""
        return (
            self.topic_languages is None
            or topic == NO_TOPIC
            or language.code in self.topic_languages[topic].split()
        )

    @cached_property
    def topic_counts(self) -> Array:
        """The counts [topics, 3] of each topic, with the columns of `PhraseTable.counts`."""
        counts = np.zeros((len(self.topics), 3), dtype=self.table.counts.dtype)
        counts[self.table.topics] = self.table.counts
        counts[NO_TOPIC] = 0
        return counts

    @cached_property
    def topic_absent_counts(self) -> Array:
        """The number of training papers [topics] that have each topic as an absent label."""
        return (self.topic_counts[:, 0] - self.topic_counts[:, 1]).astype(float)

    @cached_property
    def topic_shares(self) -> Array:
        """Each topic's share [topics] of all absent labels."""
        return np.asarray(self.topic_absent_counts / max(self.topic_absent_counts.sum(), 1))

    def save(self, directory: Path) -> None:
        """Write the vocabulary, phrase table and languages to `directory`."""
        values = {
            "stems": self.vocabulary.stems,
            "spellings": self.vocabulary.spellings,
            "suffix_buckets": self.vocabulary.suffix_buckets,
            **{name: getattr(self, name) for name in _JSON_FIELDS},
        }
        (directory / VOCABULARY_FILE).write_text(json.dumps(values, separators=(",", ":")), "ascii")
        (directory / PHRASE_TABLE_FILE).write_bytes(safetensors.numpy.save(asdict(self.table)))
        write_languages(self.languages, directory)

    @classmethod
    def load(cls, directory: Path) -> Lexicon:
        """Return the lexicon stored in `directory`."""
        values = json.loads((directory / VOCABULARY_FILE).read_bytes())
        # Format 1 stores only `topics`.
        fields = {name: values.pop(name) for name in _JSON_FIELDS if name in values}
        table = PhraseTable(**safetensors.numpy.load_file(directory / PHRASE_TABLE_FILE))
        return cls(TokenVocabulary(**values), table, **fields, languages=read_languages(directory))
