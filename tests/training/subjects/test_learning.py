"""The components that train a vocabulary, and the directory that stores it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from thesaurus import BASE, write_vocabulary

from keyphrase.model import Options, Paper, VocabularyError
from keyphrase.model.subjects import ranker
from keyphrase.model.subjects.candidates.text import Text
from keyphrase.model.subjects.concepts import Concept
from keyphrase.model.subjects.indexing import build_untrained_vocabulary
from keyphrase.model.subjects.loader import open_vocabulary
from keyphrase.model.subjects.packed import select_top_indices
from keyphrase.model.subjects.readers import read_concepts
from keyphrase.model.subjects.storage import write_directory
from keyphrase.model.workers.worker import LocalWorker, Task
from keyphrase.training.evaluation.subject_metrics import compute_subject_metrics
from keyphrase.training.subjects import classifiers
from keyphrase.training.subjects.building import LabelledRecord, train_vocabulary
from keyphrase.training.subjects.label_resolution import LabelResolver


@given(st.integers(0, 3000), st.integers(1, 40), st.integers(1, 1000), st.integers(-1, 3))
def test_top_indices_match_a_full_sort(size, count, spread, min_score):
    scores = np.random.default_rng(size).integers(spread, size=size).astype(np.float32)
    expected = [n for n in np.argsort(-scores, kind="stable") if scores[n] >= min_score][:count]
    assert select_top_indices(scores, count, min_score).tolist() == expected


def test_batched_classifiers_reach_their_individual_optima():
    random = np.random.default_rng(0)
    tfidf = (random.random((80, 20)) * (random.random((80, 20)) < 0.3) / 2).astype(np.float32)
    labels = (tfidf[:, :3] > 0.1).T
    weights, biases = classifiers.fit_classifiers(
        sparse.csr_matrix(tfidf), sparse.csr_matrix(labels, dtype=np.float32)
    )
    for signs, subject_weights, bias in zip(
        2.0 * labels - 1, weights.toarray(), biases, strict=True
    ):

        def compute_loss(values, signs=signs):
            margins = tfidf @ values[1:] + classifiers._BIAS_SCALE * values[0] - 1
            return (
                (1 - signs * margins).clip(0) ** 2
            ).sum() + classifiers._L2_PENALTY * values @ values

        actual = np.append((bias + 1) / classifiers._BIAS_SCALE, subject_weights)
        assert compute_loss(actual) < 1.02 * optimize.minimize(compute_loss, np.zeros(21)).fun


def test_the_default_length_maximises_expected_f1():
    score_lists = [[0.9, 0.8, 0.1], [0.3, 0.3, 0.3, 0.01], [0.05], []]
    assert [ranker.choose_default_length(np.array(scores)) for scores in score_lists] == [
        2,
        3,
        0,
        0,
    ]


def test_metrics_are_means_over_records():
    metrics = compute_subject_metrics([{1, 2}, {3}], [[9, 1, 8, 7, 6, 2], []], [[1], [3]])
    ndcg = 100 * (1 / np.log2(3)) / (1 + 1 / np.log2(3)) / 2
    expected = {"F1@5": 100 / 7, "F1@10": 25, "nDCG@5": ndcg, "F1@M": 250 / 3, "count": 1}
    assert metrics == pytest.approx(expected, abs=0.001)


def test_labels_resolve_by_id_or_text_unless_ambiguous():
    resolver = LabelResolver(
        [
            Concept(
                "https://d-nb.info/gnd/4134704-3", {"en": "Input/output"}, {"en": ["I/O", "PC"]}
            ),
            Concept("b", {"en": "Input"}, {"en": ["PC"]}),
        ]
    )
    for label in ("<https://d-nb.info/gnd/4134704-3>", "(DE-588)4134704-3", "INPUT/OUTPUT.", "i/o"):
        assert resolver.resolve_labels([label]) == [0]
    assert resolver.resolve_labels(["*Input/standards", "Input -- History", "b"]) == [1]
    assert resolver.resolve_labels(["PC", "Output"]) == [] and resolver.unresolved_counts == {
        "PC": 1,
        "Output": 1,
    }


def test_training_works_on_a_few_german_titles(shipped, tmp_path):
    vocabulary = build_untrained_vocabulary(
        [Concept(label, {"": label}) for label in ("Krankenhaus", "Schule")]
    )
    titles = [("Pflege in der Klinik", 0), ("Lehrer im Unterricht", 1)]
    records = [
        LabelledRecord(Paper(f"{title}, Band {n}"), [s]) for n in range(6) for title, s in titles
    ]
    with pytest.raises(VocabularyError, match="needs 10 different records"):
        train_vocabulary(vocabulary, records[:2] * 9, shipped.generate_many, "de")
    trained = train_vocabulary(vocabulary, records, shipped.generate_many, "de")
    write_directory(tmp_path, trained.manifest, trained.arrays)
    assert trained.manifest.languages == ["de"]
    result = shipped.generate(
        "Unterricht mit Lehrern", Options(1, language="de", vocabulary=tmp_path)
    )
    assert result.subjects[0].label == "Schule"


@pytest.mark.parametrize("titles", [["." * n for n in range(1, 13)], [f"w{n}" for n in range(12)]])
def test_records_with_no_shared_word_train_only_subject_frequency(shipped, titles):
    vocabulary = build_untrained_vocabulary(
        [Concept(label, {"": label}) for label in ("Aspirin", "Heparin")]
    )
    records = [LabelledRecord(Paper(title), [1]) for title in titles]
    assert (
        train_vocabulary(vocabulary, records, shipped.generate_many, "en").manifest.quality[
            "nDCG@5"
        ]
        == 100
    )


def test_only_a_trained_vocabulary_matches_labels_of_another_language():
    concepts = [Concept("a", {"en": "Aspirin"}), Concept("b", {"de": "Data Mining"})]
    for will_learn, expected in [(False, [0]), (True, [0, 1])]:
        vocabulary = build_untrained_vocabulary(concepts, will_learn=will_learn)
        text = Text.from_paper(Paper("Aspirin and data mining"), "en", vocabulary.encoder)
        assert vocabulary.get_matcher("en").match_labels(text).subjects.tolist() == expected


def test_a_built_vocabulary_is_memory_mapped_and_stays_open_when_moved(engine, tmp_path):
    built = build_untrained_vocabulary(read_concepts(write_vocabulary(tmp_path)))
    write_directory(directory := tmp_path / "built", built.manifest, built.arrays)
    arrays = open_vocabulary(directory).arrays
    assert arrays.keys() == built.arrays.keys() and "concepts.bytes" in arrays
    assert not any(array.flags.owndata or array.flags.writeable for array in arrays.values())
    directory.rename(tmp_path / "elsewhere")
    task = Task(Paper("Malaria"), Options(1, vocabulary=directory))
    [result] = LocalWorker(engine).run([task]).results  # in the process that has it open
    assert result.subjects[0].id == BASE + "8"
