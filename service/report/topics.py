"""A collection's topics, each with its papers and its spellings."""

from dataclasses import dataclass

from keyphrase.service.report.collection import Collection


@dataclass(slots=True)
class Topic:
    """A group of spellings under one name, and the papers that use any of them."""

    name: str
    spellings: list[str]  # most frequent first
    papers: dict[int, int]  # origin flags by paper index

    def count_papers_from(self, origins: int) -> int:
        """Return the number of papers that have this topic from any of the flags `origins`."""
        return len([flags for flags in self.papers.values() if flags & origins])


def count_topics(collection: Collection, names: dict[str, str]) -> list[Topic]:
    """Return the topics of `collection`, most frequent first.

    `names` maps spellings to topic names. A paper counts once for a topic, however many of its
    spellings it uses.
    """
    topics = {name: Topic(name, [], {}) for name in sorted(set(names.values()))}
    by_spelling = {spelling: topics[name] for spelling, name in names.items()}
    for spelling in sorted(names, key=collection.spellings.paper_counts.__getitem__, reverse=True):
        by_spelling[spelling].spellings.append(spelling)
    for index, paper in enumerate(collection.papers):
        for spelling, origin in paper.origins.items():
            if topic := by_spelling.get(spelling):
                topic.papers[index] = topic.papers.get(index, 0) | origin
    return sorted(topics.values(), key=lambda topic: -len(topic.papers))
