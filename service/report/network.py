"""The co-occurrence network of the most frequent topics, with its clusters and layout."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

from keyphrase.service.report.topics import Topic

MAX_NETWORK_TOPICS = 150
_MAX_LINKS_PER_TOPIC = 6  # with all links, frequent topics would pull the layout together
_SEED = 1


class Node(NamedTuple):
    """A topic's position and cluster."""

    topic: int  # an index into the list of topics
    x: float
    y: float
    cluster: int  # from 1, largest first


class Link(NamedTuple):
    """Two topics, by index, and the number of papers that have both."""

    source: int
    target: int
    paper_count: int
    is_strong: bool  # whether it is used for the clusters and the layout


class Network(NamedTuple):
    nodes: list[Node]
    links: list[Link]


def build_network(topics: Sequence[Topic]) -> Network:
    """Return the network of the most frequent of `topics`, which are sorted by frequency.

    A topic that shares no paper with another is omitted.
    """
    top_topics = topics[:MAX_NETWORK_TOPICS]
    repeated = [topic for topic in top_topics if len(topic.papers) > 1]
    cooccurrences = _count_cooccurrences(repeated if len(repeated) > 1 else top_topics)
    if not cooccurrences:
        return Network([], [])
    graph = _build_sparse_graph(cooccurrences, topics)
    clusters = sorted(nx.community.louvain_communities(graph, seed=_SEED), key=len, reverse=True)
    cluster_by_topic = {
        topic: number for number, members in enumerate(clusters, start=1) for topic in members
    }
    positions = _compute_layout(graph, cluster_by_topic)
    nodes = [
        Node(topic, x, y, cluster_by_topic[topic]) for topic, (x, y) in sorted(positions.items())
    ]
    return Network(
        nodes,
        [
            Link(source, target, paper_count, graph.has_edge(source, target))
            for (source, target), paper_count in cooccurrences.items()
        ],
    )


def _count_cooccurrences(topics: Sequence[Topic]) -> dict[tuple[int, int], int]:
    """Return the number of shared papers for each pair of indices into `topics`."""
    by_paper: dict[int, list[int]] = {}
    for index, topic in enumerate(topics):
        for paper in topic.papers:
            by_paper.setdefault(paper, []).append(index)
    return Counter(pair for indices in by_paper.values() for pair in combinations(indices, 2))


def _build_sparse_graph(
    cooccurrences: dict[tuple[int, int], int], topics: Sequence[Topic]
) -> nx.Graph:
    """Return a graph of each topic's strongest links in `cooccurrences`.

    Links are weighted by Salton's cosine, so that frequency alone does not make two `topics` close.
    """
    full_graph = nx.Graph()
    for (source, target), paper_count in cooccurrences.items():
        full_graph.add_edge(
            source,
            target,
            weight=paper_count / (len(topics[source].papers) * len(topics[target].papers)) ** 0.5,
        )
    graph = nx.Graph()
    for topic in sorted(full_graph):
        links = sorted(full_graph.edges(topic, data="weight"), key=lambda link: -link[2])
        graph.add_weighted_edges_from(links[:_MAX_LINKS_PER_TOPIC])
    return graph


def _compute_layout(
    graph: nx.Graph, cluster_by_topic: dict[int, int]
) -> dict[int, Sequence[float]]:
    """Return the ForceAtlas2 position of each node of `graph`.

    Links within a cluster of `cluster_by_topic` have more weight than those between clusters.
    """
    layout_graph = nx.Graph()
    for source, target, weight in graph.edges(data="weight"):
        layout_graph.add_edge(
            source,
            target,
            weight=weight**0.5
            * (2 if cluster_by_topic[source] == cluster_by_topic[target] else 0.7),
        )
    positions = nx.forceatlas2_layout(
        layout_graph, max_iter=300, gravity=0.05, strong_gravity=True, weight="weight", seed=_SEED
    )
    return {
        topic: np.round(position, 4).tolist()
        for topic, position in nx.rescale_layout_dict(positions).items()
    }
