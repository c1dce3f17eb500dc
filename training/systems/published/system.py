"""The published schedule: maximum likelihood, then alternating discriminator and generator."""

from dataclasses import replace
from functools import partial

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.networks.published.network import PublishedNetwork
from keyphrase.training.config.common import OptimiserConfig
from keyphrase.training.config.published import PublishedRecipe
from keyphrase.training.systems.published.adversarial import (
    compute_discriminator_losses,
    compute_generator_losses,
)
from keyphrase.training.systems.published.likelihood import compute_likelihood_losses
from keyphrase.training.systems.system import Phase, System, create_adversarial_phases, split_papers


class PublishedSystem(System):
    network: PublishedNetwork

    def __init__(self, recipe: PublishedRecipe, lexicon: Lexicon) -> None:
        self.network = PublishedNetwork(recipe.generator, recipe.discriminator, lexicon.vocabulary)
        self._recipe = recipe
        self.family = "catseq-rl" if recipe.rounds.reward == "f1" else self.family

    def create_phases(self, paper_count: int) -> list[Phase]:
        recipe, network = self._recipe, self.network
        pretraining_papers, adversarial_papers = split_papers(recipe, paper_count)
        likelihood, judging, rounds = recipe.likelihood, recipe.judging, recipe.rounds
        pretraining = Phase(
            name="likelihood",
            section="likelihood",
            modules=[network.generator],
            losses=partial(compute_likelihood_losses, network, likelihood),
            papers=pretraining_papers,
            example_count=likelihood.epochs * len(pretraining_papers),
            batch_size=likelihood.batch,
            optimiser=OptimiserConfig("adam", likelihood.learning_rate, likelihood.schedule),
            validations=likelihood.validations,
            needs_combinations=False,
        )
        discriminator = Phase(
            name="discriminator",
            section="judging",
            modules=[network.discriminator],
            losses=partial(compute_discriminator_losses, network),
            papers=adversarial_papers,
            example_count=judging.epochs * (judging.epoch_papers or len(adversarial_papers)),
            batch_size=judging.batch,
            optimiser=OptimiserConfig("adam", judging.learning_rate, "constant"),
        )
        generator = Phase(
            name="generator",
            section="rounds",
            modules=[network.generator],
            losses=partial(compute_generator_losses, network, rounds.reward),
            papers=adversarial_papers,
            example_count=rounds.epochs * (rounds.epoch_papers or len(adversarial_papers)),
            batch_size=rounds.batch,
            optimiser=OptimiserConfig(rounds.optimiser, rounds.learning_rate, "constant"),
            seed=rounds.seed,
        )
        later_discriminator = replace(discriminator, seed=rounds.seed)
        return [
            pretraining,
            *create_adversarial_phases(discriminator, generator, later_discriminator, rounds.count),
        ]
