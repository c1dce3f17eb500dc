"""The prepared corpus: labelled papers, tokenised once into flat files that are memory-mapped."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import batched, count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from keyphrase.model.arrays import Array, Hashes, Ints, pad_rows
from keyphrase.model.bundle.languages import read_languages, write_languages
from keyphrase.model.bundle.vocabulary import MAX_PHRASE_WORDS, hash_phrases, hash_stem
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.rules import Language
from keyphrase.model.schema import Paper
from keyphrase.model.text.cleaning import clean_text
from keyphrase.model.text.splitting import START
from keyphrase.model.text.tokens import get_splitter, stem_phrase, tokenise
from keyphrase.model.text.words import PUNCTUATION
from keyphrase.training.data.languages import detect_language

FORMAT_VERSION = 1
_PARENTHESES = re.compile(r"\([^()]*\)")
_CHUNK_PAPERS = 1000
_STEMS_FILE, _SPELLINGS_FILE = "stems.json", "label_spellings.jsonl"
_COLUMN_TYPES = {
    "tokens": "<i4",
    "flags": "<u2",
    "token_bounds": "<i8",
    "labels": "<i4",
    "label_hashes": "<u8",
    "label_bounds": "<i8",
    "stem_hashes": "<u8",
    "label_languages": "u1",
}


class Corpus:
    """The memory-mapped columns in `directory`. A paper is identified by its index."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.tokens: Ints = self._map_column("tokens")  # [tokens] indices into the stems
        self.flags: Ints = self._map_column("flags")  # [tokens]
        self.token_bounds: Ints = self._map_column("token_bounds")  # [papers + 1]
        self.label_hashes: Hashes = self._map_column("label_hashes")  # [labels]
        labels = self._map_column("labels")  # [labels, words] indices into the stems
        self.labels: Ints = labels.reshape(len(self.label_hashes), -1 if len(labels) else 1)
        self.label_bounds: Ints = self._map_column("label_bounds")  # [papers + 1]
        self.stem_hashes: Hashes = self._map_column("stem_hashes")  # [stems]

    def __reduce__(self) -> tuple[type[Corpus], tuple[Path]]:
        return Corpus, (self._directory,)  # another process maps the files itself

    def __len__(self) -> int:
        return len(self.token_bounds) - 1

    def get_token_slice(self, paper_index: int) -> slice:
        """Return the slice of `tokens` and `flags` for the paper at `paper_index`."""
        return slice(self.token_bounds[paper_index], self.token_bounds[paper_index + 1])

    def get_label_slice(self, paper_index: int) -> slice:
        """Return the slice of the label columns for the paper at `paper_index`."""
        return slice(self.label_bounds[paper_index], self.label_bounds[paper_index + 1])

    def pad_papers(self, paper_indices: Iterable[int]) -> tuple[Hashes, Ints]:
        """Return the stem hashes and the flags at `paper_indices`, both [papers, tokens]."""
        texts = [self.get_token_slice(index) for index in paper_indices]
        flags = pad_rows([self.flags[text] for text in texts], PUNCTUATION)
        return self.stem_hashes[pad_rows([self.tokens[text] for text in texts])], flags

    def read_stems(self) -> list[str]:
        """Return every distinct stem. Index 0 is padding."""
        return list(json.loads((self._directory / _STEMS_FILE).read_bytes()))

    def read_languages(self) -> tuple[Language, ...]:
        """Return the languages that the papers were tokenised in."""
        return read_languages(self._directory)

    @property
    def label_languages(self) -> Ints:
        """[labels] indices into the languages. An older, English-only corpus lacks this file."""
        return self._map_column("label_languages")

    def read_label_spellings(self) -> Iterator[str]:
        """Yield the original spelling of every label, in order."""
        with (self._directory / _SPELLINGS_FILE).open("rb") as chunks:
            for chunk in chunks:
                yield from json.loads(chunk)

    def _map_column(self, name: str) -> Array:
        """Return the column `name` as a read-only, memory-mapped array."""
        path, dtype = self._directory / f"{name}.bin", _COLUMN_TYPES[name]
        is_empty = not path.stat().st_size  # an empty file cannot be mapped
        return np.zeros(0, dtype) if is_empty else np.asarray(np.memmap(path, dtype, "r"))


class _Chunk(NamedTuple):
    """Tokenised papers, whose `tokens` and `labels` index this chunk's `stems`."""

    stems: list[str]
    stem_hashes: Hashes
    tokens: Ints
    flags: Ints
    token_ends: Ints  # [papers]
    labels: Ints
    label_spellings: list[str]
    label_languages: Ints
    label_ends: Ints  # [papers]


