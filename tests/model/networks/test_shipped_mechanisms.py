"""The shipped weights copy words and were trained adversarially. Each test has a control."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from papers import WRITTEN_PAPERS

from keyphrase.model import Options, Paper
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.bundle.vocabulary import PAD, TAG
from keyphrase.model.engine import Engine
from keyphrase.model.features.batch import Batch
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.training.weights import read_network


@pytest.fixture
def eager():
    lexicon = Lexicon.load(SHIPPED)
    runtime = TorchRuntime(read_network(SHIPPED, lexicon))
    return Engine(runtime, lexicon, "", read_manifest(SHIPPED).thresholds)


@torch.no_grad()
def test_the_decoder_copies_an_unknown_word_when_no_candidate_is_available(eager):
    network, vocabulary = eager.runtime.network, eager.lexicon.vocabulary
    paper = Paper("Parsing with Qwzorblat", "Qwzorblat parses text, and we test Qwzorblat.")
    [window] = eager.prepare_paper(paper).windows
    assert "qwzorblat" not in vocabulary.ids
    state = network.generator.encode(network.to_tensors(Batch([window.text], eager.lexicon).inputs))
    state |= {"token": torch.tensor([TAG]), "offers": 0 * state["offers"]}

    def compute_word_probability():
        probabilities, *_ = network.generator.next_tokens(state)
        return probabilities[0, vocabulary.output_size + window.tokens.stems.index("qwzorblat")]

    assert compute_word_probability() > 0.01  # of over 6,000 words
    network.generator.decoder.gate.bias[0] = -1e4
    assert compute_word_probability() == 0


def test_the_decoder_achieves_nearly_the_maximum_discriminator_reward(eager):
    """A decoder trained only on likelihood stops early, as authors do, for a far lower reward."""
    label_count = read_manifest(SHIPPED).recipe["adversarial"]["expected_labels"]
    reward = max_reward = 0

    def get_span_scores(candidates):
        return [candidate.score for candidate in candidates if candidate.is_span]

    for indices, batch in eager.encode_papers(
        [eager.prepare_paper(paper) for paper in WRITTEN_PAPERS[:34]]
    ):
        for decoded in map(get_span_scores, batch.generate_candidates([False] * len(indices))):
            reward += sum(decoded) / (label_count + len(decoded))
        for ranked in map(get_span_scores, batch.generate_candidates([True] * len(indices))):
            cumulative_scores = np.cumsum(sorted(ranked, reverse=True))
            max_reward += max(
                cumulative_scores / (label_count + np.arange(1, len(ranked) + 1)), default=0
            )
    assert reward / max_reward > 0.95


def test_onnx_runtime_gives_the_results_of_pytorch(eager, engine):
    requests = [(paper, Options(top_k)) for paper in WRITTEN_PAPERS[:34] for top_k in (None, 5)]
    actual, expected = (
        [(result.present, result.absent) for result in backend.generate(requests)]
        for backend in (engine, eager)
    )
    assert len(actual) == len(requests) and all(present for present, _ in actual)
    assert actual == expected


def test_the_full_decoder_gives_the_same_lists_when_the_fast_path_aborts(engine):
    graphs = []

    def run(graph, tensors):
        graphs.append(graph)
        outputs = engine.runtime.run(graph, tensors)
        if graph == "encode" and should_abort:
            outputs["written"][1::3, 1:] = PAD
        return outputs

    runtime = SimpleNamespace(batch_costs=engine.runtime.batch_costs, run=run)
    instrumented = replace(engine, runtime=runtime)
    requests, should_abort = [(paper, Options()) for paper in WRITTEN_PAPERS[:10]], False
    fast_results = instrumented.generate(requests)
    assert len(fast_results) == 10 and all(result.present for result in fast_results)
    assert set(graphs) == {"encode", "score"}
    should_abort = True
    assert instrumented.generate(requests) == fast_results
    assert "step" in graphs
