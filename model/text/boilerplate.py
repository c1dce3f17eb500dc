"""Find text that is unrelated to a record's topic: headings, notices, links, placeholders.

The patterns apply to cleaned text, and each repetition is bounded so that time stays linear.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache

from keyphrase.model.text.prefilter import LiteralPrefilter

Finder = Callable[[str], Iterable[re.Match[str]]]

_PLACEHOLDER = re.compile(
    r"\A[\W_]{0,5}(?:n/?a|n\.a|nan|none|null|untitled|unknown|not (?:available|applicable)"
    r"|no (?:abstract|title)(?: is)?(?: (?:available|provided|found))?"
    r"|(?:abstract|title)(?: is)? (?:not (?:available|found|provided)|unavailable|missing)"
    r"|without abstract|(?:an abstract is not required|this article has no abstract)[^\n]{0,60}"
    r")[\W_]{0,5}\Z",
    re.IGNORECASE,
)
_LINK = r"(?:https?://|www\.|(?:doi|DOI):? ?10\.)\S{0,2000}[^\s.,;)]"
_LINK_LITERALS = ("://", "www.", "doi", "DOI")
_EMAIL = r"(?<![\w.+-])[\w.+-]{1,64}+@[\w-]{1,64}(?:\.[\w-]{2,64}){1,4}"

_HEADING_WORDS = """
    abstract aim analysis appraisal approach area assessment background case clinical collection
    commentary conclusion contribution context covered criteria data description design diagnosis
    discussion eligibility evidence experimental expert exposure extraction finding funding future
    goal highlight hypothesis identification impact implication importance interest interpretation
    intervention introduction key learned lesson level limitation main major management managerial
    material measure measurement message method methodology motivation need novelty objective
    opinion originality outcome overview participant patient perspective policy population
    practical practice presentation primary principal problem procedure purpose question rationale
    recent recommendation registration relevance research result review sample scope search
    secondary selection setting significance simple social source statement statistical strategy
    study subject summary synthesis theoretical trial type value work
