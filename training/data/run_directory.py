"""The files of one training run, and the preparation of its corpus."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from keyphrase.model.atomic import remove_temporary_directories, write_atomically
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.errors import KeyphraseError, Message, Option
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.rules import Language
from keyphrase.model.schema import Paper
from keyphrase.model.text import TOKENISER_VERSION
from keyphrase.training.config.common import DataRecipe
from keyphrase.training.data.corpus import FORMAT_VERSION, Corpus, prepare_corpus
from keyphrase.training.data.counting import count_lexicon
from keyphrase.training.data.languages import learn_languages
from keyphrase.training.display import log_progress, track_progress

BEST, LAST, PRETRAINED = "best", "last", "pretrained"
_CORPUS_DIRECTORY, _SOURCE_FILE = "corpus", "source.json"
_POINTER_FILE = "corpus-path.txt"  # to a shared corpus; on Windows a symlink needs privileges


class RunDirectory:
    """The directory at `path` with a run's prepared corpus, lexicon, checkpoints and logs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.prepared = path / "prepared"

    def get_checkpoint_path(self, name: str) -> Path:
        """Return the path of the checkpoint `name`, which may not exist."""
        return self.path / "checkpoints" / f"{name}.pt"

    def list_checkpoint_names(self) -> list[str]:
        """Return the names of the saved checkpoints, sorted."""
        return sorted(path.stem for path in self.get_checkpoint_path(LAST).parent.glob("*.pt"))

    def load_lexicon(self) -> Lexicon:
        """Load and return the lexicon of the prepared corpus."""
        return Lexicon.load(self.prepared)

    def read_source(self) -> dict[str, Any]:
        """Return the settings and the fingerprint of the papers that the corpus was made from."""
        return dict(json.loads((self.prepared / _SOURCE_FILE).read_bytes()))

    def open_corpus(self) -> Corpus:
        """Open and return the prepared corpus, which may be in another run's directory."""
        if not (directory := self._get_corpus_directory()).is_dir():
            raise KeyphraseError(
                f"the corpus of {self.path} is missing: expected {directory.resolve()}"
            )
        return Corpus(directory)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Lock this directory against other processes, and delete a killed run's partial files."""
        try:
            lock = FileLock(self.path / "lock", blocking=False).acquire()
        except Timeout as error:
            raise KeyphraseError(f"another process is training in {self.path}") from error
        with lock:
            for directory in (self.path, self.get_checkpoint_path(LAST).parent):
                remove_temporary_directories(directory)
            yield

    def prepare(
        self,
        papers: Iterable[Paper] | None,
        recipe: DataRecipe,
        worker_count: int,
        shared_with: RunDirectory | None = None,
        build_lexicon: Callable[[Corpus, DataRecipe], Lexicon] = count_lexicon,
        languages: Sequence[Language] = (),
    ) -> None:
        """Write the corpus of `papers` and its lexicon, or check that the existing ones match.

        `papers` may be None if this run, or the run `shared_with`, is already prepared.
        `build_lexicon` returns the corpus's lexicon. Without `languages`, those that `recipe` names
        are learnt from the papers.
        """
        settings = {
            "format_version": FORMAT_VERSION,
            "tokeniser_version": TOKENISER_VERSION,
            "data": asdict(recipe),
        }
        reader = _FingerprintingReader(papers or (), recipe.max_papers)
        if self.prepared.exists() or shared_with:
            expected = settings if papers is None else settings | reader.read_fingerprint()
            if self.prepared.exists():
                self._check_source(expected, t"choose another {Option('out')}")
            if shared_with and not self.get_checkpoint_path(LAST).exists():
                self._share_corpus(shared_with, expected)
            return
        with write_atomically(self.prepared) as temporary_directory:
            labelled: Iterable[Paper] = reader.papers
            if not languages and (codes := recipe.languages.split()) != [ENGLISH.code]:
                languages = learn_languages(codes, labelled := list(labelled))
            corpus = prepare_corpus(
                track_progress("tokenising", labelled),
                recipe.max_tokens,
                worker_count,
                temporary_directory / _CORPUS_DIRECTORY,
                recipe.max_phrase_words,
                languages or (ENGLISH,),
            )
            source = settings | reader.read_fingerprint()
            if len(corpus) < 2 or not len(corpus.labels):
                raise KeyphraseError(
                    t"training needs {Option('train')} with two or more papers that have labels; "
                    t"got {len(corpus)} papers with {len(corpus.labels)} usable labels"
                )
            log_progress(
                f"counting {len(corpus):,} papers; skipped {source['skipped']:,} with no labels"
            )
            build_lexicon(corpus, recipe).save(temporary_directory)
            (temporary_directory / _SOURCE_FILE).write_text(json.dumps(source), "ascii")
            del corpus  # Windows cannot rename a directory whose files are mapped

    def _get_corpus_directory(self) -> Path:
        """Return the directory of the corpus, following the pointer file if it is shared."""
        pointer = self.prepared / _POINTER_FILE
        return self.prepared / (
            os.fsdecode(pointer.read_bytes()) if pointer.exists() else _CORPUS_DIRECTORY
        )

    def _check_source(self, expected: dict[str, Any], advice: Message) -> None:
        """Raise, with `advice`, unless the corpus has the `expected` settings and fingerprint.

        The tokeniser version is ignored, since a corpus remains valid for the run that prepared it.
        """
        source = self.read_source()
        # The defaults supply any [data] keys that are newer than the run.
        actual = source | asdict(DataRecipe(**source["data"]))
        for key, value in (expected | expected["data"]).items():
            if key not in ("data", "tokeniser_version") and actual.get(key) != value:
                raise KeyphraseError(
                    t"run directory {self.path} was prepared from other papers or [data] settings: "
                    t"it has {key}={actual.get(key)!r}, expected {value!r}; {advice}"
                )

    def _share_corpus(self, other: RunDirectory, expected: dict[str, Any]) -> None:
        """Point to the corpus of the run `other`, and copy its lexicon, which export needs."""
        if not other.prepared.exists():
            raise KeyphraseError(f"{other.path} contains no run to start from")
        other._check_source(
            self.read_source() if self.prepared.exists() else expected, "start from another run"
        )
        if self.prepared.exists():
            return
        with write_atomically(self.prepared) as temporary_directory:
            shutil.copytree(
                other.prepared,
                temporary_directory,
                ignore=shutil.ignore_patterns(_CORPUS_DIRECTORY),
            )
            target, prepared = other._get_corpus_directory().resolve(), self.prepared.resolve()
            is_same_drive = target.anchor == prepared.anchor
            path = os.path.relpath(target, prepared) if is_same_drive else target
            (temporary_directory / _POINTER_FILE).write_bytes(os.fsencode(path))


class _FingerprintingReader:
    """Yields up to `limit` labelled papers, and hashes them to check a resumed run's data."""

    def __init__(self, papers: Iterable[Paper], limit: int | None) -> None:
        self._digest, self._labelled_count, self._skipped_count = hashlib.sha256(), 0, 0
        self.papers = islice(self._filter_labelled(papers), limit)

    def read_fingerprint(self) -> dict[str, Any]:
        """Read any remaining papers, and return the counts and the digest of all that were read."""
        for _ in self.papers:
            pass
        return {
            "papers": self._labelled_count,
            "skipped": self._skipped_count,
            "sha256": self._digest.hexdigest(),
        }

    def _filter_labelled(self, papers: Iterable[Paper]) -> Iterator[Paper]:
        """Yield those of `papers` that have labels, updating the counts and the digest."""
        for paper in papers:
            if paper.keyphrases:
                self._labelled_count += 1
                self._digest.update(
                    json.dumps([paper.title, paper.abstract, paper.keyphrases]).encode()
                )
                yield paper
            else:
                self._skipped_count += 1
