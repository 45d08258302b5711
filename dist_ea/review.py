"""The pairs whose answers are worth most: doubtful themselves, and among doubtful neighbours."""

import heapq
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from dist_ea.findings import Findings
from dist_ea.graph import Graph, is_among
from dist_ea.matching.alignment import ScoredPairs

_BEYOND_DOUBT = 0.005
# What is left of an entity's doubt once a pair beside it has been asked about.
_DOUBT_LEFT = 0.5
_OWN_WORTH = 1.0
_COSINE_TEMPERATURE = 0.05
_CONSIDERED_PER_PLACE = 50


def review_queue(findings: Findings, length: int) -> ScoredPairs:
    """The most useful first. No entity stands twice, so no two answers contradict each other."""
    problem, pairs = findings.problem, findings.candidates
    is_open = ~is_among(pairs.ends(), problem.known_links)
    if not findings.settings.many:
        for ends, taken in zip(pairs.ends().T, problem.known_links.T, strict=True):
            is_open &= ~np.isin(ends, taken)
    pairs = pairs.where(is_open)
    believed = findings.weighed if findings.verdicts else _as_chances(pairs)
    chances = pairs.confidences if findings.verdicts else believed.confidences
    is_doubtful = (chances > _BEYOND_DOUBT) & (chances < 1 - _BEYOND_DOUBT)
    if not findings.settings.many:
        is_doubtful &= pairs.places() == 1
    pairs, chances = pairs.where(is_doubtful), chances[is_doubtful]
    sides = [
        _Doubts(graph, ends, believed.confidences, known)
        for graph, ends, known in zip(
            (problem.source, problem.target), believed.ends().T, problem.known_links.T, strict=True
        )
    ]
    rows = _by_worth(pairs.ends(), chances * (1 - chances), sides, length * _CONSIDERED_PER_PLACE)
    return pairs.where(np.fromiter(islice(rows, length), np.int64))


class _Doubts:
    """How far each entity of a graph is from a sure partner."""

    def __init__(
        self, graph: Graph, ends: np.ndarray, chances: np.ndarray, known: np.ndarray
    ) -> None:
        count = len(graph.entities)
        best = np.zeros(count, dtype=chances.dtype)
        np.maximum.at(best, ends, chances)
        best[known] = best[graph.linkable :] = 1
        self._doubts = 1 - best.astype(np.float64)
        edges = graph.edges[:, 0], graph.edges[:, 2]
        forward = sparse.csr_array((np.ones(len(graph.edges), dtype=bool), edges), (count, count))
        self._adjacent = forward + forward.T
        self.is_asked = np.zeros(count, dtype=bool)

    def around_all(self) -> np.ndarray:
        return self._adjacent @ self._doubts

    def around(self, entity: int) -> float:
        return self._doubts[self._neighbours(entity)].sum()

    def ask(self, entity: int) -> None:
        self.is_asked[entity] = True
        self._doubts[np.append(self._neighbours(entity), entity)] *= _DOUBT_LEFT

    def _neighbours(self, entity: int) -> np.ndarray:
        start, stop = self._adjacent.indptr[entity : entity + 2]
        return self._adjacent.indices[start:stop]


def _by_worth(
    pairs: np.ndarray, spreads: np.ndarray, sides: list[_Doubts], considered: int
) -> Iterator[int]:
    """Asking only ever lowers the others' worth, so just the best needs working out again."""
    source, target = sides
    around = source.around_all()[pairs[:, 0]] * target.around_all()[pairs[:, 1]]
    worths = spreads * (_OWN_WORTH + np.sqrt(around))
    heap = [(-worths[row], row) for row in np.argsort(-worths, kind="stable")[:considered]]
    while heap:
        _, row = heapq.heappop(heap)
        own, other = pairs[row]
        if source.is_asked[own] or target.is_asked[other]:
            continue
        worth = spreads[row] * (_OWN_WORTH + np.sqrt(source.around(own) * target.around(other)))
        if heap and worth < -heap[0][0]:
            heapq.heappush(heap, (-worth, row))
            continue
        source.ask(own)
        target.ask(other)
        yield row


def _as_chances(pairs: ScoredPairs) -> ScoredPairs:
    """A cosine is no probability, but a narrow lead over the runners-up shows doubt too."""
    odds = np.exp(pairs.confidences.astype(np.float64) / _COSINE_TEMPERATURE)
    chances = odds / np.bincount(pairs.sources, odds)[pairs.sources]
    return ScoredPairs(pairs.sources, pairs.targets, chances)
