from dataclasses import replace

import numpy as np
import pytest
import torch

from keyphrase.model.bundle.vocabulary import END, SEPARATOR, TAG
from keyphrase.training.config.recipe import AdversarialRecipe
from keyphrase.training.systems.guided.adversarial import (
    compute_discriminator_losses,
    compute_generator_losses,
)
from keyphrase.training.systems.rewards import (
    compute_advantages,
    compute_policy_loss,
    compute_side_rewards,
)
from keyphrase.training.systems.rollouts import generate_rollouts


def minimise_loss(module, compute_loss, step_count, learning_rate):
    optimiser = torch.optim.Adam(module.parameters(), learning_rate)
    for _ in range(step_count):
        optimiser.zero_grad()
        compute_loss().backward()
        optimiser.step()


@pytest.mark.parametrize("rewarded", [0, 1])
def test_a_rewarded_phrase_becomes_more_likely(untrained_network, source, monkeypatch, rewarded):
    examples = source.build_examples(np.array([0]), 0.0, np.random.default_rng(0))
    generator, batch = untrained_network.generator, examples.batch
    with torch.no_grad():
        encoded = generator.encode(untrained_network.to_tensors(batch.inputs))
    generator.decoder.gate.bias.data[1] = -1.5  # so that samples have a few present phrases
    tokens = encoded["candidates"][:, rewarded, None, :-1].numpy()
    phrase = batch.resolve_phrases(tokens * (tokens != SEPARATOR))

    def reward_one_phrase(paper, phrases, score=untrained_network.score_phrases):
        is_rewarded = (phrases["phrase_word_ids"] == torch.from_numpy(phrase.word_ids)).all(2)
        return score(paper, phrases) | {"phrase_logits": is_rewarded * 20.0 - 10}

    def measure_phrase_frequency():
        return (
            generate_rollouts(generator, encoded, examples, 400).phrases.hashes == phrase.hashes
        ).sum() / 400

    def compute_loss():
        return compute_generator_losses(untrained_network, recipe, examples)["loss"]

    monkeypatch.setattr(untrained_network, "score_phrases", reward_one_phrase)
    recipe = AdversarialRecipe(samples=64, present_cost=0.02, absent_cost=0, likelihood_weight=0)
    before = measure_phrase_frequency()
    minimise_loss(generator.decoder, compute_loss, step_count=25, learning_rate=0.003)
    assert measure_phrase_frequency() > before + 0.2


def test_the_discriminator_learns_to_prefer_the_authors_phrases_and_lists(
    untrained_network, source
):
    examples = source.build_examples(np.arange(16), 0.0, np.random.default_rng(0))
    before = compute_discriminator_losses(untrained_network, examples)
    minimise_loss(
        untrained_network.discriminator,
        lambda: compute_discriminator_losses(untrained_network, examples)["loss"],
        30,
        0.02,
    )
    after = compute_discriminator_losses(untrained_network, examples)
    assert after["real_phrase_score"] > before["real_phrase_score"] + 0.1
    assert after["list_accuracy"] > 0.8


def test_a_phrases_reward_is_its_score_minus_a_cost_unless_repeated_or_on_the_wrong_side():
    recipe = replace(AdversarialRecipe(), present_cost=0.2, absent_cost=0.05, absent_weight=2)
    rewards = compute_side_rewards(
        scores=np.array([[[0.7, 0.7, 0.3, 0.9, 0.5]]]),
        hashes=np.array([[[1, 1, 2, 3, 0]]]),
        in_text=np.array([[[True, True, False, True, False]]]),
        after_tag=np.array([[[False, False, True, True, False]]]),
        recipe=recipe,
    )
    assert rewards[0, 0].tolist() == pytest.approx([0.7 - 2 * 0.2, 2 * (0.3 - 2 * 0.05)])


def test_the_greedy_list_is_in_every_samples_baseline():
    greedy_then_samples = torch.tensor([[[4.0, 0], [1, 2], [2, 0]]])
    assert compute_advantages(greedy_then_samples).tolist() == [[[-2, 2], [-0.5, -1]]]


def test_every_side_of_the_tag_gets_its_separate_advantage():
    sequence = torch.tensor([[9, SEPARATOR, TAG, 8, SEPARATOR, END]])
    log_probabilities = torch.zeros(1, 6, requires_grad=True)
    compute_policy_loss(log_probabilities, sequence, torch.tensor([[1.0, -2]])).backward()
    assert log_probabilities.grad.tolist() == [[-1, -1, -1, 2, 2, 2]]


def test_the_discriminators_score_for_a_whole_list_is_a_reward_too(
    untrained_network, source, monkeypatch
):
    examples = source.build_examples(np.array([0]), 0.0, np.random.default_rng(0))
    with torch.no_grad():
        encoded = untrained_network.generator.encode(
            untrained_network.to_tensors(examples.batch.inputs)
        )

    def reward_no_phrase(paper, phrases, score=untrained_network.score_phrases):
        scored = score(paper, phrases)
        return scored | {"phrase_logits": 0 * scored["phrase_logits"] - 30}

    def reward_long_lists(_, states, counts):
        return (torch.arange(1 + states.shape[1]) - 5.0).expand(len(counts), -1)

    def measure_mean_length():
        return (
            np.count_nonzero(
                generate_rollouts(untrained_network.generator, encoded, examples, 99).phrases.hashes
            )
            / 100
        )

    monkeypatch.setattr(untrained_network, "score_phrases", reward_no_phrase)
    monkeypatch.setattr(untrained_network.discriminator, "compute_step_logits", reward_long_lists)
    zero_costs = {"present_cost": 0, "absent_cost": 0, "likelihood_weight": 0}
    recipe, before = (
        AdversarialRecipe(samples=32, list_weight=1, **zero_costs),
        measure_mean_length(),
    )
    decoder = untrained_network.generator.decoder
    minimise_loss(
        decoder,
        lambda: compute_generator_losses(untrained_network, recipe, examples)["loss"],
        10,
        0.005,
    )
    assert measure_mean_length() > before + 1


def test_with_expected_labels_a_low_score_adds_reward_only_to_a_list_of_low_scores():
    recipe = AdversarialRecipe(present_cost=0, expected_labels=3)
    scores = np.array([[[0.9, 0.9, 0], [0.9, 0.9, 0.2], [0.3, 0.3, 0], [0.3, 0.3, 0.2]]])
    hashes, in_text = np.arange(1, 4) * (scores > 0), scores > 0
    rewards = compute_side_rewards(scores, hashes, in_text, scores < 0, recipe)[0, :, 0]
    assert rewards[0] > rewards[1] and rewards[2] < rewards[3]
