import numpy as np
import pytest
import torch

from keyphrase.model import Paper
from keyphrase.model.bundle.vocabulary import hash_phrases
from keyphrase.model.engine import Engine
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.model.networks.guided.heads.topic_ranker import ID_OFFSET, MAX_STRENGTH
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.training.config.common import DataRecipe
from keyphrase.training.data.corpus import prepare_corpus
from keyphrase.training.data.counting import count_lexicon
from keyphrase.training.systems.guided import associations

PAPERS = [
    *[Paper("Sphagnum growth", "", ("sphagnum", "peat bogs"))] * 4,
    *[Paper("Kelp growth", "", ("kelp", "marine biology"))] * 9,
    *[Paper("Sphagnum decay", "", ("sphagnum", "held out"))] * 4,
]


@pytest.fixture
def counted_network(recipe, tmp_path):
    corpus = prepare_corpus(PAPERS, 100, 1, tmp_path)
    lexicon = count_lexicon(corpus, DataRecipe(classified_topics=1))
    network = GuidedNetwork(recipe.network, lexicon)
    associations.count_associations(network.generator.topic_ranker, corpus, lexicon, np.arange(13))
    return network, corpus, lexicon


def test_a_phrase_votes_for_its_papers_topics_and_not_for_a_held_out_papers(counted_network):
    network, _, lexicon = counted_network
    ranker = network.generator.topic_ranker
    [row] = lexicon.table.find_rows(
        hash_phrases(lexicon.vocabulary.index_stems(["sphagnum"])[1][None])
    )
    votes = zip(ranker.associated[row].tolist(), ranker.strengths[row].tolist(), strict=True)
    shares = {
        lexicon.topics[topic_id + ID_OFFSET]: (strength / MAX_STRENGTH) ** 2
        for topic_id, strength in votes
        if strength
    }
    assert shares == {"peat bogs": pytest.approx(4 / (4 + 8), abs=0.01)}


def test_votes_propose_a_topic_that_the_topic_model_lacks(counted_network):
    network, _, lexicon = counted_network
    engine = Engine(TorchRuntime(network), lexicon)

    def propose_topics(title):
        [(_, batch)] = engine.encode_papers([engine.prepare_paper(Paper(title))])
        return {
            lexicon.topics[candidate.topic] for candidate in batch.generate_candidates([True])[0]
        }

    assert lexicon.topics[: 1 + lexicon.classified_topics] == ["", "marine biology"]
    assert "peat bogs" in propose_topics("Drying of sphagnum") - propose_topics("Drying of kelp")


def test_the_tables_are_independent_of_chunk_and_partition_sizes(
    counted_network, recipe, monkeypatch
):
    whole, corpus, lexicon = counted_network
    monkeypatch.setattr(associations, "_CHUNK_PAPERS", 2)
    monkeypatch.setattr(associations, "_PARTITION_SIZE", 50)
    ranker = GuidedNetwork(recipe.network, lexicon).generator.topic_ranker
    associations.count_associations(ranker, corpus, lexicon, np.arange(13))
    assert ranker.strengths.any()
    assert torch.equal(ranker.associated, whole.generator.topic_ranker.associated)
    assert torch.equal(ranker.strengths, whole.generator.topic_ranker.strengths)
