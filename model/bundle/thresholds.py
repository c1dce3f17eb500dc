"""The hyperparameters of inference that affect results. Each bundle stores its values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """Inference thresholds and weights; `docs/text.md` describes the rule that each one sets."""

    max_whole_tokens: int = 700  # so that nearly every abstract is one window
    window_tokens: int = 500
    later_window_weight: float = 0.5
    references_weight: float = 0.05
    min_prose_share: float = 0.5  # share of plain words; a reference list has fewer
    max_references_prose_share: float = 0.35
    min_references_tokens: int = 100
    later_candidates: int = 200  # from all the windows after the first
    later_default_phrases: int = 8
    min_later_score: float = 0.06  # since the decoder writes something for any window
    longer_phrase_share: float = 0.7
    min_noun_score: float = 0  # in a default list, for a known phrase with an adjective suffix
    # Likewise, for a phrase that only occurs attached to another word.
    min_attached_score: float = 0
    leading_present_phrases: int = 5  # present phrases that an absent one may not paraphrase
    min_suggested_score: float = 0.004  # for an absent phrase, with `top_k`
    min_suggested_fit: float = 0
    min_absent_score: float = 0.045  # in a default list
    max_misfit: float = 1  # maximum off-topic probability, in excess of the phrase's score
    popularity_penalty: float = 6
    min_popular_topic_score: float = 0.1
    min_new_name_score: float = 0.15
    min_merged_absent_score: float = 0.1  # for adding a phrase to a record's existing keywords
    languages_without_absent: str = ""  # space-separated codes; applies to default lists
    min_known_share: float = 0.34  # minimum share of known words for a text to get absent phrases
    # Multiplies a one-word present phrase's score, to favour specific phrases.
    single_word_weight: float = 1
    fit_weight: float = 0.02  # the score floor of an absent phrase whose fit probability is 1
    list_score_phrases: int = 64
