from keyphrase.model import Paper
from keyphrase.training.data.adjectives import find_adjectives
from keyphrase.training.data.corpus import prepare_corpus


def test_an_adjective_is_distinguished_by_context_from_a_noun_with_the_same_ending(tmp_path):
    text = "We heard the music of rural areas. Most were rural. Chemicals leak from music halls."
    papers = [Paper("Survey", text, ("survey",))] * 30 + [Paper("Fluvial forms", "", ("forms",))]
    assert find_adjectives(prepare_corpus(papers, 400, 1, tmp_path)) == ["rural"]
