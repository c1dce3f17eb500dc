"""The hyperparameters of the published networks. The defaults are the published values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CatSeqConfig:
    """The generator's layer widths and optional components. The fields are recipe keys."""

    embedding: int = 300
    encoder: int = 150  # per direction
    attention: int = 300
    target_encoder: int = 0  # CatSeq-D's GRU over the target prefix; 0 disables it
    coverage: bool = False  # CatSeq-Corr
    review: bool = False  # CatSeq-Corr
    title_guided: bool = False  # CatSeq-TG

    @property
    def decoder(self) -> int:
        """The decoder's width: its initial state is the encoder's two final states."""
        return 2 * self.encoder


@dataclass(frozen=True)
class DiscriminatorConfig:
    """The discriminator's layer widths and ablations. The fields are recipe keys."""

    embedding: int = 200
    hidden: int = 150
    dropout: float = 0.5
    document: bool = True
    attention: bool = True  # has no effect without `document`
    bidirectional_top: bool = False  # the AAAI paper's top layer
