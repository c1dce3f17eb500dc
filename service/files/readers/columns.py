"""Match the field names that databases use to roles such as title and abstract."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Role = Literal["title", "abstract", "id", "labels", "authors", "year", "journal", "doi"]
TEXT_ROLES: tuple[Role, ...] = ("title", "abstract")
DUPLICATE_MARKER = "\0"  # appended, with a counter, to a duplicate column name

# In order of priority, and in the normalised form of a base name.
_STANDARD_NAMES: dict[Role, list[str]] = {
    "title": """title documenttitle articletitle itemtitle papertitle primarytitle titleprimary
        dctitle dctermstitle dublincoretitle ti t1 bti""".split(),
    "abstract": """abstract abstractnote abstracttext notesabstract abstractinvertedindex
        dcdescriptionabstract dctermsabstract dcabstract dublincoreabstract ab n2""".split(),
    "id": """id key eid ut utuniquewosid pmid doi itemdoi do di recordid refid publicationid
        pui""".split(),
    "labels": """keyphrases authorkeywords keywords keyword de kw ot manualtags k1 dcsubject
        dctermssubject dcsubjectother dublincoresubject keywordsdisplayname""".split(),
    "authors": """authors author authornames authorsprimary primaryauthors firstauthors fau au a1
        dccontributorauthor dccreator authorships authorshipsauthordisplayname""".split(),
    "year": "year publicationyear pubyear py dp yr y1 dcdateissued issued date".split(),
    "journal": """journal sourcetitle publicationtitle containertitle periodicalfull booktitle jt jf
        so primarylocationsourcedisplayname""".split(),
    "doi": "doi itemdoi do di dcidentifierdoi".split(),
}
_SUBJECT_NAMES = """subjects subjectids subjecturis subject subjectheadings mesh meshterms mh 650
    dcsubjectmesh dcsubjectlcsh controlledterms descriptors""".split()
# Used for the title or the abstract only if no field has a standard name.
_FALLBACK_NAMES: dict[Role, list[str]] = {
    "title": "displayname originaltitle bt tt".split(),
    "abstract": """summary description text originalabstract dcdescription dctermsdescription
        dublincoredescription oab""".split(),
}
_KNOWN_NAMES = frozenset(
    name for names in (*_STANDARD_NAMES.values(), *_FALLBACK_NAMES.values()) for name in names
)
_LANGUAGE_SUFFIX = re.compile(r"\[(?:([A-Za-z]{2,3})(?:[_-]\w{2,8})?|\*|)\]\s*\Z")
_MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Columns:
    """Column names set by the user. A role left as None is detected by its standard names."""

    title: str | None = None
    abstract: str | None = None
    id: str | None = None
    labels: str | None = None
    labels_are_subjects: bool = False  # True for vocabulary subjects, False for free keywords

    def find_fields(self, role: Role, names: Iterable[str]) -> list[list[str]]:
        """Return the field `names` that match `role`, grouped by base name, best match first."""
        if explicit_name := getattr(self, role, None):
            return [matches] if (matches := match_field_names(explicit_name, names)) else []
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(get_base_name(name), []).append(name)
        is_wos = role == "id" and groups.get("pt") == ["PT"]  # Web of Science's ID is keywords
        candidates = ["pmid", "ut", "di"] if is_wos else _STANDARD_NAMES[role]
        candidates = (
            _SUBJECT_NAMES + candidates
            if role == "labels" and self.labels_are_subjects
            else candidates
        )
        matched_groups = [groups[name] for name in candidates if name in groups]
        matched_groups = (
            matched_groups
            or [groups[name] for name in _FALLBACK_NAMES.get(role, ()) if name in groups][:1]
        )
        return [sorted(group, key=_is_non_english) for group in matched_groups]

    def count_text_roles(self, cells: Iterable[object]) -> int:
        """Return how many of title and abstract (0 to 2) `cells` name, counting fallback names."""
        names = _filter_field_names(cells)
        return sum(bool(self.find_fields(role, names)) for role in TEXT_ROLES)

    def score_header(self, cells: Iterable[object]) -> tuple[int, int]:
        """Return two counts that measure how much `cells` resemble a header row.

        The first is how many of title and abstract have an explicit or standard name in `cells`.
        The second is the number of known field names.
        """
        names = _filter_field_names(cells)
        base_names = set(map(get_base_name, names))
        role_matches = (
            bool(
                match_field_names(explicit_name, names)
                if explicit_name
                else base_names.intersection(_STANDARD_NAMES[role])
            )
            for role in TEXT_ROLES
            for explicit_name in [getattr(self, role)]
        )
        return sum(role_matches), len(base_names & _KNOWN_NAMES)


def match_field_names(target_name: str, names: Iterable[str]) -> list[str]:
    """Return the `names` that equal `target_name`, ignoring case and punctuation.

    If there are none, language suffixes are ignored too: `dc.subject` matches `dc.subject[en]`.
    """
    normalised_name, names = _normalise_name(target_name), list(names)
    return [name for name in names if _normalise_name(name) == normalised_name] or [
        name for name in names if get_base_name(name) == normalised_name
    ]


def strip_duplicate_marker(name: str) -> str:
    """Return the column `name` as the file spells it, without a duplicate's marker and counter."""
    return name.partition(DUPLICATE_MARKER)[0]


def get_base_name(name: str) -> str:
    """Return `name` in lower case, without punctuation or a language suffix such as `[en_US]`."""
    return _compute_base_name(name) if len(name) < _MAX_NAME_LENGTH else ""


def parse_language_suffix(name: str) -> str | None:
    """Return the language code in the suffix of `name`: "" for `[]` or `[*]`, None if no suffix."""
    return (
        (match[1] or "").lower()
        if (match := _LANGUAGE_SUFFIX.search(strip_duplicate_marker(name)))
        else None
    )


def is_subject_field(name: str) -> bool:
    """Return True if `name` is a standard name for a field of controlled subjects."""
    return get_base_name(name) in _SUBJECT_NAMES


def is_dublin_core(name: str) -> bool:
    """Return True if the field `name` has a Dublin Core prefix, as in DSpace exports."""
    return name.lower().startswith(("dc.", "dcterms."))


def get_default_separator(names: Iterable[str], format_separator: str | None) -> str | None:
    """Return DSpace's separator if any of `names` is Dublin Core, else `format_separator`."""
    return "||" if any(map(is_dublin_core, names)) else format_separator


@lru_cache(maxsize=4096)
def _compute_base_name(name: str) -> str:
    """Return `name` normalised and without its language suffix."""
    return _normalise_name(_LANGUAGE_SUFFIX.sub("", strip_duplicate_marker(name)))


def _normalise_name(name: str) -> str:
    """Return `name` case-folded, with only its letters and digits."""
    return re.sub(r"[\W_]+", "", strip_duplicate_marker(name)).casefold()


def _is_non_english(name: str) -> bool:
    """Return True if the suffix of `name` specifies a language other than English."""
    return parse_language_suffix(name) not in (None, "", "en", "eng")


def _filter_field_names(cells: Iterable[object]) -> list[str]:
    """Return the `cells` that could be field names: short, non-empty strings."""
    return [cell for cell in cells if isinstance(cell, str) and 0 < len(cell) < _MAX_NAME_LENGTH]
