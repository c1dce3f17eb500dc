from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from keyphrase.model.bundle.vocabulary import (
    END,
    PAD,
    SEPARATOR,
    START,
    TAG,
    IndexedText,
    hash_phrases,
)
from keyphrase.model.features.batch import Batch, Phrases
from keyphrase.model.inference.sequences import MAX_STEPS, are_after_tag, split_phrases
from keyphrase.model.networks.bi_gru import BiGRU
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.model.text.tokens import tokenise
from keyphrase.training.systems.rewards import find_duplicates
from keyphrase.training.systems.rollouts import generate_rollouts
from keyphrase.training.systems.targets import build_guided_sequences


def make_batch(lexicon, *titles):
    """Return a batch of papers that have `titles` and no abstracts."""
    papers = [tokenise(title, "") for title in titles]
    return Batch(
        [
            IndexedText(*lexicon.vocabulary.index_stems(paper.stems), paper.flags)
            for paper in papers
        ],
        lexicon,
    )


def score_phrases(network, batch, *phrases, transform=lambda encoded: encoded):
    """Return the phrase and list logits of the two-word `phrases` for each paper of `batch`."""
    numbered = [batch.lexicon.vocabulary.index_stems(phrase.split()) for phrase in phrases]
    ids, hashes = (np.array([part] * len(batch.word_ids)) for part in zip(*numbered, strict=True))
    with torch.no_grad():
        encoded = transform(network.generator.encode(network.to_tensors(batch.inputs)))
        [output] = network.score_lists(encoded, batch, Phrases(ids, hash_phrases(hashes)))
        return output.phrase_logits, output.list_logits


@pytest.fixture
def examples(source):
    return source.build_examples(np.arange(8), 0.0, np.random.default_rng(0))


def test_bi_gru_matches_a_packed_gru_in_values_and_gradients():
    torch.manual_seed(0)
    bi_gru, packed_gru = BiGRU(5, 4), nn.GRU(5, 4, batch_first=True, bidirectional=True)
    pairs = list(zip(bi_gru.parameters(), packed_gru.parameters(), strict=True))
    for parameter, reference in pairs:
        reference.data.copy_(parameter.data)
    inputs, lengths = torch.randn(3, 7, 5, requires_grad=True), torch.tensor([4, 7, 1])
    weights = torch.randn(3, 7, 8) * (torch.arange(7) < lengths[:, None])[..., None]
    packed, packed_final_states = packed_gru(
        nn.utils.rnn.pack_padded_sequence(inputs, lengths, True, False)
    )
    expected = (
        nn.utils.rnn.pad_packed_sequence(packed, True)[0] * weights
    ).sum() + packed_final_states.sum()
    states, final_states = bi_gru(inputs.transpose(0, 1), lengths)
    actual = (states * weights).sum() + final_states.sum()
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, [inputs, *bi_gru.parameters()]),
        torch.autograd.grad(expected, [inputs, *packed_gru.parameters()]),
    )
    with torch.no_grad():
        torch.testing.assert_close(bi_gru(inputs.transpose(0, 1), lengths)[0], states)


def test_stepwise_decoding_matches_teacher_forcing(untrained_network, examples):
    generator = untrained_network.generator
    state = generator.encode(untrained_network.to_tensors(examples.batch.inputs))
    sequences = build_guided_sequences(
        generator, state, untrained_network.to_tensors(examples.targets)
    )
    log_probabilities = generator.compute_log_probabilities(state, sequences)
    assert (sequences != PAD).any(1).tolist() == [True] * 8
    assert log_probabilities.min() > -20  # no target is impossible
    token = torch.full((len(sequences),), START)
    for step, target in enumerate(sequences.T):
        actions, updates = generator.step(state | {"token": token})
        probabilities = generator.decoder.compute_distribution(actions, state["source_tokens"])
        torch.testing.assert_close(probabilities.sum(1), torch.ones(len(sequences)))
        greedy = generator.greedy_step(state | {"token": token})["token"]
        max_probability, action = actions.probabilities.max(1)
        skips_vocabulary = (
            max_probability >= (actions.copy_probability + actions.generate_probability)[:, 0]
        )
        action_token = actions.tokens.gather(1, action[:, None])[:, 0]
        assert torch.equal(greedy, action_token.where(skips_vocabulary, probabilities.argmax(1)))
        stepped = probabilities.gather(1, target[:, None])[:, 0].log()
        torch.testing.assert_close(stepped[target != PAD], log_probabilities[target != PAD, step])
        state, token = state | updates, target


@pytest.mark.parametrize(("word_bias", "last_token"), [(-20, END), (0, PAD)])
@torch.no_grad()
def test_the_fast_path_matches_the_decoder_until_a_word_is_copied_or_generated(
    recipe, source, examples, word_bias, last_token
):
    torch.manual_seed(1)
    network = GuidedNetwork(recipe.network, source.lexicon).eval()
    generator, fast_decoder = network.generator, network.create_fast_decoder()
    nn.init.normal_(generator.decoder.candidate_query.weight)
    generator.decoder.gate.bias.copy_(torch.tensor([word_bias, word_bias, 0, -5, -6]))
    state = generator.encode(network.to_tensors(examples.batch.inputs))
    state |= fast_decoder.start(state) | {"token": torch.full((8,), START)}
    steps = []
    for _ in range(MAX_STEPS):
        updates = fast_decoder.step(state)
        state |= updates | generator.greedy_step(state)
        steps.append([updates["token"].tolist(), state["token"].tolist()])
    for fast, full in np.transpose(steps, (2, 1, 0)).tolist():
        end = fast.index(last_token)
        assert fast[:end] == full[:end] and fast.index(TAG) > 0
        assert last_token == PAD or full[end] == END
        assert set(fast[end + 1 :]) == {END}


