"""A text as arrays of token attributes, and as an embedding."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from struct import Struct

import numpy as np

from keyphrase.model.arrays import Array, Floats, Ints
from keyphrase.model.cache import BoundedCache
from keyphrase.model.schema import Paper, Span
from keyphrase.model.subjects import words
from keyphrase.model.subjects.packed import group_values
from keyphrase.model.text.cleaning import CleanText, clean_abstract, clean_title

_TITLE_WEIGHT, _MAX_ABSTRACT_TOKENS = 3, 600
_MAX_TOKEN_CHARACTERS, MAX_CACHED_LANGUAGES = 200, 6
_TOKEN_STRUCT = Struct("<QQi??xx")
_TOKEN_DTYPE = np.dtype(
    {
        "names": ["form", "stem", "vector", "is_content", "has_capitals"],
        "formats": ["<u8", "<u8", "<i4", "?", "?"],
        "itemsize": _TOKEN_STRUCT.size,
    }
)
NO_VECTOR = -1


def has_capitals(token: str) -> bool:
    """Return True if `token` has the case of an abbreviation, as "AIDS", "GPUs" and "mRNA" do."""
    return not token.islower() and sum(map(str.isupper, token)) > 1


def is_in_capitals(text: str) -> bool:
    """Return True if `text` is several words in upper case, so that case carries no meaning."""
    return text.isupper() and " " in text


class WordEncoder:
    """Maps tokens to hashes, flags and English word vectors."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._forms, self._ordinary = arrays["forms"], arrays["ordinary"]
        self._vectors, self._scales = arrays["vectors"], arrays["scales"]
        self.shares = arrays["shares"]  # [words] document frequency, as a fraction
        self.dimensions: int = self._vectors.shape[1]
        self._get_token_cache = lru_cache(MAX_CACHED_LANGUAGES)(
            lambda language: BoundedCache(partial(self._describe_token, language))
        )

    def describe_tokens(self, tokens: Sequence[str], language: str) -> Array:
        """Return a `_TOKEN_DTYPE` array [tokens] with the attributes of `tokens` in `language`."""
        return np.frombuffer(
            b"".join(map(self._get_token_cache(language).__getitem__, tokens)), _TOKEN_DTYPE
        )

    def is_ordinary(self, token: str) -> bool:
        """Return True if lower-cased `token` is an English word: "aids" is, and "dna" is not."""
        return _find_key(self._ordinary, words.hash_text(token.lower())) >= 0

    def get_vectors(self, rows: Ints) -> Floats:
        """Return the dequantised word vectors [rows, dimensions] at the indices `rows`."""
        return np.asarray(self._vectors.take(rows, axis=0) * self._scales[rows, None])

    def _describe_token(self, language: str, token: str) -> bytes:
        """Return the attributes of `token` in `language`, packed as one `_TOKEN_DTYPE` record."""
        token = token[:_MAX_TOKEN_CHARACTERS]
        form, stem = words.compute_form_and_stem(token, language)
        is_capitals = has_capitals(token)
        is_content = form != words.BREAK and (is_capitals or token.lower() not in words.STOP_WORDS)
        key = vector_key = words.hash_text(token if form == words.BREAK else form)
        if language == words.ENGLISH and words.is_acronym(token) and self.is_ordinary(token):
            stem, vector_key = token, words.hash_text(token)  # "AIDS" has nothing to do with "aid"
        has_vector = is_content and language == words.ENGLISH
        row = _find_key(self._forms, vector_key) if has_vector else NO_VECTOR
        stem_key = key if stem == form else words.hash_text(stem)
        return _TOKEN_STRUCT.pack(key, stem_key, row, is_content, is_capitals)


class Text:
    """A paper's tokens: the title, a line break, and the abstract."""

    def __init__(
        self, title: CleanText, abstract: CleanText, language: str, encoder: WordEncoder
    ) -> None:
        self._fields = title, abstract
        self._pieces = [
            words.TOKEN.split(field.text) for field in self._fields
        ]  # separator, token, ...
        self.title_token_count = len(self._pieces[0]) // 2
        self.tokens = [*self._pieces[0][1::2], "\n", *self._pieces[1][1::2]]
        self.language, self.encoder = language, encoder
        field_tokens = [
            [*map(str.lower, pieces[1::2])] if is_in_capitals(field.text) else pieces[1::2]
            for field, pieces in zip(self._fields, self._pieces, strict=True)
        ]
        self.words = encoder.describe_tokens([*field_tokens[0], "\n", *field_tokens[1]], language)
        self.weights = np.ones(len(self.tokens), np.float32)  # [tokens]
        self.weights[: self.title_token_count] = _TITLE_WEIGHT
        # Counts in a full text are scaled to an abstract's length, on which rankers are trained.
        self.scale = min(1.0, _MAX_ABSTRACT_TOKENS / len(self.tokens))

    @staticmethod
    def from_paper(paper: Paper, language: str, encoder: WordEncoder) -> Text:
        """Return the cleaned text of `paper`, tokenised in `language` and encoded by `encoder`."""
        return Text(clean_title(paper.title), clean_abstract(paper.abstract), language, encoder)

    @cached_property
    def vectors(self) -> Floats:
        """Unit embeddings [2, dimensions] of text and title; zero if no word has a vector."""
        indices = (self.words["vector"] >= 0).nonzero()[0]
        rows, inverse = group_values(self.words["vector"][indices])
        weights = self.weights[indices]
        counts = [
            np.bincount(inverse, token_weights, len(rows))
            for token_weights in (weights, weights > 1)
        ]
        return normalise_rows(np.sqrt(counts, dtype=np.float32) @ self.encoder.get_vectors(rows))

    def get_span(self, start_index: int, token_count: int) -> Span:
        """Return the span, in the original text, of `token_count` tokens from `start_index`."""
        is_abstract = start_index > self.title_token_count
        start_index -= (self.title_token_count + 1) * is_abstract
        field = self._fields[is_abstract]
        ends = self._piece_ends[is_abstract]
        start, end = ends[2 * start_index], ends[2 * (start_index + token_count) - 1]
        if field.offsets is not None:
            start, end = field.offsets.item(0, start), field.offsets.item(1, end - 1)
        return Span("abstract" if is_abstract else "title", start, end)

    @cached_property
    def _piece_ends(self) -> list[list[int]]:
        """For the title and the abstract, the end offset of every separator and token."""
        return [list(accumulate(map(len, pieces))) for pieces in self._pieces]


def normalise_rows(vectors: Floats) -> Floats:
    """Return `vectors` with every row scaled to unit length. A zero row stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.asarray(vectors / np.maximum(norms, 1e-9)[:, None])


def _find_key(keys: Array, key: int) -> int:
    """Return the index of `key` in the sorted `keys`, or NO_VECTOR if it is missing."""
    index = int(keys.searchsorted(np.uint64(key)))
    return index if index < len(keys) and keys.item(index) == key else NO_VECTOR
