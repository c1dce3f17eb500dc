"""Each reward and discriminator is built from its recipe, and tested for what distinguishes it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sequences import split_sequences
from small_recipes import load_small_recipe

from keyphrase.model.bundle.vocabulary import END, PAD, SEPARATOR, TAG
from keyphrase.model.features.batch import Phrases
from keyphrase.model.networks.graphs import Graphs
from keyphrase.model.networks.published.catseq import CatSeq
from keyphrase.model.networks.scorer import DiscriminatorOutput
from keyphrase.training.config.common import OptimiserConfig
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.loop.optimiser import Optimiser
from keyphrase.training.systems.designs import build_system
from keyphrase.training.systems.published import adversarial
from keyphrase.training.systems.published.rewards import compute_adaptive_rewards
from keyphrase.training.systems.rollouts import Rollouts

GANS = ["gan-mr", "gan-sr", "gan-no-attention", "gan-no-document", "gan-aaai"]


@pytest.fixture
def build_small_system(plain_source):
    def build_small_system(name):
        torch.manual_seed(0)
        system = build_system(load_small_recipe(name), plain_source.lexicon)
        phases = system.create_phases(len(plain_source.corpus))
        return system.network.eval(), {phase.name: phase for phase in phases}

    return build_small_system


def create_examples(plain_source, count):
    return plain_source.build_examples(np.arange(count), 0.0, np.random.default_rng(0))


@pytest.fixture
def compute_advantages(build_small_system, plain_source, monkeypatch):
    """A function that returns a recipe's advantage for each token of a sample with three labels.

    The greedy list has only the first label, scored 0.4. The sample's scores are 0.9, 0.1 and 0.6.
    """
    examples, stop = create_examples(plain_source, 1), [SEPARATOR]
    a, b, c = ([t for t in label if t] + stop for label in examples.targets["label_tokens"][0])
    sample = [*a, *b, TAG, *c, END]
    sequences = torch.tensor([([*a, TAG, END] + [PAD] * 9)[: len(sample)], sample])
    generated = split_sequences(sequences.numpy())
    phrases = examples.batch.resolve_phrases(generated.tokens.reshape(1, 6, -1))
    rollouts = Rollouts(sequences[None], phrases, generated.after_tag[None])
    scores = ([0.5, 0.4, 0.5, 0.5], 1), ([0.5, 0.9, 0.1, 0.6], 3)
    outputs = [
        DiscriminatorOutput(None, torch.tensor([s]).logit(), torch.tensor([count]))
        for s, count in scores
    ]
    force, log_probabilities = (
        CatSeq.run_teacher_forcing,
        torch.zeros(1, len(sample), requires_grad=True),
    )
    monkeypatch.setattr(adversarial, "generate_rollouts", lambda *_, **__: rollouts)
    monkeypatch.setattr(Graphs, "score_lists", lambda *_: outputs)
    monkeypatch.setattr(
        CatSeq,
        "run_teacher_forcing",
        lambda *a: force(*a)._replace(log_probabilities=log_probabilities),
    )

    def compute_advantages(name):
        build_small_system(name)[1]["generator 1"].losses(examples)["loss"].backward()
        return (-log_probabilities.grad[0]).tolist()

    return compute_advantages


@pytest.mark.parametrize("name", [name for name in GANS if name != "gan-sr"])
def test_gan_mr_credits_every_phrase_with_its_score(compute_advantages, name):
    assert compute_advantages(name) == pytest.approx([0.5] * 3 + [-0.3] * 4 + [0.2] * 4)


def test_gan_sr_credits_every_phrase_with_the_lists_score(compute_advantages):
    assert compute_advantages("gan-sr") == pytest.approx([0.2] * 11)


def test_catseq_rl_credits_every_side_with_its_gain_in_recall(compute_advantages):
    assert compute_advantages("catseq-rl") == pytest.approx([0.5] * 7 + [1] * 4)


@given(st.lists(st.integers(1, 9), max_size=8), st.sets(st.integers(1, 9), min_size=1))
def test_the_adaptive_reward_is_recall_until_there_are_enough_phrases_then_f1(generated, gold):
    hashes, labels = np.array([[[*generated, 0]]]), np.array([[*gold, 0]])
    rewards = compute_adaptive_rewards(hashes, hashes < 0, labels, labels > 0)
    hits = len(set(generated) & gold)
    expected = (
        hits / len(gold) if len(generated) < len(gold) else 2 * hits / len([*generated, *gold])
    )
    assert rewards[0, 0].tolist() == pytest.approx([expected, 0])
    assert not compute_adaptive_rewards(
        hashes, hashes > 0, labels, labels > 0
    ).any()  # the wrong side


@pytest.mark.parametrize("name", GANS)
def test_the_gans_have_the_published_sizes_optimisers_and_schedule(name, plain_source):
    system = build_system(load_recipe(name), plain_source.lexicon)
    network = system.network
    discriminator, (_, *rounds) = network.discriminator, system.create_phases(1000)
    sizes = discriminator.words.embedding_dim, discriminator.top_gru.hidden_size
    assert (*sizes, discriminator.dropout.p) == (200, 150, 0.5)
    assert [p.modules for p in rounds] == [[discriminator], [network.generator]] * 4 + [
        [discriminator]
    ]
    assert {(phase.example_count, phase.batch_size) for phase in rounds} == {(4000, 32)}
    rate = 5e-4 if name == "gan-aaai" else 5e-5
    assert rounds[1].optimiser == OptimiserConfig("adagrad", rate, "constant")


def test_adagrads_steps_shrink_where_adams_do_not():
    def measure_weight_change(algorithm):
        layer = torch.nn.Linear(1, 1, bias=False)
        optimiser, start = (
            Optimiser([layer], OptimiserConfig(algorithm, 1, "constant")),
            layer.weight.item(),
        )
        for step in range(2):
            layer.weight.sum().backward()
            optimiser.step(step, 2, 0)
        return start - layer.weight.item()

    assert (measure_weight_change("adagrad"), measure_weight_change("adam")) == pytest.approx(
        (1 + 0.5**0.5, 2), abs=1e-4
    )


@pytest.mark.parametrize("name", GANS)
def test_the_discriminator_learns_to_tell_authors_from_the_generator(
    build_small_system, plain_source, name
):
    phase, examples = (
        build_small_system(name)[1]["discriminator 0"],
        create_examples(plain_source, 8),
    )
    optimiser = Optimiser(phase.modules, replace(phase.optimiser, learning_rate=0.03))
    for step in range(8):
        (losses := phase.losses(examples))["loss"].backward()
        optimiser.step(step, 8, 0)
    assert losses["real_phrase_score"] > 0.7 > 0.3 > losses["generated_phrase_score"]


@pytest.mark.parametrize(
    ("name", "dependencies"),
    [
        ("gan-mr", {"paper", "spread"}),
        ("gan-no-attention", {"paper"}),
        ("gan-no-document", set()),
        ("gan-aaai", {"paper", "spread", "order", "later phrase"}),
    ],
)
def test_a_phrases_reward_depends_only_on_the_expected_inputs(
    build_small_system, plain_source, name, dependencies
):
    network, examples = build_small_system(name)[0], create_examples(plain_source, 1)
    gru, labels = network.discriminator.paper_gru, examples.labels
    if network.discriminator.attention:
        network.discriminator.attention.weight.data *= 10

    def compute_reward(batch=examples.batch, phrases=labels, transform=lambda states: states):
        hook = gru and gru.register_forward_hook(lambda _, __, out: (transform(out[0]), out[1]))
        encoded = network.generator.encode(network.to_tensors(batch.text_inputs))
        [outputs] = network.score_lists(encoded, batch, phrases)
        if hook:
            hook.remove()
        return outputs.step_logits[0, 1].item()

    other = plain_source.build_examples(np.array([1]), 0.0, np.random.default_rng(0)).batch
    changed = {
        "paper": compute_reward(batch=other),
        # The mean is unchanged, so only attention, or a GRU over the states, is affected.
        "spread": compute_reward(
            transform=lambda states: 5 * states - 4 * states.mean(1, keepdim=True)
        ),
        "order": compute_reward(transform=lambda states: states.flip(1)),
        "later phrase": compute_reward(
            phrases=Phrases(labels.word_ids[:, :2], labels.hashes[:, :2])
        ),
    }
    assert {
        input_name for input_name, value in changed.items() if abs(value - compute_reward()) > 1e-5
    } == dependencies
