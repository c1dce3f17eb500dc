"""Add subjects to results, in three steps: plan the engine's passes, generate, rank subjects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from keyphrase.model.schema import Options, Paper, Result, ResultWarning
from keyphrase.model.subjects.candidates.features import Phrase
from keyphrase.model.subjects.candidates.text import Text
from keyphrase.model.subjects.loader import open_vocabulary
from keyphrase.model.subjects.vocabulary import Query, SubjectVocabulary

Request = tuple[Paper, Options]
_RANKING_TOP_K = 10  # the ranker reads this many present keyphrases, and as many absent ones


class Plan(NamedTuple):
    """A request, its opened vocabulary, and the options of each engine pass that it needs."""

    paper: Paper
    options: Options
    vocabulary: SubjectVocabulary | None
    passes: list[Options]


def generate_with_subjects(
    requests: Sequence[Request], generate: Callable[[list[Request]], list[Result]], model_name: str
) -> list[Result]:
    """Return a result for each of `requests`, with subjects if its options name a vocabulary.

    `generate` is the method of the engine called `model_name`. It is called once.
    """
    paths = {options.vocabulary for _, options in requests}
    vocabularies = {path: open_vocabulary(path) if path else None for path in paths}
    plans = [_plan_request(p, options, vocabularies[options.vocabulary]) for p, options in requests]
    generated = generate([(plan.paper, options) for plan in plans for options in plan.passes])
    return _add_subjects(plans, generated, model_name)


def build_ranking_options(language: str | None) -> Options:
    """Return the options for the keyphrases that the ranker reads, for a text in `language`.

    They are fixed, so that a caller's other options cannot change a subject's score.
    """
    return Options(top_k=_RANKING_TOP_K, scores=True, language=language)


def build_query(
    vocabulary: SubjectVocabulary, paper: Paper, result: Result, language: str | None
) -> Query:
    """Return the query to `vocabulary` for `paper`, with the keyphrases in `result`.

    `language` is the caller's. It overrides `result.language`, since the model may not support it.
    """
    language = vocabulary.choose_label_language(language or result.language)
    text = Text.from_paper(paper, language, vocabulary.encoder)
    phrases = result.present[:_RANKING_TOP_K] + result.absent[:_RANKING_TOP_K]
    used = phrases if vocabulary.manifest.uses_phrases else []
    return Query(text, [Phrase(phrase.text, phrase.score or 0) for phrase in used])


def _plan_request(paper: Paper, options: Options, vocabulary: SubjectVocabulary | None) -> Plan:
    """Return a plan whose first pass gives the caller's keyphrases, and last the ranker's.

    One pass does both, unless `options` would shorten or filter the ranker's lists or drop scores.
    """
    passes = [options, build_ranking_options(options.language)]
    is_cut = (options.top_k or 0) < _RANKING_TOP_K or options.min_score or options.exclude
    if vocabulary and options.subjects_only:
        needs_language = not options.language and len(vocabulary.manifest.languages) != 1
        passes = passes[1:] if vocabulary.manifest.uses_phrases or needs_language else []
    elif not (vocabulary and vocabulary.manifest.uses_phrases) or (options.scores and not is_cut):
        passes = [options]
    return Plan(paper, options, vocabulary, passes)


def _add_subjects(plans: list[Plan], generated: list[Result], model_name: str) -> list[Result]:
    """Return a result for each of `plans`, given the results of all their passes in `generated`."""
    remaining, empty = iter(generated), Result([], [], None, model=model_name)
    by_plan = [[next(remaining) for _ in plan.passes] or [empty] for plan in plans]
    results = [pass_results[0] for pass_results in by_plan]
    for vocabulary in {plan.vocabulary for plan in plans if plan.vocabulary}:
        queries = {
            index: build_query(vocabulary, plan.paper, by_plan[index][-1], plan.options.language)
            for index, plan in enumerate(plans)
            if plan.vocabulary is vocabulary
        }
        for (index, (text, _)), candidates in zip(
            queries.items(), vocabulary.generate_candidates([*queries.values()]), strict=True
        ):
            options, result = plans[index].options, results[index]
            if options.subjects_only:
                result = replace(result, present=[], absent=[], sequence_score=None)
            subjects = vocabulary.rank_candidates(text, candidates, options)
            warnings = _build_language_warnings(options.language or result.language, text)
            results[index] = replace(result, subjects=subjects, warnings=result.warnings + warnings)
    return results


def _build_language_warnings(language: str | None, text: Text) -> list[ResultWarning]:
    """Return a warning if `text` was matched in a language other than the paper's `language`."""
    if language in (None, text.language):
        return []
    message = f"the vocabulary has no labels in {language}, so those in {text.language} were used"
    return [ResultWarning("no_labels_in_language", message)]
