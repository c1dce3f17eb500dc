"""A user's corrections to the merges, as a VOSviewer thesaurus: `label` and `replace by`."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from keyphrase.model.encoding import open_bytes
from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files.formats.tables.delimited import escape_formula
from keyphrase.service.files.readers.columns import Columns
from keyphrase.service.files.readers.source import ReadOptions, Source
from keyphrase.service.files.records import read_source
from keyphrase.service.report.names.merging import Spellings

HEADER = ("label", "replace by")


@dataclass(frozen=True)
class Thesaurus:
    """The rows of a thesaurus file, and a callback for notices about them."""

    name: str
    rows: list[tuple[str, str]]  # an empty replacement drops its label
    notify: Callable[[str], None]

    @staticmethod
    def read(path: Path, options: ReadOptions) -> Thesaurus:
        """Return the thesaurus in `path`. Of `options`, only `notify` applies."""
        with open_bytes(path) as data:
            return Thesaurus.from_source(
                Source(str(path), data, ReadOptions(notify=options.notify), is_only_input=True)
            )

    @staticmethod
    def from_source(source: Source) -> Thesaurus:
        """Return the thesaurus in `source`, which may be any table that `read_source` accepts."""
        source.options = ReadOptions(Columns(*HEADER), notify=source.options.notify)
        if source.is_text:
            source.suffix = ".csv"  # a .txt file could be taken for one paper's text
        is_bare_header = re.sub(r"\W", "", source.head_text).lower() == "labelreplaceby"
        rows = []
        try:
            for record in () if is_bare_header else read_source(source):
                if record.error:
                    raise KeyphraseError(t"{record.entry.location}: {record.error}")
                rows.append(
                    (_unescape_cell(record.paper.title), _unescape_cell(record.paper.abstract))
                )
        except KeyphraseError as error:
            expected = "a thesaurus is a table with the columns `label` and `replace by`"
            raise KeyphraseError(t"{error} ({expected})") from error
        thesaurus = Thesaurus(source.name, [row for row in rows if row[0]], source.options.notify)
        thesaurus._resolve_replacements(
            str
        )  # reject conflicts and cycles before reading the papers
        return thesaurus

    def correct_names(self, names: dict[str, str], spellings: Spellings) -> dict[str, str]:
        """Return `names`, a map from spellings to topic names, corrected by the rows.

        A row renames its label. If that is a topic's name, the topic's spellings that have no row
        are renamed too. `spellings` is used to name the topics that deleted rows split off.
        """
        to_label = make_label_function(names)
        rows = self._resolve_replacements(to_label)
        if unused := sorted(rows.keys() - map(to_label, chain(names, rows.values()))):
            count = f"{len(unused):,} of its labels, such as {unused[0]!r}"
            self.notify(f"{self.name}: no paper has {count}")
        automatic_merges = list_merges(names)
        if 2 * sum(label in rows for label in automatic_merges) >= len(automatic_merges) > 0:
            names = self._undo_merges(names, automatic_merges.keys() - rows.keys(), spellings)
        targets = {to_label(target): target for target in rows.values() if target}
        # A replacement that is one of a topic's spellings becomes the name of that topic.
        renamed = {
            name: targets[label]
            for spelling, name in names.items()
            if (label := to_label(spelling)) in targets and label not in rows
        }
        corrected = {}
        for spelling, name in names.items():
            label, topic = to_label(spelling), to_label(name)
            replacements = (
                rows.get(label),
                targets.get(label),
                rows.get(topic),
                targets.get(topic),
            )
            if new_name := next(
                (replacement for replacement in replacements if replacement is not None),
                renamed.get(name, name),
            ):
                corrected[spelling] = targets.get(to_label(new_name), new_name)
        return corrected

    def _undo_merges(
        self, names: dict[str, str], deleted: set[str], spellings: Spellings
    ) -> dict[str, str]:
        """Return `names` with each label in `deleted` split off as a separate topic.

        In an edited copy of the exported thesaurus, a missing row is one that the user deleted.
        """
        if deleted:
            self.notify(
                f"{self.name} lists most of the merges, so the {len(deleted):,} that it lacks are "
                "not made; to have them made, keep only the rows that you changed"
            )
        to_label, split_groups = make_label_function(names), defaultdict[str, list[str]](list)
        for spelling in names:
            if (label := to_label(spelling)) in deleted:
                split_groups[label].append(spelling)
        return names | {
            spelling: spellings.select_canonical(casings)
            for casings in split_groups.values()
            for spelling in casings
        }

    def _resolve_replacements(self, to_label: Callable[[str], str]) -> dict[str, str]:
        """Return each label's final replacement, following chains of rows.

        `to_label` normalises labels. Raise `KeyphraseError` for conflicting rows or a cycle.
        """
        direct: dict[str, str] = {}
        for label, target in self.rows:
            if (other := direct.setdefault(to_label(label), target)).lower() != target.lower():
                problem = f"{label!r} is replaced by both {other!r} and {target!r}; expected one"
                raise KeyphraseError(f"{self.name}: {problem}")
        final: dict[str, str] = {}
        for label in direct:
            visited = {label: None}
            while (target := to_label(direct[label])) in direct and target != label not in final:
                if target in visited:
                    problem = f"{target!r} is replaced by itself, via {label!r}; expected no cycle"
                    raise KeyphraseError(f"{self.name}: {problem}")
                visited[label := target] = None
            final.update(dict.fromkeys(visited, final.get(label, direct[label])))
        return final


def make_label_function(names: dict[str, str]) -> Callable[[str], str]:
    """Return a function from a spelling in `names` to its label in a thesaurus.

    The label is lower case, unless that would merge two topics, such as CAT and cat.
    """
    topics: dict[str, str] = {}
    ambiguous = {
        lowered
        for spelling, name in names.items()
        if topics.setdefault(lowered := spelling.lower(), name) != name
    }

    def to_label(spelling: str) -> str:
        label = spelling.lower()
        return spelling if label in ambiguous and not spelling[1:].islower() else label

    return to_label


def list_merges(names: dict[str, str]) -> dict[str, str]:
    """Return the thesaurus rows, from label to replacement, that reproduce `names`."""
    to_label = make_label_function(names)
    changed = ((to_label(spelling), name) for spelling, name in names.items() if spelling != name)
    return {label: name for label, name in changed if label != to_label(name)}


def _unescape_cell(text: str) -> str:
    """Return the cell `text` without the apostrophe that escapes a spreadsheet formula."""
    return " ".join((text[1:] if escape_formula(text[1:]) == text else text).split())
