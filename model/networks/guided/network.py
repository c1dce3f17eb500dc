"""The guided generator and its discriminator, as one network."""

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.vocabulary import PAD
from keyphrase.model.networks.graphs import FastDecoder, Graphs
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.discriminator import Discriminator
from keyphrase.model.networks.guided.generator import Generator
from keyphrase.model.networks.guided.pointer_decoding import PointerDecoder
from keyphrase.model.networks.layers import NamedTensors


class GuidedNetwork(Graphs[Generator, Discriminator]):
    """The network of the guided design, which the shipped bundles use."""

    def __init__(self, config: NetworkConfig, lexicon: Lexicon) -> None:
        super().__init__(Generator(config, lexicon), Discriminator(config))
        self.has_cuda_encoder = bool(config.convolutions or config.transformer_layers)

    def create_fast_decoder(self) -> FastDecoder | None:
        """Return a `PointerDecoder` if the generator has a phrase pointer, and otherwise None."""
        return PointerDecoder(self.generator) if self.generator.config.phrase_pointer else None

    def score_phrases(self, paper: NamedTensors, phrases: NamedTensors) -> NamedTensors:
        """Return the discriminator's outputs for `phrases`, given the encoded batch `paper`.

        The discriminator shares the generator's embeddings, detached so that it does not train
        them.
        """
        word_ids, topics = phrases["phrase_word_ids"], phrases["phrase_topics"]
        word_counts = (word_ids > PAD).float().sum(2).clamp(min=1)
        word_ids = word_ids[..., : word_counts.max().long()]  # few phrases have the maximum length
        ids_by_position, model = word_ids.permute(2, 0, 1), self.generator.topic_model
        shared = {"is_word": (ids_by_position > PAD).float(), "sizes": word_counts}
        shared["embedded"] = self.generator.encoder.words(ids_by_position)
        shared["classified_topics"] = model.mask_unclassified(topics) if model else 0 * topics
        if model and model.phrase_query:
            shared["similarity"] = model.compute_similarity(paper["topic_paper"], word_ids)
        return dict(
            self.discriminator(
                paper, phrases | {name: tensor.detach() for name, tensor in shared.items()}
            )
        )
