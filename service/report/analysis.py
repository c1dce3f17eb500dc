"""The contents of a report. Trends and the network are computed when an output first needs them."""

from functools import cached_property

from keyphrase.model.errors import KeyphraseError
from keyphrase.service.report.collection import Collection
from keyphrase.service.report.names.thesaurus import Thesaurus
from keyphrase.service.report.network import Network, build_network
from keyphrase.service.report.topics import count_topics
from keyphrase.service.report.trends import Trend, find_trends


class Analysis:
    """The topics of a collection, with names corrected by a thesaurus if there is one."""

    def __init__(self, collection: Collection, thesaurus: Thesaurus | None = None) -> None:
        if not collection.papers:
            raise KeyphraseError(
                "no record has a title or an abstract that can be read; "
                f"expected at least one, among {collection.error_count:,}"
            )
        self.collection, self.years = collection, [paper.year for paper in collection.papers]
        self.names = collection.resolve_names(thesaurus)
        self.topics = count_topics(collection, self.names)

    @cached_property
    def trends(self) -> list[Trend]:
        """The topics that rise or fall significantly, strongest first."""
        return find_trends(self.topics, self.years)

    @cached_property
    def network(self) -> Network:
        """The co-occurrence network of the most frequent topics."""
        return build_network(self.topics)
