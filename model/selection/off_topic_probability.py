"""Estimate the probability that a paper is not about an absent phrase.

A score estimates whether the authors would list a phrase, and they would not list most relevant
ones. The best additional feature is how informative absence is: a paper about "malaria" contains
the word, and one about "ecology" need not. The weights are a logistic regression on 902
model-labelled phrases of validation papers.
"""

from math import exp, log, log1p

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.inference.encoded_batch import ScoredCandidate

_MIN_PROBABILITY = 1e-4  # the precision of rounded scores


def estimate_off_topic_probability(candidate: ScoredCandidate, lexicon: Lexicon) -> float:
    """Return the probability that `candidate` is off topic, using its counts in `lexicon`."""
    label_count, present_label_count, document_count = lexicon.topic_counts[
        candidate.topic
    ].tolist()
    fit_probability = min(max(candidate.fit_probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    log_odds = (
        0.89
        - 0.68 * log(max(candidate.score, _MIN_PROBABILITY))
        - 0.5 * log(fit_probability / (1 - fit_probability))
        - 1.14 * candidate.has_all_words_in_text
        + 0.69 * (log1p(present_label_count) - log1p(label_count - present_label_count))
        - 0.39 * log1p(document_count)
    )
    return 1 / (1 + exp(-log_odds))
