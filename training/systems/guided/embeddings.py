"""Initialise the embeddings from a pretrained sentence encoder's word and topic vectors."""

import torch
from torch import Tensor

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.networks.guided.encoding.encoder import EMBEDDING_STD
from keyphrase.model.networks.guided.generator import Generator
from keyphrase.training.systems.guided.pretrained_bert import PretrainedBert
from keyphrase.training.systems.guided.sentence_encoder import embed_texts

_OUTPUT_STD = 0.1


@torch.no_grad()
def initialise_embeddings(
    generator: Generator, lexicon: Lexicon, repository: str, device: str
) -> None:
    """Set the embeddings of `generator` from the model `repository`, which runs on `device`.

    They are the principal components of its vectors for the words and topics of `lexicon`.
    """
    stems = lexicon.vocabulary.stems
    topic_names = lexicon.topics[: (lexicon.classified_topics or len(lexicon.topics)) + 1]
    vectors = embed_texts([*stems, *topic_names], repository, device)
    vectors -= vectors.mean(0)
    components = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh.T
    words, topics = components.split([len(stems), len(topic_names)])
    if generator.encoder.transformer:
        PretrainedBert(repository).initialise_encoder(generator.encoder, stems)
    else:
        _copy_components(generator.encoder.words.weight, words, EMBEDDING_STD)
    _copy_components(generator.decoder.output_words.weight, words, _OUTPUT_STD)
    if generator.topic_model is not None:
        _copy_components(generator.topic_model.words.weight, words, EMBEDDING_STD)
        _copy_components(generator.topic_model.topics.weight, topics, _OUTPUT_STD)


def _copy_components(weights: Tensor, components: Tensor, std: float) -> None:
    """Copy as much of `components` as fits into `weights`, with standard deviation `std`."""
    part = components[: len(weights), : weights.shape[1]]
    weights[: len(part), : part.shape[1]] = part * std / part.std()
