"""Fine-tune a trained model on a new set of labels, from a few hundred papers or more."""

import gc
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from keyphrase.model.atomic import check_writable
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import (
    MULTILINGUAL,
    SHIPPED_BUNDLES,
    Manifest,
    find_shipped_bundle,
    read_manifest,
)
from keyphrase.model.errors import KeyphraseError, Option
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.networks.weights import read_weights
from keyphrase.model.schema import Device, Paper
from keyphrase.model.workers.pool import Pool
from keyphrase.model.workers.worker import EngineSettings, LocalWorker
from keyphrase.training import distributed
from keyphrase.training.config.recipe import GuidedRecipe, Recipe, parse_recipe
from keyphrase.training.data.languages import check_word_spacing, detect_language, learn_languages
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.display import log_progress
from keyphrase.training.evaluation.metrics import Metrics, evaluate_model
from keyphrase.training.export.bundle import check_replaceable, export_bundle
from keyphrase.training.loop.checkpoints import Checkpoint, Progress
from keyphrase.training.loop.trainer import Trainer
from keyphrase.training.loop.validation import calibrate_scores, evaluate_network, sum_f1
from keyphrase.training.systems.designs import build_system
from keyphrase.training.systems.guided.extending import extend_lexicon, extend_weights
from keyphrase.training.weights import read_network

_MIN_PAPERS = 30
_MEAN_AUTHOR_LABEL_COUNT = 4.6  # the mean number of keyphrases that authors give a paper
_TEST_SHARE, _VALIDATION_SHARE, _MAX_HELD_OUT_PAPERS = 0.15, 0.1, 2000
_MIN_LANGUAGE_SHARE = 0.6
_F1_CHANGE_STD = 20  # the approximate standard deviation of one paper's change in F1
# A paper's only label is probably an unsplit list if it has several separators or many words.
_BRACKETS, _SEPARATOR = re.compile(r"\([^()]*\)"), re.compile(r"[;|·•\t]|,(?!\d)|\s[/–—-]\s|/|\s\s")
_MAX_LABEL_WORDS, _MAX_UNSPLIT_SHARE = 6, 0.2


class FineTuningReport(NamedTuple):
    """The test metrics before and after fine-tuning, and whether the model changed."""

    before: Metrics
    after: Metrics
    has_improved: bool
    is_changed: bool  # may be True without `has_improved`, if the scores were recalibrated


class _Split(NamedTuple):
    """The labelled papers, in three disjoint sets."""

    test: list[Paper]  # used only to evaluate the result
    validation: list[Paper]  # used to select the best round and to calibrate the scores
    train: list[Paper]


