"""Each generator is built from its recipe, and its distinguishing mechanism is tested."""

import numpy as np
import pytest
import torch
from sequences import split_sequences
from small_recipes import load_small_recipe

from keyphrase.model.bundle.vocabulary import (
    END,
    FIRST_WORD,
    MAX_PHRASE_WORDS,
    PAD,
    SEPARATOR,
    START,
    TAG,
)
from keyphrase.model.networks.published.catseq import select_greedy_token
from keyphrase.model.text.words import IN_TITLE
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.distributed import BatchShard
from keyphrase.training.systems.designs import build_system
from keyphrase.training.systems.published.likelihood import (
    compute_likelihood_losses,
    compute_orthogonality_loss,
    compute_target_encoder_loss,
)
from keyphrase.training.systems.rollouts import generate_rollouts
from keyphrase.training.systems.targets import build_plain_sequences

GENERATORS = ["catseq", "catseq-d", "catseq-corr", "catseq-tg"]


@pytest.fixture
def examples(plain_source):
    return plain_source.build_examples(np.arange(8), 0.0, np.random.default_rng(0))


@pytest.fixture
def build_network(plain_source):
    def build_network(name):
        torch.manual_seed(0)
        return build_system(load_small_recipe(name), plain_source.lexicon).network.eval()

    return build_network


def encode_examples(network, examples, **overrides):
    return network.generator.encode(network.to_tensors(examples.batch.text_inputs | overrides))


def make_targets(network, examples):
    return build_plain_sequences(network.to_tensors(examples.targets))


def collect_states(network, examples, step_count):
    """Return the decoder's states for the first `step_count` target tokens, from START on."""
    states = [encode_examples(network, examples) | {"token": torch.full((8,), START)}]
    for token in make_targets(network, examples).T[:step_count]:
        states.append(states[-1] | network.generator.next_tokens(states[-1])[2] | {"token": token})
    return states


def affects_next_token(network, state, name):
    """Return True if noise in `state[name]` changes the next token's distribution."""
    perturbed = state | {name: state[name] + torch.randn_like(state[name])}
    original, changed = (
        network.generator.next_tokens(variant)[0] for variant in (state, perturbed)
    )
    return (original - changed).abs().max() > 1e-4


@pytest.mark.parametrize("name", GENERATORS)
def test_the_recipe_has_the_papers_sizes_and_schedule(name, plain_source):
    recipe = load_recipe(name)
    system = build_system(recipe, plain_source.lexicon)
    network, plan = system.network, system.create_phases
    generator, phase = network.generator, plan(1000)[0]
    assert (recipe.data.words, recipe.data.output_words) == (50_000, "all")
    sizes = generator.words.embedding_dim, generator.encoder.onward.hidden_size
    assert (*sizes, generator.decoder.gru.hidden_size) == (300, 150, 300)
    assert (phase.example_count, phase.batch_size) == (3000, 64)
    assert vars(phase.optimiser) == {
        "algorithm": "adam",
        "learning_rate": 1e-3,
        "schedule": "plateau",
        "weight_decay": 0,
    }


@pytest.mark.parametrize("name", GENERATORS)
def test_likelihood_needs_only_word_inputs_and_ignores_padding(
    name, build_network, plain_source, examples
):
    network = build_network(name)

    def sum_log_probabilities(examples):
        inputs = network.to_tensors(examples.batch.text_inputs)
        words = {key: inputs[key] for key in ("word_ids", "copy_ids", "lengths")}
        encoded = network.generator.encode(words | {"shapes": inputs["shapes"] & IN_TITLE})
        return network.generator.run_teacher_forcing(
            encoded, make_targets(network, examples)
        ).log_probabilities.sum(1)

    single_examples = [
        plain_source.build_examples(np.array([n]), 0.0, np.random.default_rng(0)) for n in range(8)
    ]
    assert (sum_log_probabilities(examples) < 0).tolist() == [True] * 8
    torch.testing.assert_close(
        sum_log_probabilities(examples), torch.cat([*map(sum_log_probabilities, single_examples)])
    )


@pytest.mark.parametrize("name", GENERATORS)
def test_stepwise_decoding_matches_teacher_forcing(name, build_network, examples):
    network = build_network(name)
    sequences = make_targets(network, examples)
    for row in range(6):  # so that rows leave the batch at different steps
        sequences[row, 2 + row :] = PAD
    log_probabilities = network.generator.run_teacher_forcing(
        encode_examples(network, examples), sequences
    ).log_probabilities
    assert (sequences != PAD).any(1).tolist() == [True] * 8
    assert log_probabilities.min() > -20  # no target is impossible
    for state, target, expected in zip(
        collect_states(network, examples, 99), sequences.T, log_probabilities.T, strict=False
    ):
        probabilities = network.generator.next_tokens(state)[0]
        torch.testing.assert_close(probabilities.sum(1), torch.ones(8))
        stepped = probabilities.gather(1, target[:, None])[:, 0].log()
        torch.testing.assert_close(stepped[target != PAD], expected[target != PAD])


def test_catseq_mixes_its_vocabulary_with_attention_summed_by_word(build_network, examples):
    network = build_network("catseq")
    [state], decoder = collect_states(network, examples, 0), network.generator.decoder
    step, _ = decoder(state, state["token"], network.generator.words(state["token"]))
    probabilities, tokens = network.generator.next_tokens(state)[0], state["source_tokens"]
    generated = decoder.compute_vocabulary_logits(step.features, step.stage).softmax(1)
    assert (tokens >= decoder.output_size).any()
    for row, token in ((r, t) for r in range(8) for t in tokens[r].unique().tolist() if t):
        copied, gate = (
            step.attention[row, tokens[row] == token].sum(),
            step.generate_probability[row, 0],
        )
        from_vocabulary = generated[row, token] if token < decoder.output_size else 0
        assert copied > 1e-3
        torch.testing.assert_close(
            probabilities[row, token], gate * from_vocabulary + (1 - gate) * copied
        )


