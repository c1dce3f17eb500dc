"""Map stems to ids, for the networks, and to hashes, for exact comparison."""

import hashlib
import zlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from keyphrase.model.arrays import Hashes, Ints
from keyphrase.model.cache import BoundedCache

PAD, SEPARATOR, TAG, END = range(4)
START = PAD
SPECIAL_TOKENS = ("<pad>", "<;>", "<peos>", "<end>")
FIRST_WORD = len(SPECIAL_TOKENS)
MAX_PHRASE_WORDS = 5  # the default of `Lexicon.max_phrase_words`
Stems = tuple[str, ...]  # a phrase

_BLAKE = hashlib.blake2b(digest_size=8)
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)


class IndexedText(NamedTuple):
    word_ids: Ints  # [tokens]
    hashes: Hashes  # [tokens]
    flags: Ints  # [tokens]


class TokenVocabulary:
    """Token ids: the known stems, then buckets that unknown stems share by suffix.

    The decoder can generate the first `len(spellings)` ids. It copies any other word, whose token
    is `output_size` plus the word's first position in the paper.
    """

    def __init__(self, stems: list[str], spellings: list[str], suffix_buckets: int) -> None:
        self.stems, self.spellings, self.suffix_buckets = stems, spellings, suffix_buckets
        self.size = len(stems) + suffix_buckets
        self.output_size = len(spellings)
        self.ids = dict(zip(stems, range(len(stems)), strict=True))
        digests = b"".join(map(_digest_stem, stems[FIRST_WORD : self.output_size]))
        self.hashes = np.frombuffer(bytes(8 * FIRST_WORD) + digests, "<u8")  # of the output words
        self._packed_by_stem = BoundedCache(self.pack_id_and_hash)

    def index_stems(self, stems: Sequence[str]) -> tuple[Ints, Hashes]:
        """Return the ids and the hashes of `stems`."""
        packed = np.frombuffer(b"".join(map(self._packed_by_stem.__getitem__, stems)), "<u8")
        return unpack_ids_and_hashes(packed.reshape(-1, 2))

    def pack_id_and_hash(self, stem: str) -> bytes:
        """Return the id and the hash of `stem`, as two little-endian 64-bit integers."""
        if (word_id := self.ids.get(stem)) is None:
            suffix = stem[-3:].translate(_DIGITS_TO_ZERO).encode("utf-8", "surrogatepass")
            word_id = len(self.stems) + zlib.crc32(suffix) % self.suffix_buckets
        return word_id.to_bytes(8, "little") + _digest_stem(stem)


def unpack_ids_and_hashes(rows: Ints) -> tuple[Ints, Hashes]:
    """Return the ids and hashes in `rows`, each of which starts with `pack_id_and_hash` bytes."""
    return rows.view("<i8")[:, 0], rows.view("<u8")[:, 1]


def hash_stem(stem: str) -> int:
    """Return the 64-bit hash of `stem`."""
    return int.from_bytes(_digest_stem(stem), "little")


def _digest_stem(stem: str) -> bytes:
    """Return the 8-byte BLAKE2b digest of `stem`."""
    state = _BLAKE.copy()  # faster than constructing a hasher
    state.update(stem.encode("utf-8", "surrogatepass"))
    return state.digest()


def join_hashes(heads: Hashes, tails: Hashes, tail_lengths: Ints) -> Hashes:
    """Return the hashes of the phrases hashed as `heads`, each followed by one of `tails`.

    `tail_lengths` are in words. Zero is the hash of the empty phrase.
    """
    return np.asarray(heads * _get_powers(MAX_PHRASE_WORDS)[0].take(tail_lengths) + tails)


def hash_phrases(word_hashes: Hashes) -> Hashes:
    """Return the phrase hashes [...] of `word_hashes` [..., words], which are padded with zeros."""
    is_word = word_hashes != 0
    exponents = is_word.sum(axis=-1, keepdims=True) - is_word.cumsum(axis=-1)
    return np.asarray((word_hashes * _get_powers(word_hashes.shape[-1])[0][exponents]).sum(axis=-1))


def hash_ranges(word_hashes: Hashes, starts: Ints, ends: Ints) -> Hashes:
    """Return the phrase hashes of the ranges of `word_hashes` from `starts` to `ends` (exclusive).

    The hash is polynomial, so each is computed from two prefix sums.
    """
    powers, inverses = _get_powers(len(word_hashes))
    sums = np.zeros(len(word_hashes) + 1, dtype=np.uint64)
    np.cumsum(word_hashes * inverses[: len(word_hashes)], out=sums[1:])
    return np.asarray((sums[ends] - sums[starts]) * powers[ends - 1])


def _get_powers(count: int) -> Hashes:
    """Return at least `count` powers of the hash base (row 0) and of its inverse (row 1)."""
    return _compute_power_table(count.bit_length())


@cache
def _compute_power_table(bits: int) -> Hashes:
    """Return the powers [2, 2**bits] of the hash base and of its inverse, modulo 2**64."""
    table = np.ones((2, 2**bits), dtype=np.uint64)
    table[0, 1:], table[1, 1:] = _HASH_BASE, pow(int(_HASH_BASE), -1, 2**64)
    return table.cumprod(axis=1)