""".split()
_HEADING_WORD = rf"(?i:(?:{'|'.join(_HEADING_WORDS)})(?:s|\(s\))?)"
_HEADING_JOIN = r"(?: ?[/&,-] ?| (?i:(?:and|of|for|the) ){0,2})"
# Without a colon or dash, only words that never open a real sentence or name count as headings.
_BARE_HEADING = (
    r"(?i:abstract|aims?|background|conclusions?|findings|introduction|methods?|objectives?"
    r"|purpose|results|materials and methods|(?:practical|social) implications"
    r"|design ?/ ?methodology ?/ ?approach|originality ?/ ?value"
    r"|research limitations ?/ ?implications)"
)
_SENTENCE_ENDS = ".?!;)\n"
_HEADING_PREFILTER = LiteralPrefilter(
    {case(word[:4]) for word in _HEADING_WORDS for case in (str.upper, str.title)}
)
_HEADING = re.compile(
    r" ?(?=[A-Z])(?:"
    rf"{_HEADING_WORD}(?:{_HEADING_JOIN}{_HEADING_WORD}){{0,5}}(?: ?[:—]| [-–]|[-–] |\. |\n)"
    rf"|{_BARE_HEADING}(?=[ –-]?[A-Z][a-z]* [a-z\d])[–-]?)"
)

_PUBLISHER = (
    r"(?:Elsevier|Springer|Wiley|John Wiley|Emerald|Informa|Taylor|Oxford|Cambridge|SAGE|Sage|IOP"
    r"|MDPI|BMJ|Wolters|Frontiers|IEEE|ACM|SPIE)"
)
# "(c)" also numbers a list's third item, so alone it counts only where a sentence could start.
_SIGN = r"(?:©|(?:(?<![^.!?\]\n”\"])|(?<=[.!?\]\n”\"] )|(?<=\.\) ))\([Cc]\))"
_NOTICE = (
    r"(?=[©(CPATL])(?:(?:Crown )?C(?i:opyright) ?(?:©|\([Cc]\))|(?<!\w)©"
    rf"|\([Cc]\) ?(?:19|20)\d\d,? (?:{_PUBLISHER}|Published)"
    rf"|{_SIGN} ?(?:{_PUBLISHER}(?! \d{{3}}\b)|The Author)"
    rf"|(?:{_SIGN}|(?:Crown )?Copyright),? ?(?:19|20)\d\d(?=[,.]? ?(?:[A-Z]|by |\Z))"
    rf"|Copyright (?:is )?held by|(?:Published by|Licensee) {_PUBLISHER}"
    r"|(?=All [Rr]ights [Rr]eserved)All|This is an [Oo]pen[ -][Aa]ccess article"
    r"|This article is protected by copyright)"
)
_HOLDER_END = (
    rf"(?:Ltd|Limited|Inc|LLC|GmbH|AG|B\.V|Press|Group|Nature|{_PUBLISHER}"
    r"|[Aa]uthors?(?:\(s\))?|[Rr]eserved)(?![a-z])\.?"
)
# A notice at the end of a paragraph extends to that end. Any other ends with the name of the
# copyright holder.
_NOTICE_TO_HOLDER = (
    rf"{_NOTICE}(?:[^\n]{{0,60}}?{_HOLDER_END}(?:,? {_HOLDER_END})*"
    r"|(?: ?\d{4})?(?:(?:,? [A-Z][\w&]*){1,6}\.)?)"
)
_HOLDER = re.compile(rf"{_HOLDER_END}|Society|Association|Institute")
_LEADING_NOTICE = rf"\A(?: ?{_NOTICE_TO_HOLDER}){{1,4}}"
_TRAILING_NOTICE = rf"{_NOTICE}[^\n]{{0,400}}+(?=\n|\Z)"

_NOTICE_LITERALS = (
    "©",
    "(C)",
    "(c)",
    "opyright",
    "Published by",
    "Licensee",
    "eserved",
    "ccess article",
)
_MAX_LITERAL_OFFSET = 80  # a match starts at most this many characters before its literal

# Notes that databases and journals add, keyed by a literal that every match contains.
_PUBLISHER_NOTES = {
    "opyright of": r"Copyright of [^\n]{1,300}? is the property of [^\n]{0,900}",
    "Database Record": r"\(?(?i:psyc(?:info|tests)) Database Record[^\n]{0,99}?(?:reserved\)?|\Z)",
    "ABSTRACT": r"[(\[]ABSTRACT (?:FROM|TRUNCATED)[A-Z\d ]{0,30}[)\]]",
    "(Contains": r"\(Contains (?:\w{1,9},? (?:table|figure|note|footnote|reference)s?"
    r",?(?: and)? ?){1,4}\.?\)",
    "[F": r"\[(?:Figure|Formula)(?: presented| not available)?(?:: see (?:full)?text)?\.?\]",
    "presented.)": r"\((?:Figure|Formula|Table) presented\.\)",
    "Communicated by": r"Communicated by [A-Z][^\n]{0,40}+\Z",
    "pecial Issue": r"This article is part of (?:a|the) Special Issue[^\n]{0,250}+\Z",
    "eproduction": r"Distribution or reproduction of this work[^\n]{0,200}"
    r"|which permits unrestricted [^\n]{0,30}reproduction in any medium[^\n]{0,400}",
    " available": r"(?:Abstract in [A-Z][a-z]+|Supplementa(?:ry|l) materials?(?: for this article)?"
    r"|(?:(?:Our|The) (?:source )?c|Source c|C)odes?(?: and (?:data|dataset|model)s?)?)"
    r" (?:is|are|will be)(?: made)?(?: publicly| freely)? available"
    r"(?: online| with online material)?",
}
# The journal's citation of the paper itself, as in "J Sex Med 2010;7:12-19."
_PAGES = re.compile(r"\d[:,)] ?\d{1,5}[-–]\d")
_CITATION = re.compile(
    r"(?<=[.?!] )\(?[A-Z][a-z]{0,20}\.?(?: (?:[A-Z][A-Za-z]{0,20}\.?|of|the|and|&|\(R\))){0,8},? "
    r"(?:\(?\d{4}\)?[;,]? ?\d{1,3}(?: ?\(\d{1,2}\))?[:,]|\d{1,3}(?: ?\(\d{1,2}\))?:"
    r"|\d{1,3} \(\d{1,2}\) \(\d{4}\)) ?\d{1,5}[-–]\d{1,5}(?:,? \d{4})?(?=[.)]{0,2} ?(?:\n|\Z))"
)
_CITATION_SEARCH_LENGTH = 200  # characters at the end of the text


def _build_finder(pattern: str, *literals: str) -> Finder:
    """Return a finder of `pattern` that runs only if the text contains one of `literals`.

    Every match must contain a literal. Searching for those is many times faster than the regex.
    """
    # Compiled lazily, because most processes need few of the patterns.
    prefilter, compile_pattern = LiteralPrefilter(literals), cache(lambda: re.compile(pattern))

    def find_matches(text: str) -> Iterable[re.Match[str]]:
        if not (starts := prefilter.find_starts(text)):
            return ()
        return compile_pattern().finditer(text, max(0, starts[0] - _MAX_LITERAL_OFFSET))

    return find_matches


def _build_notice_finder(pattern: str) -> Finder:
    """Return a finder of the copyright notice `pattern` that ignores "(c)" as a list item."""
    find_matches = _build_finder(pattern, *_NOTICE_LITERALS)
    return lambda text: [
        match
        for match in find_matches(text)
        if not (match[0][:3] == "(c)" and _is_list_item(match))
    ]


def _is_list_item(match: re.Match[str]) -> bool:
    """Return True if the "(c)" in `match` follows a "(b)" and names no copyright holder."""
    before = match.string[max(0, match.start() - 1000) : match.start()]
    return "(b)" in before and not _HOLDER.search(match[0])


def _find_placeholder(text: str) -> Iterable[re.Match[str]]:
    """Return one match if all of `text` is a placeholder such as "n/a", or else none."""
    return [match] if (match := _PLACEHOLDER.match(text)) else ()


def _find_citation(text: str) -> Iterable[re.Match[str]]:
    """Return the matches of a journal citation at the end of `text`."""
    start = max(0, len(text) - _CITATION_SEARCH_LENGTH)
    return _CITATION.finditer(text, start) if _PAGES.search(text, start) else ()


def _find_headings(text: str) -> list[re.Match[str]]:
    """Return the matches of section headings, such as "Methods:", that start a sentence."""
    headings = list[re.Match[str]]()
    for offset in _HEADING_PREFILTER.find_starts(text):
        start = offset - (text[offset - 1 : offset] == " ")
        can_start = text[start - 1 : start] in _SENTENCE_ENDS and not (
            headings and start < headings[-1].end()
        )
        if can_start and (heading := _HEADING.match(text, start)):
            headings.append(heading)
    return headings


_FIND_LINKS = _build_finder(_LINK, *_LINK_LITERALS)
_PREFILTERED_FINDERS = (
    _FIND_LINKS,
    _build_finder(_EMAIL, "@"),
    _build_finder("|".join(_PUBLISHER_NOTES.values()), *_PUBLISHER_NOTES),
    _build_finder(_LEADING_NOTICE, *_NOTICE_LITERALS),
    _build_notice_finder(_TRAILING_NOTICE),
    _build_notice_finder(_NOTICE_TO_HOLDER),
)
_COMBINED_PREFILTER = LiteralPrefilter((*_LINK_LITERALS, "@", *_PUBLISHER_NOTES, *_NOTICE_LITERALS))


def get_title_finders(_text: str) -> Iterable[Finder]:
    """Return the finders to apply to a title, in order."""
    return _find_placeholder, _FIND_LINKS


def get_abstract_finders(text: str) -> Iterable[Finder]:
    """Return the finders to apply to the abstract `text`, in order."""
    return (
        _find_placeholder,
        *(_PREFILTERED_FINDERS if _COMBINED_PREFILTER.find_starts(text) else ()),
        _find_citation,
        _find_headings,
    )