def finetune(
    bundle: Path | None,
    papers: Iterable[Paper],
    recipe: Recipe,
    destination: Path,
    device: Device,
    threads: int,
    language: str | None = None,
) -> FineTuningReport:
    """Fine-tune `bundle` on `papers` with `recipe`, write it to `destination`, and report metrics.

    The result is never worse than `bundle` on the held-out test papers in a language that it
    supports. If `bundle` is None, the shipped model for `language` is used, which is by default
    detected.
    """
    if bundle and destination.exists() and destination.samefile(bundle):
        raise KeyphraseError(
            t"{destination} is the model to start from; choose another {Option('out')}"
        )
    if destination.resolve() in map(Path.resolve, SHIPPED_BUNDLES):
        raise KeyphraseError(t"{destination} is a shipped model; choose another {Option('out')}")
    check_replaceable(destination)
    check_writable(destination)
    split = _split_papers(list(papers), recipe.seed)
    language_code = language or _detect_majority_language(split.train)
    check_word_spacing(language_code, split.train)
    bundle = bundle or find_shipped_bundle(language_code) or MULTILINGUAL
    base_manifest = read_manifest(bundle)
    device_type, base_recipe = (
        distributed.configure_device(device, threads),
        parse_recipe(base_manifest.recipe),
    )
    if base_recipe.design != "aided" or recipe.design != "aided":
        raise KeyphraseError(
            'fine-tuning needs a model and a recipe whose design is "aided", but theirs are '
            f'"{base_recipe.design}" and "{recipe.design}"'
        )
    with Pool(
        [
            LocalWorker(
                EngineSettings(bundle, base_manifest, "cpu", 0).open_engine_without_fallback()
            )
        ]
    ) as pool:
        before = evaluate_model(split.test, pool.map, language_code)
    mean_label_count = fmean(len(paper.keyphrases) for paper in split.train)
    recipe = _adapt_recipe(recipe, base_recipe, base_manifest, mean_label_count, language_code)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        run = RunDirectory(Path(directory))
        checkpoint_name = _train_from_bundle(run, bundle, recipe, split, device_type, threads)
        gc.collect()  # unmaps the corpus files, which Windows cannot delete while they are mapped
        checkpoint = Checkpoint.load(run.get_checkpoint_path(checkpoint_name))
        after = _evaluate_checkpoint(checkpoint, run.load_lexicon(), split.test, language_code)
        gain, standard_error = (
            sum_f1(after) - sum_f1(before),
            _F1_CHANGE_STD / len(split.test) ** 0.5,
        )
        has_improved = gain > standard_error or language_code not in base_manifest.languages
        is_changed = True
        if not has_improved:
            (lexicon := Lexicon.load(bundle)).save(run.prepared)
            checkpoint = _create_base_checkpoint(bundle, base_manifest, lexicon, split.validation)
            after = _evaluate_checkpoint(checkpoint, lexicon, split.test, language_code)
            if sum_f1(after) < sum_f1(before):
                checkpoint = _create_base_checkpoint(
                    bundle, base_manifest, lexicon, calibration_papers=[]
                )
                after, is_changed = before, False
        checkpoint.progress.validations[checkpoint.progress.checkpoint_name or checkpoint_name] = (
            after
        )
        checkpoint.save(run.get_checkpoint_path(checkpoint_name))
        export_bundle(run, checkpoint_name, destination, started_from=base_manifest.name)
    return FineTuningReport(before, after, has_improved, is_changed)


def _adapt_recipe(
    recipe: GuidedRecipe,
    base_recipe: GuidedRecipe,
    base_manifest: Manifest,
    mean_label_count: float,
    language_code: str,
) -> GuidedRecipe:
    """Return `recipe` with the base model's network, and rewards scaled to `mean_label_count`."""
    adversarial, ratio = recipe.adversarial, max(mean_label_count / _MEAN_AUTHOR_LABEL_COUNT, 1)
    # The new labels themselves determine the value of single words, and what is off topic.
    thresholds = replace(
        base_manifest.thresholds, single_word_weight=1, max_misfit=1, min_suggested_fit=0
    )
    if (
        language_code not in base_manifest.languages
    ):  # the precision of absent phrases in this language is unmeasured
        thresholds = replace(thresholds, languages_without_absent=language_code)
    return replace(
        recipe,
        data=replace(
            recipe.data,
            languages=language_code,
            max_phrase_words=base_recipe.data.max_phrase_words,
            prune_spans=base_recipe.data.prune_spans,
        ),
        network=base_recipe.network,
        thresholds=replace(thresholds, min_absent_score=adversarial.absent_cost),
        adversarial=replace(adversarial, expected_labels=ratio * adversarial.expected_labels),
    )


def _train_from_bundle(
    run: RunDirectory,
    bundle: Path,
    recipe: GuidedRecipe,
    split: _Split,
    device_type: str,
    threads: int,
) -> str:
    """Train `run` from the weights of `bundle`, and return the name of its best checkpoint."""
    base_lexicon, language_code = Lexicon.load(bundle), recipe.data.languages
    language = (
        base_lexicon.find_language(language_code)
        or learn_languages([language_code], split.train)[0]
    )
    build_lexicon = partial(extend_lexicon, base_lexicon)
    run.prepare(
        split.train, recipe.data, threads, build_lexicon=build_lexicon, languages=[language]
    )
    trainer = Trainer(recipe, split.validation, run)
    trainer.network.load_state_dict(
        extend_weights(read_weights(bundle), recipe.network, base_lexicon, trainer.source.lexicon)
    )
    trainer.train_remaining_phases(device_type)
    validations = trainer.progress.validations
    return max(validations, key=lambda name: sum_f1(validations[name]))