def prepare_corpus(
    papers: Iterable[Paper],
    max_tokens: int,
    worker_count: int,
    directory: Path,
    max_words: int = MAX_PHRASE_WORDS,
    languages: Sequence[Language] = (ENGLISH,),
) -> Corpus:
    """Tokenise `papers` in `worker_count` processes, write them to `directory`, and open them.

    Texts are truncated to `max_tokens`, and labels of more than `max_words` are dropped. Only the
    distinct stems are kept in memory.
    """
    directory.mkdir(parents=True, exist_ok=True)
    write_languages(languages, directory)
    jobs = (
        delayed(_tokenise_chunk)(chunk, max_tokens, max_words, languages)
        for chunk in batched(papers, _CHUNK_PAPERS, strict=False)
    )
    stem_ids, token_count, label_count = _create_stem_ids(), 0, 0
    with ExitStack() as stack:
        files = {n: stack.enter_context((directory / f"{n}.bin").open("wb")) for n in _COLUMN_TYPES}
        spellings = stack.enter_context((directory / _SPELLINGS_FILE).open("w", encoding="ascii"))

        def append_columns(**columns: Array) -> None:
            for name, values in columns.items():
                files[name].write(values.astype(_COLUMN_TYPES[name]).tobytes())

        append_columns(token_bounds=np.zeros(1), label_bounds=np.zeros(1), stem_hashes=np.zeros(1))
        for chunk in Parallel(n_jobs=worker_count, return_as="generator", batch_size=1)(jobs):
            previous_stem_count = len(stem_ids)
            global_ids = np.array([stem_ids[stem] for stem in chunk.stems])
            append_columns(
                tokens=global_ids[chunk.tokens],
                flags=chunk.flags,
                token_bounds=token_count + chunk.token_ends,
                labels=global_ids[chunk.labels],
                label_hashes=hash_phrases(chunk.stem_hashes[chunk.labels]),
                label_languages=chunk.label_languages,
                label_bounds=label_count + chunk.label_ends,
                stem_hashes=chunk.stem_hashes[global_ids >= previous_stem_count],
            )
            print(json.dumps(chunk.label_spellings), file=spellings)
            token_count += len(chunk.tokens)
            label_count += len(chunk.labels)
    (directory / _STEMS_FILE).write_text(json.dumps(list(stem_ids)), "ascii")
    return Corpus(directory)


def _create_stem_ids() -> dict[str, int]:
    """Return a mapping that assigns each new stem the next id. The id 0 is padding."""
    return defaultdict(count(1).__next__, {"": 0})


def _tokenise_chunk(
    papers: Iterable[Paper], max_tokens: int, max_words: int, languages: Sequence[Language]
) -> _Chunk:
    """Return `papers` as a chunk, each tokenised in the most likely of `languages`."""
    stem_ids = _create_stem_ids()
    tokens: list[int] = []
    flags: list[int] = []
    labels: list[list[int]] = []
    spellings: list[str] = []
    token_ends, label_ends, label_languages = [], [], []
    codes = [candidate.code for candidate in languages]
    for paper in papers:
        language = languages[index := codes.index(detect_language(paper, codes))]
        text = tokenise(paper.title, paper.abstract, language)
        tokens += map(stem_ids.__getitem__, text.stems[:max_tokens])
        flags += text.flags[:max_tokens].tolist()
        for stems, spelling in _stem_labels(paper, max_words, language).items():
            labels.append([stem_ids[stem] for stem in stems] + [0] * (max_words - len(stems)))
            spellings.append(spelling)
            label_languages.append(index)
        token_ends.append(len(tokens))
        label_ends.append(len(labels))
    return _Chunk(
        list(stem_ids),
        np.array([0, *map(hash_stem, islice(stem_ids, 1, None))], dtype=np.uint64),
        np.array(tokens, dtype=np.int32),
        np.array(flags, dtype=np.uint16),
        np.array(token_ends),
        np.array(labels, dtype=np.int32).reshape(-1, max_words),
        spellings,
        np.array(label_languages),
        np.array(label_ends),
    )


def _stem_labels(paper: Paper, max_words: int, language: Language) -> dict[tuple[str, ...], str]:
    """Return the spellings, by stems, of the labels of `paper` that have at most `max_words`."""
    texts = (
        _remove_parentheticals(clean_text(label).text).strip(' ,:*"“”')
        for label in paper.keyphrases
    )
    labels = {stem_phrase(text, language): text for text in texts}
    return {stems: text for stems, text in labels.items() if 0 < len(stems) <= max_words}


def _remove_parentheticals(label: str) -> str:
    """Return `label` without any "(ABBREVIATION)". Brackets in a name, as in "Cr(VI)", stay."""
    if "(" not in label:
        return label
    stems, table = get_splitter(ENGLISH).split(label)
    bracket_offsets = {
        offset
        for stem, offset in zip(stems.split(" "), table[:, START], strict=False)
        if stem == "("
    }
    return " ".join(
        _PARENTHESES.sub(lambda m: " " if m.start() in bracket_offsets else m[0], label).split()
    )
