"""The ranked phrases of YAKE and KeyBERT, for `benchmarks.quality.keyphrases`.

This module runs in a separate environment and must not import `keyphrase`, because KeyBERT's
dependencies require an older `tokenizers` than training does.
"""

import json
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

type Predictions = list[list[str]]  # ranked phrases per text
_TOP_K = 20  # so that 5 remain after the evaluation protocol has removed duplicates
_BATCH_SIZE = 500


def predict_with_yake(texts: list[str], settings: Sequence[str]) -> list[Predictions]:
    """Return YAKE's predictions for `texts`, once per item of `settings`.

    A setting is `MAX_WORDS,DEDUPLICATION_THRESHOLD`, such as `2,0.9`.
    """
    from yake import KeywordExtractor

    extractors = [
        KeywordExtractor(n=int(max_words), dedup_lim=float(threshold), top=_TOP_K)
        for max_words, threshold in (setting.split(",") for setting in settings)
    ]
    return [
        [[phrase for phrase, _ in extractor.extract_keywords(text)] for text in texts]
        for extractor in extractors
    ]


def predict_with_keybert(texts: list[str], settings: Sequence[str]) -> list[Predictions]:
    """Return KeyBERT's predictions for `texts`, once per item of `settings`.

    A setting is `MIN_WORDS,MAX_WORDS,DIVERSITY,CANDIDATE_TYPE`. The type `ngrams` is KeyBERT's
    default. Candidates of the type `runs` never span a stop word or punctuation.
    """
    from keybert import KeyBERT

    model = KeyBERT("sentence-transformers/all-MiniLM-L6-v2")
    predictions_by_setting: list[Predictions] = [[] for _ in settings]
    for start in range(0, len(texts), _BATCH_SIZE):
        batch = texts[start : start + _BATCH_SIZE]
        text_embeddings, candidate_embeddings = model.model.embed(batch), {}
        for predictions, setting in zip(predictions_by_setting, settings, strict=True):
            min_words, max_words, diversity, candidate_type = setting.split(",")
            cache_key = int(min_words), int(max_words), candidate_type
            vectorizer = _create_vectorizer(*cache_key).fit(batch)
            if cache_key not in candidate_embeddings:
                candidates = vectorizer.get_feature_names_out()
                candidate_embeddings[cache_key] = model.model.embed(candidates)
            output = model.extract_keywords(
                batch,
                vectorizer=vectorizer,
                top_n=_TOP_K,
                use_mmr=float(diversity) > 0,
                diversity=float(diversity),
                doc_embeddings=text_embeddings,
                word_embeddings=candidate_embeddings[cache_key],
            )
            rankings = output if len(batch) > 1 else [output]  # KeyBERT unwraps a batch of one
            predictions += [[phrase for phrase, _ in ranking] for ranking in rankings]
    return predictions_by_setting


def _create_vectorizer(min_words: int, max_words: int, candidate_type: str) -> Any:
    """Return a CountVectorizer whose features are KeyBERT's candidates of `candidate_type`."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

    def list_content_ngrams(text: str) -> list[str]:
        tokens = re.findall(r"\w[\w-]*|\S", text.lower())
        is_content_word = [len(token) > 1 and token not in ENGLISH_STOP_WORDS for token in tokens]
        return [
            " ".join(tokens[start : start + size])
            for size in range(min_words, max_words + 1)
            for start in range(len(tokens) - size + 1)
            if all(is_content_word[start : start + size])
        ]

    if candidate_type == "runs":
        return CountVectorizer(analyzer=list_content_ngrams)
    return CountVectorizer(ngram_range=(min_words, max_words), stop_words="english")


_PREDICTORS: dict[str, Callable[[list[str], Sequence[str]], list[Predictions]]] = {
    "YAKE": predict_with_yake,
    "KeyBERT": predict_with_keybert,
}


@click.command()
@click.argument("system", type=click.Choice(list(_PREDICTORS)))
@click.argument("settings", nargs=-1, required=True)
def main(system: str, settings: Sequence[str]) -> None:
    """Read a JSON list of texts on standard input, and print their phrases per item of SETTINGS."""
    json.dump(_PREDICTORS[system](json.load(sys.stdin), settings), sys.stdout)


if __name__ == "__main__":
    main()
