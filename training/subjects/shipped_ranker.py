"""Train the shipped ranker, on several vocabularies and on training sets of several sizes."""

from collections.abc import Iterator, Sequence

import numpy as np

from keyphrase.model.arrays import Floats, NamedArrays
from keyphrase.model.subjects.candidates.features import FEATURES
from keyphrase.model.subjects.ranker import LAYER_COUNT
from keyphrase.model.subjects.vocabulary import SubjectVocabulary
from keyphrase.training.subjects.building import (
    Generate,
    LabelledCandidates,
    LabelledRecord,
    encode_records,
    label_candidates,
)
from keyphrase.training.subjects.ranker_fitting import fit_ranker
from keyphrase.training.subjects.record_model import fit_record_model

_LAYER_WIDTHS = (len(FEATURES), 96, 48, 1)
_RECORD_COUNTS = (0, 30, 300, 1500, 8000)
_UNTRAINED_REPEATS = 3  # oversampled, since with no records the ranker is never fine-tuned
_STEP_COUNT, _LEARNING_RATE = 30_000, 0.004
_VECTOR_FEATURES = [
    index
    for index, name in enumerate(FEATURES)
    if "similarity" in name or name in ("has_vectors", "phrase_vote")
]
_PHRASE_FEATURES = [index for index, name in enumerate(FEATURES) if "phrase" in name]
_FEATURE_DROPOUT = 0.12


def generate_training_candidates(
    vocabulary: SubjectVocabulary,
    records: Sequence[LabelledRecord],
    held_out_count: int,
    generate: Generate,
) -> Iterator[LabelledCandidates]:
    """Yield labelled candidates for the first `held_out_count` of `records`.

    They come from `vocabulary` untrained, and then with record models fitted to growing numbers of
    the other records. `generate` supplies the keyphrases.
    """
    records = records[: held_out_count + max(_RECORD_COUNTS)]
    queries, examples = encode_records(vocabulary, records, held_out_count, generate, None)
    gold_lists = [record.subjects for record in records[:held_out_count]]
    yield from list(label_candidates(vocabulary, queries, gold_lists)) * _UNTRAINED_REPEATS
    for size_index, count in enumerate(_RECORD_COUNTS[1:]):
        record_arrays = fit_record_model(
            examples[held_out_count:][:count], vocabulary.manifest.concepts
        )
        half = slice(size_index % 2, None, 2)
        yield from label_candidates(
            vocabulary.copy_with_record_model(record_arrays), queries[half], gold_lists[half]
        )


def train_ranker(candidate_sets: Sequence[LabelledCandidates]) -> NamedArrays:
    """Return ranker weights trained from a random initialisation on `candidate_sets`.

    Vector and keyphrase features are dropped at random, because other languages lack the former and
    large collections the latter.
    """
    random = np.random.default_rng(0)

    def drop_features(features: Floats) -> Floats:
        """Return a copy of one record's `features`, with each group zeroed at random."""
        features = features.copy()
        for columns in (_VECTOR_FEATURES, _PHRASE_FEATURES):
            features[:, columns] *= random.random() > _FEATURE_DROPOUT
        return features

    features = np.concatenate([drop_features(record.features) for record in candidate_sets])
    hits = np.concatenate([record.hits for record in candidate_sets])
    sample = features[::10].astype(np.float64)
    initial_weights = {"means": sample.mean(axis=0), "scales": 1 / sample.std(axis=0).clip(0.1)}
    for layer in range(LAYER_COUNT):
        inputs, outputs = _LAYER_WIDTHS[layer : layer + 2]
        initial_weights[f"weights{layer}"] = random.normal(0, inputs**-0.5, (inputs, outputs))
        initial_weights[f"biases{layer}"] = np.zeros(outputs)
    initial_weights = {name: array.astype(np.float32) for name, array in initial_weights.items()}
    return fit_ranker(initial_weights, features, hits, _STEP_COUNT, _LEARNING_RATE)
