"""Find the topics whose papers are significantly later or earlier than the collection's."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from keyphrase.service.report.topics import Topic

MIN_PAPERS = 10
FALSE_DISCOVERY_RATE = 0.05


class Trend(NamedTuple):
    """A topic whose share of the papers changes significantly over time."""

    topic: int  # an index into the list of topics
    z: float  # the test statistic, positive for a rising topic


def find_trends(topics: Sequence[Topic], years: Sequence[int | None]) -> list[Trend]:
    """Return the significant trends among `topics`, strongest first.

    `topics` are sorted by frequency, and `years` has each paper's year. A topic's years get a
    rank-sum test, with the Benjamini-Hochberg correction. Newer records often have more keywords,
    which would make every topic rise, so a trend must be significant both among the papers and
    among all mentions of topics.
    """
    mentions = Counter(years[paper] for topic in topics for paper in topic.papers)
    if len(mentions.keys() - {None}) < 2:
        return []
    tests, trends = (_RankTest(Counter(years)), _RankTest(mentions)), []
    for index, topic in enumerate(topics):
        if len(topic.papers) < MIN_PAPERS:
            break
        if (
            len(topic_years := [year for paper in topic.papers if (year := years[paper])])
            >= MIN_PAPERS
        ):
            paper_z, mention_z = (test.compute_z(topic_years) for test in tests)
            trends.append(
                Trend(index, min(paper_z, mention_z, key=abs) if paper_z * mention_z > 0 else 0)
            )
    trends.sort(key=lambda trend: -abs(trend.z))
    significant_ranks = (
        rank
        for rank, trend in enumerate(trends, start=1)
        if 2 * NormalDist().cdf(-abs(trend.z)) <= FALSE_DISCOVERY_RATE * rank / len(trends)
    )
    return trends[: max(significant_ranks, default=0)]


class _RankTest:
    """A rank-sum test against a population, given as its `counts` by year."""

    def __init__(self, counts: Counter[int | None]) -> None:
        years = sorted(filter(None, counts))
        sizes = np.array([counts[year] for year in years], dtype=float)  # [years]
        self._size = sizes.sum()
        ranks = sizes.cumsum() - sizes / 2 - self._size / 2  # [years] tied, and centred on 0
        self._variance = sizes @ ranks**2 / self._size
        self._ranks = dict(zip(years, ranks.tolist(), strict=True))

    def compute_z(self, sample: list[int]) -> float:
        """Return the z-score of the rank sum of `sample`, years drawn without replacement."""
        variance = self._variance * len(sample) * (self._size - len(sample)) / (self._size - 1)
        return float(sum(self._ranks[year] for year in sample) / math.sqrt(variance or math.inf))
