"""Add a new corpus's words, topics and phrase counts to a trained model."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.phrase_table import NO_TOPIC, PhraseTable
from keyphrase.model.bundle.vocabulary import PAD, TokenVocabulary
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.heads.topic_ranker import ID_OFFSET
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.model.networks.layers import compute_masked_mean
from keyphrase.training.config.common import DataRecipe
from keyphrase.training.data.corpus import Corpus
from keyphrase.training.data.counting import count_lexicon, count_phrases

_WORD_TABLES = (
    "generator.encoder.words.weight",
    "generator.topic_model.words.weight",
    "generator.topic_model.word_weights.weight",
    "generator.topic_model.word_bonuses.weight",
)
_OUTPUT_WORD_TABLES = (
    "generator.decoder.output_words.weight",
    "generator.decoder.output_words.bias",
)
_TOPIC_VECTORS, _TOPIC_BIASES = (f"generator.topic_model.topics.{n}" for n in ("weight", "bias"))
_TOPIC_WORDS = "generator.topic_model.topic_words"
_RANKER, _RANKER_TABLES = (
    "generator.topic_ranker.",
    ("associated", "strengths", "listings", "topic_words"),
)


def extend_lexicon(old: Lexicon, corpus: Corpus, recipe: DataRecipe) -> Lexicon:
    """Return the lexicon `old` extended with the words, topics and counts of `corpus`.

    A topic in `corpus` takes its spelling from there, and becomes a classified topic. Topics that
    were already classified keep their ids.
    """
    added = count_lexicon(corpus, recipe)
    hashes = np.union1d(old.table.hashes, added.table.hashes)
    old_rows, added_rows = old.table.find_rows(hashes), added.table.find_rows(hashes)
    counts = old.table.counts[old_rows] + count_phrases(corpus, hashes)
    topic_ids, added_ids = old.table.topics[old_rows], added.table.topics[added_rows]
    topics = list(old.topics)
    for row in np.flatnonzero(added_ids).tolist():
        if topic_ids[row] == NO_TOPIC:
            topic_ids[row] = len(topics)
            topics.append("")
        topics[topic_ids[row]] = added.topics[added_ids[row]]
    is_classified = np.arange(len(topics)) <= (old.classified_topics or len(topics))
    is_classified[topic_ids[added_ids != NO_TOPIC]] = True
    order = np.argsort(~is_classified, kind="stable")
    counts = counts.clip(max=np.iinfo(np.uint16).max).astype(np.uint16)
    # The result supports only the new corpus's language, and proposes only topics in it.
    [language] = added.languages
    is_offered = np.zeros(len(topics), dtype=bool)
    if old.find_language(language.code):
        is_offered[: len(old.topics)] = [
            old.is_topic_in(topic_id, language) for topic_id in range(len(old.topics))
        ]
    is_offered[topic_ids[added_ids != NO_TOPIC]] = True
    return replace(
        old,
        languages=added.languages,
        topic_languages=None
        if is_offered.all()
        else [language.code * flag for flag in is_offered[order].tolist()],
        vocabulary=_merge_vocabularies(old.vocabulary, added.vocabulary),
        table=PhraseTable(hashes, counts, order.argsort()[topic_ids].astype(np.int32)),
        topics=[topics[topic_id] for topic_id in order],
        classified_topics=old.classified_topics and int(is_classified.sum()) - 1,
    )


def extend_weights(
    weights: dict[str, Tensor], config: NetworkConfig, old: Lexicon, new: Lexicon
) -> dict[str, Tensor]:
    """Return `weights`, which are for the lexicon `old`, resized for the lexicon `new`.

    A new word starts with the embedding of its unknown-word bucket, a new output word with that of
    the rarest one, and a new topic with a vector predicted from its words.
    """
    extended = GuidedNetwork(config, new).state_dict()
    old_vocabulary, new_vocabulary = old.vocabulary, new.vocabulary
    old_word_ids = np.concatenate(
        [
            old_vocabulary.index_stems(new_vocabulary.stems)[0],
            np.arange(len(old_vocabulary.stems), old_vocabulary.size),
        ]
    )
    for name, tensor in weights.items():
        if name in _WORD_TABLES:
            extended[name] = tensor[old_word_ids].float()
        elif name in _OUTPUT_WORD_TABLES:
            rows = np.minimum(np.arange(new_vocabulary.output_size), old_vocabulary.output_size - 1)
            extended[name] = tensor[torch.from_numpy(rows)].float()  # new rows copy the last
        elif name != _TOPIC_WORDS and name.removeprefix(_RANKER) not in _RANKER_TABLES:
            extended[name][tuple(map(slice, tensor.shape))] = tensor
    if _TOPIC_WORDS in extended:
        _initialise_new_topics(extended, len(weights[_TOPIC_WORDS]))
    if config.voted_topics:
        _renumber_votes(weights, extended, old, new)
    return extended


def _renumber_votes(
    weights: dict[str, Tensor], extended: dict[str, Tensor], old: Lexicon, new: Lexicon
) -> None:
    """Copy the ranker's tables from `weights` to `extended`, with the rows and ids of `new`."""
    rows, ids = new.table.find_rows(old.table.hashes), np.zeros(len(old.topics), dtype=np.int64)
    ids[old.table.topics] = new.table.topics[rows]
    associated, strengths, priors = (_RANKER + name for name in _RANKER_TABLES[:3])
    voted = torch.from_numpy(ids * (ids < 2 * ID_OFFSET))[weights[associated].long() + ID_OFFSET]
    extended[associated][rows] = (voted - ID_OFFSET).short()
    extended[strengths][rows] = weights[strengths]
    # New topics get the highest prior, since they are likely in the new corpus.
    extended[priors][:] = weights[priors].max()
    extended[priors][torch.from_numpy(ids)] = weights[priors]


def _merge_vocabularies(old: TokenVocabulary, added: TokenVocabulary) -> TokenVocabulary:
    """Return the union of the vocabularies `old` and `added`, with output words first."""
    spellings = dict(zip(old.stems, old.spellings, strict=False))
    spellings |= {
        stem: text
        for stem, text in zip(added.stems, added.spellings, strict=False)
        if stem not in spellings
    }
    stems = list(dict.fromkeys([*spellings, *old.stems, *added.stems]))
    return TokenVocabulary(stems, list(spellings.values()), old.suffix_buckets)


def _initialise_new_topics(weights: dict[str, Tensor], old_count: int) -> None:
    """Set the vectors of the topics after the first `old_count` in `weights`.

    They are predicted from the topics' word embeddings, by ridge regression on the old topics.
    """
    words, vectors = weights[_TOPIC_WORDS].long(), weights[_TOPIC_VECTORS]
    embedded = weights["generator.topic_model.words.weight"][words]
    means = compute_masked_mean(embedded, (words != PAD).float())
    inputs = torch.cat([means, torch.ones(len(means), 1)], 1)
    old_inputs = inputs[:old_count]
    ridge = old_inputs.T @ old_inputs + torch.eye(inputs.shape[1])
    vectors[old_count:] = inputs[old_count:] @ torch.linalg.solve(
        ridge, old_inputs.T @ vectors[:old_count]
    )
    # New topics get the highest bias, since they are likely in the new corpus.
    weights[_TOPIC_BIASES][old_count:] = weights[_TOPIC_BIASES][:old_count].max()