def _evaluate_checkpoint(
    checkpoint: Checkpoint, lexicon: Lexicon, papers: list[Paper], language_code: str
) -> Metrics:
    """Return the metrics of `checkpoint` on `papers`."""
    network = build_system(checkpoint.recipe, lexicon, checkpoint.weights).network
    return evaluate_network(network, lexicon, checkpoint.recipe.thresholds, papers, language_code)


def _detect_majority_language(papers: list[Paper]) -> str:
    """Return the code of the language of `papers`. Raise if none has a clear majority."""
    [(language_code, count)] = Counter(map(detect_language, papers)).most_common(1)
    if count < _MIN_LANGUAGE_SHARE * len(papers) or len(language_code) != 2:
        raise KeyphraseError(
            t"the papers are in several languages: the most common, {language_code!r}, has "
            t"{count:,} of {len(papers):,}; keep one language, or set {Option('language')}"
        )
    if language_code != ENGLISH.code:
        log_progress(f"the papers' language is {language_code}")
    return language_code


def _create_base_checkpoint(
    bundle: Path, base_manifest: Manifest, lexicon: Lexicon, calibration_papers: list[Paper]
) -> Checkpoint:
    """Return the weights of `bundle` as a checkpoint, recalibrated on any `calibration_papers`."""
    network = read_network(bundle, lexicon)
    if calibration_papers:
        calibrate_scores(network, lexicon, base_manifest.thresholds, calibration_papers)
    recipe = replace(parse_recipe(base_manifest.recipe), thresholds=base_manifest.thresholds)
    return Checkpoint(
        recipe, Progress(checkpoint_name=base_manifest.training["checkpoint"]), network.state_dict()
    )


def _split_papers(papers: list[Paper], seed: int) -> _Split:
    """Return the distinct labelled `papers`, shuffled with `seed` and split into three sets."""
    labelled = list({(p.title, p.abstract): p for p in papers if p.keyphrases}.values())
    if len(labelled) < _MIN_PAPERS:
        raise KeyphraseError(
            t"fine-tuning needs {_MIN_PAPERS} or more distinct papers with keyphrases, but got "
            t"{len(labelled):,} of {len(papers):,}; {Option('label_column')} names their column"
        )
    _check_labels_are_split(labelled)
    random.Random(seed).shuffle(labelled)
    test_count, validation_count = (
        min(int(share * len(labelled)), _MAX_HELD_OUT_PAPERS)
        for share in (_TEST_SHARE, _VALIDATION_SHARE)
    )
    log_progress(
        f"holding out {test_count:,} of {len(labelled):,} papers for testing and "
        f"{validation_count:,} for validation; skipped {len(papers) - len(labelled):,} "
        "that are duplicates or unlabelled"
    )
    return _Split(
        labelled[:test_count],
        labelled[test_count : test_count + validation_count],
        labelled[test_count + validation_count :],
    )


def _check_labels_are_split(papers: list[Paper]) -> None:
    """Raise if many of `papers` have a single label that looks like a list of labels.

    The test papers would be misread in the same way, so the metrics would not reveal the mistake.
    """
    single_labels = (
        _BRACKETS.sub("", p.keyphrases[0]).strip() for p in papers if len(p.keyphrases) == 1
    )
    unsplit_labels = [
        label
        for label in single_labels
        if len(_SEPARATOR.findall(label)) > 1 or len(label.split()) > _MAX_LABEL_WORDS
    ]
    if len(unsplit_labels) > _MAX_UNSPLIT_SHARE * len(papers):
        raise KeyphraseError(
            t"{len(unsplit_labels):,} of {len(papers):,} papers have one label that looks like "
            t"several, such as {unsplit_labels[0][:200]!r}; set {Option('keyword_separator')}"
        )