def test_the_target_is_present_phrases_then_the_tag_then_absent_ones(untrained_network, examples):
    encoded = untrained_network.generator.encode(
        untrained_network.to_tensors(examples.batch.inputs)
    )
    targets = untrained_network.to_tensors(examples.targets)
    sequences = build_guided_sequences(untrained_network.generator, encoded, targets).numpy()
    first_pointer = examples.batch.first_pointer
    written = split_phrases(sequences, encoded["candidates"].numpy(), first_pointer)
    hashes, after_tag = (
        examples.batch.resolve_phrases(written).hashes,
        are_after_tag(sequences, first_pointer),
    )
    assert len(examples.labels.hashes) == 8 and hashes[~after_tag].any()
    for row, (first, second, field) in enumerate(examples.labels.hashes):
        assert list(hashes[row][after_tag[row]]) == [field]
        assert set(hashes[row][~after_tag[row]]) <= {first, second, 0}


def test_random_weights_emit_only_distinct_spans_before_the_tag(untrained_network, examples):
    encoded = untrained_network.generator.encode(
        untrained_network.to_tensors(examples.batch.inputs)
    )
    untrained_network.generator.decoder.gate.bias.data[3] = -8  # delay the tag
    rollouts = generate_rollouts(untrained_network.generator, encoded, examples, sample_count=3)
    hashes = rollouts.phrases.hashes.reshape(rollouts.after_tag.shape) * ~rollouts.after_tag
    assert np.count_nonzero(hashes) > 50
    assert not find_duplicates(hashes).any()
    for written, spans in zip(hashes, examples.batch.span_hashes, strict=True):
        assert np.isin(written[written != 0], spans).all()


def test_phrases_end_at_separators_and_a_pointer_is_a_whole_candidate():
    sequences = [
        [7, 8, SEPARATOR, TAG, 9, SEPARATOR, END, PAD, PAD],
        [TAG, 5, SEPARATOR, 6, 7, 8, 9, 5, SEPARATOR],
        [5, SEPARATOR, 6, SEPARATOR, 7, SEPARATOR, TAG, 8, 9],
        [21, TAG, 5, SEPARATOR, 20, END, PAD, PAD, PAD],
    ]
    candidates = np.array([[[11, SEPARATOR, 0, 0, 0, 0], [12, 13, SEPARATOR, 0, 0, 0]]] * 4)
    written = split_phrases(np.array(sequences), candidates, first_pointer=20)
    phrases = [[[token for token in phrase if token] for phrase in row] for row in written.tolist()]
    assert phrases == [
        [[7, 8], [9], []],
        [[5], [6, 7, 8, 9, 5], []],
        [[5], [6], [7]],
        [[12, 13], [5], [11]],
    ]
    assert are_after_tag(np.array(sequences), 20).tolist() == [
        [0, 1, 0],
        [1, 1, 0],
        [0, 0, 0],
        [0, 1, 1],
    ]


def test_a_papers_states_do_not_depend_on_its_padding(untrained_network, source):
    titles = "Whale survey for coral reef", "Edge model for pixel depth in stereo camera texture"
    unpadded, padded = (
        untrained_network.generator.encoder(
            untrained_network.to_tensors(make_batch(source.lexicon, *subset).inputs)
        )[0]
        for subset in (titles[:1], titles)
    )
    torch.testing.assert_close(padded[:1, : unpadded.shape[1]], unpadded)


def test_a_phrase_scores_higher_for_a_paper_from_its_field(tiny_network, tiny_run):
    batch = make_batch(
        tiny_run.load_lexicon(), "Whale survey for coral reef", "Edge model for pixel depth"
    )
    marine_logit, vision_logit = score_phrases(tiny_network, batch, "marine biology")[0][:, 0]
    assert marine_logit > vision_logit + 1


def test_a_score_depends_on_the_paper_through_attention(untrained_network, source):
    batch = make_batch(source.lexicon, "Whale survey for coral reef")
    untrained_network.discriminator.attention_query.weight.data *= 30

    def scale_deviations(encoded):
        """Scale the states around their mean, which uniform attention could not detect."""
        mean = encoded["memory"].mean(1, keepdim=True)
        return encoded | {"memory": mean + 5 * (encoded["memory"] - mean)}

    baseline = score_phrases(untrained_network, batch, "pixel depth")[0]
    assert (
        score_phrases(untrained_network, batch, "pixel depth", transform=scale_deviations)[0]
        - baseline
    ).abs() > 1e-3


def test_phrase_scores_are_independent_and_list_scores_ignore_order(untrained_network, source):
    batch = make_batch(source.lexicon, "Whale survey for coral reef")
    single_logits, short_list = score_phrases(untrained_network, batch, "coral reef")
    batch_logits, long_list = score_phrases(
        untrained_network, batch, "pixel depth", "whale survey", "coral reef"
    )
    _, reordered = score_phrases(
        untrained_network, batch, "coral reef", "pixel depth", "whale survey"
    )
    torch.testing.assert_close(batch_logits[:, 2], single_logits[:, 0])
    torch.testing.assert_close(reordered, long_list)
    assert (short_list - long_list).abs() > 1e-4


def test_priors_exclude_a_training_papers_contribution(source):
    table = replace(source.lexicon.table, counts=np.array([[0, 0, 0], [2, 2, 9], [3, 3, 10]]))
    contribution = np.ones((3, 1))
    assert not table.get_priors(np.array([1]), contribution).any()
    leave_one_out, unseen = (
        table.get_priors(np.array([2]), contribution),
        table.get_priors(np.array([1])),
    )
    assert unseen.any()
    np.testing.assert_array_equal(leave_one_out, unseen)
