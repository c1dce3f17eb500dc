"""A published generator and discriminator, as one network."""

from keyphrase.model.bundle.vocabulary import TokenVocabulary
from keyphrase.model.networks.graphs import Graphs
from keyphrase.model.networks.layers import NamedTensors
from keyphrase.model.networks.published.catseq import CatSeq
from keyphrase.model.networks.published.config import CatSeqConfig, DiscriminatorConfig
from keyphrase.model.networks.published.discriminator import ListDiscriminator


class PublishedNetwork(Graphs[CatSeq, ListDiscriminator]):
    """CatSeq or a variant of it, with the published discriminator."""

    def __init__(
        self,
        generator: CatSeqConfig,
        discriminator: DiscriminatorConfig,
        vocabulary: TokenVocabulary,
    ) -> None:
        super().__init__(
            CatSeq(generator, vocabulary.size, vocabulary.output_size),
            ListDiscriminator(discriminator, vocabulary.size),
        )

    def score_phrases(self, paper: NamedTensors, phrases: NamedTensors) -> NamedTensors:
        """Return the discriminator's outputs for `phrases`, given its encoding `paper`."""
        return dict(self.discriminator(paper, phrases["phrase_word_ids"]))