@pytest.mark.parametrize(
    ("previous", "tag", "expected"), [(SEPARATOR, 0.4, 5), (SEPARATOR, 0.6, TAG), (START, 0.4, TAG)]
)
def test_after_a_separator_stopping_is_compared_with_the_sum_of_all_words(previous, tag, expected):
    probabilities = torch.tensor(
        [[0, 0, tag, 0, *(fraction * (1 - tag) for fraction in (0.3, 0.4, 0.3))]]
    )
    assert select_greedy_token(probabilities, torch.tensor([previous])) == expected


def test_the_target_has_present_labels_in_the_texts_order(build_network, examples):
    examples.targets["label_position"][:, :2] = [5, 2]
    written = split_sequences(make_targets(build_network("catseq"), examples).numpy())
    np.testing.assert_array_equal(
        examples.batch.resolve_phrases(written.tokens).hashes, examples.labels.hashes[:, [1, 0, 2]]
    )
    assert written.after_tag.tolist() == [[False, False, True]] * 8


def test_random_weights_terminate_every_phrase_within_the_maximum_length(build_network, examples):
    network = build_network("catseq")
    sequences = generate_rollouts(
        network.generator, encode_examples(network, examples), examples, 5
    ).sequences
    is_word = (sequences >= FIRST_WORD).flatten(0, 1)
    assert is_word.unfold(1, MAX_PHRASE_WORDS, 1).all(2).any()
    assert not is_word.unfold(1, MAX_PHRASE_WORDS + 1, 1).all(2).any()
    following = sequences.flatten(0, 1)[:, 1:][is_word[:, :-1]]
    assert ((following >= FIRST_WORD) | (following == SEPARATOR)).all()
    assert END not in sequences[..., 0]


def test_catseq_d_adds_both_of_its_terms_to_the_loss(build_network, examples):
    network = build_network("catseq-d")
    losses = compute_likelihood_losses(network, load_small_recipe("catseq-d").likelihood, examples)
    terms = losses["orthogonality_loss"], losses["target_encoder_loss"]
    torch.testing.assert_close(losses["loss"], losses["decoder_loss"] + 0.03 * sum(terms))
    decoder = network.generator.decoder
    for term, gru in zip(terms, (decoder.gru, decoder.target_encoder), strict=True):
        assert torch.autograd.grad(term, gru.weight_ih_l0, retain_graph=True)[0].any()


def test_orthogonality_loss_uses_only_the_states_that_emit_a_separator():
    states = torch.tensor([[[1.0, 0], [7, 7], [0, 1]], [[1, 0], [1, 0], [7, 7]]])
    is_separator = torch.tensor([[True, False, True], [True, True, False]])
    assert compute_orthogonality_loss(states[:1], is_separator[:1]) == 0
    assert compute_orthogonality_loss(states[1:], is_separator[1:]) == pytest.approx(2**0.5)


def test_target_encoder_loss_contrasts_a_paper_with_32_negatives():
    match, summaries = torch.nn.Identity(), torch.eye(40)
    mask, shard = torch.tensor([[True, False]] * 40), BatchShard(np.arange(40), 40, 1)

    def compute_loss(states):
        return compute_target_encoder_loss(
            match, states[:, None].expand(-1, 2, -1), mask, summaries, shard
        )

    assert compute_loss(0 * summaries) == pytest.approx(np.log(33))
    assert compute_loss(20 * summaries) < 1e-4
    assert compute_loss(20 * summaries.roll(-1, 0)) > 19


def test_catseq_d_feeds_the_detached_target_state_to_the_decoder(build_network, examples):
    network = build_network("catseq-d")
    encoder = network.generator.decoder.target_encoder
    assert encoder.hidden_size == 64
    assert affects_next_token(network, collect_states(network, examples, 3)[-1], "target_state")
    compute_likelihood_losses(network, load_small_recipe("catseq-d").likelihood, examples)[
        "decoder_loss"
    ].backward()
    assert encoder.weight_ih_l0.grad is None


def test_catseq_corr_conditions_attention_on_coverage(build_network, examples):
    network = build_network("catseq-corr")
    state = collect_states(network, examples, 3)[-1]
    torch.testing.assert_close(state["covered"].sum(1), torch.full((8,), 3.0))
    assert affects_next_token(network, state, "covered")


def test_catseq_corr_reviews_its_earlier_states(build_network, examples):
    network = build_network("catseq-corr")
    *earlier, state = collect_states(network, examples, 3)
    past = torch.stack([past_state["hidden"] for past_state in earlier], 1)
    torch.testing.assert_close(state["past_states"][:, -3:], past)
    assert (state["past_bans"] == 0).sum(1).tolist() == [3] * 8
    assert affects_next_token(network, state, "past_states")


@pytest.mark.parametrize("name", GENERATORS)
def test_only_catseq_tg_depends_on_the_title_flags(name, build_network, examples):
    network, shapes = build_network(name), examples.batch.text_inputs["shapes"]
    shorter = np.where(np.arange(shapes.shape[1]) < 2, shapes, 0)
    original, changed = (
        encode_examples(network, examples, shapes=variant) for variant in (shapes, shorter)
    )
    differs = (original["attention_memory"] - changed["attention_memory"]).abs().max() > 1e-3
    assert differs == (name == "catseq-tg")
