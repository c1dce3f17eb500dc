"""The recipe of a published system. The defaults are those of the publications."""

from dataclasses import dataclass, field
from typing import Literal

from keyphrase.model.bundle.vocabulary import MAX_PHRASE_WORDS
from keyphrase.model.networks.published.config import CatSeqConfig, DiscriminatorConfig
from keyphrase.training.config.common import Algorithm, CommonRecipe, Schedule, Section

Reward = Literal["phrase", "list", "f1"]


@dataclass(frozen=True)
class PretrainingRecipe(Section):
    epochs: float = 3
    batch: int = 64
    learning_rate: float = 1e-3
    schedule: Schedule = "plateau"
    dropout: float = 0.1
    validations: int = 1
    orthogonality_weight: float = 0
    target_encoder_weight: float = 0


@dataclass(frozen=True)
class DiscriminatorRecipe(Section):
    """The settings of each discriminator phase."""

    epochs: float = 4
    epoch_papers: int | None = None  # None means all papers
    batch: int = 32
    learning_rate: float = 1e-3


@dataclass(frozen=True)
class RoundsRecipe(Section):
    count: int = 0
    reward: Reward = "phrase"
    epochs: float = 4
    epoch_papers: int | None = None
    batch: int = 32
    optimiser: Algorithm = "adagrad"
    learning_rate: float = 5e-5
    seed: int = 0  # varies adversarial training, but not pre-training


@dataclass(frozen=True)
class PublishedRecipe(CommonRecipe):
    design: Literal["published"] = "published"
    generator: CatSeqConfig = field(default_factory=CatSeqConfig)
    likelihood: PretrainingRecipe = field(default_factory=PretrainingRecipe)
    discriminator: DiscriminatorConfig = field(default_factory=DiscriminatorConfig)
    judging: DiscriminatorRecipe = field(default_factory=DiscriminatorRecipe)
    rounds: RoundsRecipe = field(default_factory=RoundsRecipe)

    def __post_init__(self) -> None:
        if self.data.pretrained_embeddings:
            raise ValueError("data.pretrained_embeddings: must be unset for the published design")
        if self.data.max_phrase_words != MAX_PHRASE_WORDS:
            raise ValueError(
                f"data.max_phrase_words: must be {MAX_PHRASE_WORDS} for the published design, "
                f"not {self.data.max_phrase_words}"
            )
        if self.likelihood.target_encoder_weight and not self.generator.target_encoder:
            raise ValueError("likelihood.target_encoder_weight: needs generator.target_encoder")
