"""Each fast path gives the same result as the reference implementation."""

import re
from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keyphrase.model import cache
from keyphrase.model.bundle.phrase_table import EMPTY_TABLE
from keyphrase.model.features.spans import group_within_rows
from keyphrase.model.inference.batching import BatchCosts, plan_batches
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.text import boilerplate
from keyphrase.model.text.prefilter import LiteralPrefilter
from keyphrase.model.text.splitting import END, FLAGS, Splitter

PIECES = (
    "non|Multi|e|re|co|use|mail|and|net|C|A|1|é|'s|-|/|.|,|++|#|*|(|)|poly|VI|Cr|E.|coli|free"
    "|will|s'|N,|?|\"|“|”|:|;|sp.|graphs|tetrakis|II|$|\\a|\n| | | | "
)
NOTICES = (
    "©|(c)|(C)|Copyright|Crown |held by|Published by|Licensee|All rights reserved|Elsevier|2020"
    "|This is an open access article|This article is protected by copyright|.| | | "
)


def build_text_strategy(pieces):
    return st.lists(st.sampled_from(pieces.split("|")), max_size=14).map("".join)


SPLITTERS = Splitter(ENGLISH), Splitter(replace(ENGLISH, elisions=frozenset("ce")))


@given(st.lists(build_text_strategy(PIECES), max_size=20), st.sampled_from(SPLITTERS))
def test_cached_chunks_give_the_same_tokens_as_the_whole_text(texts, splitter):
    for text in texts:
        cached, uncached = (
            (stems, table[:, FLAGS : END + 1].tolist())
            for stems, table in (splitter.split(text), splitter.split_uncached(text))
        )
        assert cached == uncached


@given(st.lists(build_text_strategy(NOTICES), max_size=20))
def test_every_notice_contains_a_prefilter_literal(texts):
    text = "\n".join([*texts, "© 2020 Elsevier"])
    notices = list(re.finditer(boilerplate._NOTICE_TO_HOLDER, text))
    assert notices
    for notice in notices:
        assert any(
            literal in notice.string[notice.start() :][:60]
            for literal in boilerplate._NOTICE_LITERALS
        )


def test_prefilter_offsets_are_correct_after_any_character():
    text = "\ud800中😀é© and ©"
    assert LiteralPrefilter(["©", "and"]).find_starts(text) == [4, 6, 10]


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2, 3, 2**40, 2**64 - 1]), st.integers(0, 2))))
def test_grouping_is_exact_even_for_hashes_that_differ_in_their_last_bits(items):
    hashes, rows = np.array(items, dtype=np.uint64).reshape(-1, 2).T
    firsts, counts = group_within_rows(hashes, rows)
    assert firsts.tolist() == [items.index(item) for item in items]
    assert counts.tolist() == [Counter(items)[item] for item in items]


@given(st.sets(st.sampled_from([1, 2, 3, 4, 2**50, 2**50 + 2, 2**63, 2**64 - 2, 2**64 - 1])))
def test_the_phrase_table_distinguishes_hashes_that_share_a_slot(stored):
    hashes = [0, *sorted(stored)]
    table = replace(EMPTY_TABLE, hashes=np.array(hashes, dtype=np.uint64))
    queries = [*range(6), *range(2**50, 2**50 + 4), 2**63, *range(2**64 - 3, 2**64)]
    expected = [hashes.index(query) if query in hashes else 0 for query in queries]
    assert table.find_rows(np.array(queries, dtype=np.uint64)).tolist() == expected


def test_the_phrase_table_finds_only_stored_phrases(source):
    table = source.lexicon.table
    assert table.find_rows(table.hashes[::-1]).tolist() == list(range(len(table.hashes)))[::-1]
    assert not table.find_rows(table.hashes + np.uint64(1)).any()


@given(st.lists(st.integers(1, 120), min_size=1, max_size=8))
def test_batching_has_the_minimum_cost_of_all_partitions(lengths):
    costs = BatchCosts(max_tokens=100, overhead_tokens=15)

    def compute_cost(batches):
        padded = [len(batch) * max(batch) for batch in batches]
        fits = all(
            n <= costs.max_tokens or len(b) == 1 for n, b in zip(padded, batches, strict=True)
        )
        return sum(padded) + costs.overhead_tokens * len(batches) if fits else np.inf

    batches, count = plan_batches(lengths, costs), len(lengths)
    assert sorted(index for batch in batches for index in batch) == list(range(count))
    partitions = (cuts for n in range(count) for cuts in combinations(range(1, count), n))
    plans = ([sorted(lengths)[a:b] for a, b in pairwise((0, *cuts, count))] for cuts in partitions)
    assert compute_cost([[lengths[n] for n in batch] for batch in batches]) == min(
        map(compute_cost, plans)
    )


def test_the_cache_bounds_its_entry_count_and_key_length(monkeypatch):
    monkeypatch.setattr(cache, "_MAX_ENTRIES", 10)
    lengths = cache.BoundedCache(len)
    assert [lengths["x" * n] for n in range(200)] == list(range(200))
    assert 0 < len(lengths) <= 10
    assert max(map(len, lengths)) <= 64


def test_a_full_cache_keeps_its_oldest_entries_and_accepts_new_ones(monkeypatch):
    monkeypatch.setattr(cache, "_MAX_ENTRIES", 100)
    lengths = cache.BoundedCache(len)
    for number in range(1000):
        assert lengths[str(number)] == len(str(number))
    assert {*map(str, range(75)), "999"} <= lengths.keys()
