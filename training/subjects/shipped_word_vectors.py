"""Train the shipped word vectors, so that a paper's embedding is close to its keywords'."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np
import torch
from torch.nn.functional import embedding_bag, normalize
from tqdm import tqdm

from keyphrase.model.arrays import Array, Floats, NamedArrays
from keyphrase.model.schema import Paper
from keyphrase.model.subjects.candidates.text import is_in_capitals
from keyphrase.model.subjects.words import (
    BREAK,
    STOP_WORDS,
    TOKEN,
    hash_text,
    is_acronym,
    normalise_english_token,
)
from keyphrase.training.systems.guided.sentence_encoder import embed_texts

_TEACHER = "Xenova/all-MiniLM-L6-v2"
_WORD_COUNT, _DIMENSIONS, _TITLE_WEIGHT = 60_000, 128, 3
_EPOCHS, _BATCH_SIZE, _LEARNING_RATE, _LOGIT_SCALE = 3, 1024, 0.01, 16
_RARE_WORD_FREQUENCY = 0.01  # a more frequent word is initialised with a smaller norm
_MIN_LOWER_CASE_COUNT, _MIN_LOWER_CASE_RATIO = 10, 0.05
Bag = tuple[Array, Floats]  # a text's words, and their weights


def train_word_vectors(papers: Sequence[Paper]) -> NamedArrays:
    """Return the arrays that `WordEncoder` reads, trained on `papers` and their keyphrases."""
    spellings = Counter[str]()
    for paper in tqdm(papers, "Counting"):
        fields = paper.title, paper.abstract, *paper.keyphrases
        spellings.update(set(chain.from_iterable(map(_tokenise_text, fields))))
    ordinary = _find_ordinary_words(spellings)

    @cache
    def normalise_token(token: str) -> str:
        """Return the form of `token`. An acronym that spells an ordinary word keeps its case."""
        return (
            token
            if is_acronym(token) and token.lower() in ordinary
            else normalise_english_token(token)
        )

    counts, usual_spellings = Counter[str](), dict[str, str]()
    for token, count in spellings.most_common():
        if (
            normalise_token(token) != BREAK
            and (is_acronym(token) or token.lower() not in STOP_WORDS)
            and not token.isdigit()
        ):
            counts[normalise_token(token)] += count
            usual_spellings.setdefault(normalise_token(token), token)
    forms = sorted((form for form, _ in counts.most_common(_WORD_COUNT)), key=hash_text)
    row_by_form = {form: row for row, form in enumerate(forms)}
    rows = {
        token: row_by_form[normalise_token(token)]
        for token in spellings
        if normalise_token(token) in row_by_form
    }

    def build_bag(title: str, abstract: str = "") -> Bag:
        """Return the word rows of `title` and `abstract`, and the square roots of their counts."""
        tokens = _tokenise_text(title) * (_TITLE_WEIGHT if abstract else 1) + _tokenise_text(
            abstract
        )
        row_counts = Counter(map(rows.get, tokens))
        del row_counts[None]
        return np.array(list(row_counts), np.int32), np.sqrt(
            np.array(list(row_counts.values()), np.float32)
        )

    texts = [build_bag(paper.title, paper.abstract) for paper in tqdm(papers, "Reading")]
    build_keyword_bag = cache(build_bag)
    keywords = [[build_keyword_bag(keyword) for keyword in paper.keyphrases] for paper in papers]
    frequencies = np.array([counts[form] / len(papers) for form in forms], np.float32)
    norms = np.sqrt(_RARE_WORD_FREQUENCY / (_RARE_WORD_FREQUENCY + frequencies))
    initial_vectors = (
        _embed_with_teacher([usual_spellings[form] for form in forms]) * norms[:, None]
    )
    vectors = _train_contrastively(initial_vectors, texts, keywords)
    scales = np.abs(vectors).max(axis=1) / 127
    return {
        "forms": np.array([hash_text(form) for form in forms], np.uint64),
        "vectors": (vectors / scales[:, None]).round().astype(np.int8),
        "scales": scales,
        "shares": frequencies,
        "ordinary": np.sort(np.array([*map(hash_text, ordinary)], np.uint64)),
    }


def _tokenise_text(text: str) -> list[str]:
    """Return the tokens of `text`, in lower case if all of it is in upper case."""
    return TOKEN.findall(text.lower() if is_in_capitals(text) else text)


def _find_ordinary_words(spellings: Counter[str]) -> set[str]:
    """Return the words that `spellings` often has in lower case: "aids", but not "dna"."""
    return {
        token
        for token, count in spellings.items()
        if token.islower()
        and token.isalpha()
        and count >= max(_MIN_LOWER_CASE_COUNT, _MIN_LOWER_CASE_RATIO * spellings[token.upper()])
    }


def _embed_with_teacher(words: list[str]) -> Floats:
    """Return unit vectors [words, dimensions]: a PCA of a sentence encoder's output for `words`."""
    vectors = embed_texts(words, _TEACHER)
    vectors -= vectors.mean(dim=0)
    directions = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -_DIMENSIONS:]
    return normalize(vectors @ directions).numpy()


def _train_contrastively(
    initial_vectors: Floats, texts: list[Bag], keywords: list[list[Bag]]
) -> Floats:
    """Return word vectors trained from `initial_vectors` with a symmetric contrastive loss.

    Within a batch, every one of `texts` is classified against its `keywords`, and the reverse.
    """
    weights = torch.nn.Parameter(torch.from_numpy(initial_vectors))
    optimiser = torch.optim.Adam([weights], _LEARNING_RATE, eps=1e-6, fused=True)
    random, batch_count = np.random.default_rng(0), len(texts) // _BATCH_SIZE + 1
    batches = [
        batch
        for _ in range(_EPOCHS)
        for batch in np.array_split(random.permutation(len(texts)), batch_count)
    ]
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))

    def embed_bags(bags: list[Bag]) -> torch.Tensor:
        """Return unit embeddings [bags, dimensions]: weighted sums of the vectors in `bags`."""
        rows, counts = (
            torch.from_numpy(np.concatenate(column)) for column in zip(*bags, strict=True)
        )
        starts = torch.tensor([0, *(len(bag_rows) for bag_rows, _ in bags[:-1])]).cumsum(0).int()
        return normalize(
            embedding_bag(rows, weights, starts, mode="sum", per_sample_weights=counts)
        )

    for batch in tqdm(batches, "Training"):
        paper_indices = torch.tensor(
            [index for index, row in enumerate(batch) for _ in keywords[row]]
        )
        phrases = embed_bags(list(chain.from_iterable(keywords[row] for row in batch)))
        logits = (
            _LOGIT_SCALE * phrases @ embed_bags([texts[row] for row in batch]).T
        )  # [phrases, papers]
        odds, positive_logits = (
            logits.exp(),
            logits[torch.arange(len(paper_indices)), paper_indices],
        )
        loss = odds.sum(dim=1).log() + odds.sum(dim=0).log()[paper_indices] - 2 * positive_logits
        optimiser.zero_grad()
        torch.autograd.backward(loss.mean())
        optimiser.step()
        schedule.step()
    return weights.detach().numpy()
